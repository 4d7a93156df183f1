#include "samebits/plan/slots.h"

#include <algorithm>

namespace samebits::plan {
namespace {

using graph::Op;
using graph::Value;
using Home = Slot::Home;

// Overwriting an input commits a run to finish, deaf to Ctrl-C. So it is allowed only where the heavy steps that remain
// produce at most this many times the input's elements. Where they produce more, a new buffer costs next to nothing.
constexpr double kUninterruptibleRatio = 16;

// By step: the elements that later steps produce, not counting plain elementwise ones such as an optimizer's.
std::vector<double> heavy_work_after(const graph::Graph& graph, const Schedule& schedule) {
  std::vector<double> work(schedule.steps.size(), 0);
  for (std::size_t step = work.size(); step-- > 1;) {
    const Value& first = graph.values[schedule.steps[step][0]];
    const bool heavy = info(first.op).kind == graph::Kind::Kernel || info(first.op).kind == graph::Kind::Composite;
    work[step - 1] = work[step] + (heavy ? static_cast<double>(numel(first.shape)) : 0);
  }
  return work;
}

}  // namespace

SlotTable::SlotTable(const graph::Graph& graph, const Schedule& schedule, Plan& plan)
    : graph_(graph),
      plan_(plan),
      last_use_(graph.values.size(), -1),
      slot_(graph.values.size(), -1),
      work_after_(heavy_work_after(graph, schedule)) {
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
  return node.op != Op::Input ||
         (node.overwritable && work_after_[step] <= kUninterruptibleRatio * static_cast<double>(numel(node.shape)));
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
