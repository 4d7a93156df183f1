#include "samebits/plan/slots.h"

#include <algorithm>

namespace samebits::plan {
namespace {

using graph::Op;
using graph::Value;
using Home = Slot::Home;

// Overwriting an input commits a run to finish. To keep Ctrl-C prompt, that is allowed only once the steps that remain
// produce at most this many elements: seconds of work.
constexpr std::int64_t kUninterruptibleElements = std::int64_t{1} << 28;

int find_first_overwriting_step(const graph::Graph& graph, const Schedule& schedule) {
  std::int64_t remaining = 0;
  for (int step = static_cast<int>(schedule.steps.size()) - 1; step > 0; --step) {
    const Value& first = graph.values[schedule.steps[step][0]];
    // Elementwise work is quick for its size, and an optimizer's must all be in place.
    if (info(first.op).kind != graph::Kind::Elementwise) remaining += numel(first.shape);
    if (remaining > kUninterruptibleElements) return step;
  }
  return 0;
}

}  // namespace

SlotTable::SlotTable(const graph::Graph& graph, const Schedule& schedule, Plan& plan)
    : graph_(graph),
      plan_(plan),
      last_use_(graph.values.size(), -1),
      slot_(graph.values.size(), -1),
      first_overwriting_step_(find_first_overwriting_step(graph, schedule)) {
  for (std::size_t index = 0; index < graph.values.size(); ++index) {
    for (const int operand : graph.values[index].operands) {
      int& last = last_use_[holder_of(graph, operand)];
      last = std::max(last, schedule.step_of[index]);
    }
  }
  for (const int output : graph.outputs) last_use_[output] = kForever;
  plan_.point_of_no_return = schedule.steps.size();
}

bool SlotTable::lives_in_input(int value) const {
  return slot_[value] >= 0 ? plan_.slots[slot_[value]].home == Home::Input : graph_.values[value].op == Op::Input;
}

bool SlotTable::may_overwrite(int value, int step) const {
  const Value& node = graph_.values[value];
  if (outlives(value, step) || node.op == Op::Scalar) return false;
  return node.op != Op::Input || (node.overwritable && step >= first_overwriting_step_);
}

int SlotTable::slot_of(int value) {
  if (slot_[value] < 0) {
    const Value& node = graph_.values[value];
    const Home home = node.op == Op::Input    ? Home::Input
                      : node.op == Op::Scalar ? Home::Scalar
                      : is_output(value)      ? Home::Fresh
                                              : Home::Arena;
    slot_[value] = static_cast<int>(plan_.slots.size());
    plan_.slots.push_back({home, node.bytes(), 0, node.args});
  }
  return slot_[value];
}

int SlotTable::hand_over(int dead, int value, int step) {
  slot_[value] = slot_of(dead);
  Slot& slot = plan_.slots[slot_[value]];
  if (slot.home == Home::Input) {
    plan_.point_of_no_return = std::min(plan_.point_of_no_return, static_cast<std::size_t>(step));
  } else if (is_output(value)) {
    slot.home = Home::Fresh;
  }
  return slot_[value];
}

}  // namespace samebits::plan
