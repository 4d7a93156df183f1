#include "samebits/plan/plan.h"

#include <algorithm>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/plan/passes.h"

namespace samebits::plan {

graph::Graph without_unused_values(graph::Graph graph) {
  std::vector<bool> is_used(graph.values.size());
  for (const int output : graph.outputs) is_used[output] = true;
  std::vector<int> order;
  for (auto index = static_cast<int>(graph.values.size()); index-- > 0;) {
    if (!is_used[index]) continue;
    order.push_back(index);
    for (const int operand : graph.values[index].operands) is_used[operand] = true;
  }
  std::reverse(order.begin(), order.end());
  return reorder(std::move(graph), order);
}

Plan make_plan(graph::Graph graph, const Target& target) {
  graph = expand_composites(std::move(graph), target.has_kernel);
  if (target.half_operands != nullptr) graph = skip_widening(std::move(graph), target);
  if (target.extras_of != nullptr) graph = finish_in_kernels(std::move(graph), target);
  graph = flatten_views(concat_views(std::move(graph)));
  if (target.recomputes) graph = recompute_operands(std::move(graph));
  Plan plan = lower(graph, fuse(graph, target));
  lay_out_arena(plan);
  return plan;
}

std::size_t footprint(const Plan& plan) {
  std::size_t bytes = sizeof(Plan) + plan.slots.capacity() * sizeof(Slot) + plan.steps.capacity() * sizeof(Step) +
                      plan.outputs.capacity() * sizeof(int);
  for (const Step& step : plan.steps) {
    if (step.call) bytes += step.call->inputs.capacity() * sizeof(Access);
    if (step.program) {
      bytes += step.program->loads.capacity() * sizeof(Access) + step.program->code.capacity() * sizeof(Instruction);
    }
  }
  return bytes;
}

std::string name_of(const Step& step) {
  constexpr std::size_t kLongestListed = 4;
  std::string name;
  const auto add = [&](std::string_view part) { (name += name.empty() ? "" : "+") += part; };
  if (step.call) add(info(step.call->op).name);
  if (step.program && step.program->code.size() > kLongestListed) {
    add(fmt::format("fused({} ops)", step.program->code.size()));
  } else if (step.program) {
    for (const Instruction& instruction : step.program->code) add(info(instruction.op).name);
  }
  if (step.reduction) add(info(step.reduction->op).name);
  return name;
}

}  // namespace samebits::plan
