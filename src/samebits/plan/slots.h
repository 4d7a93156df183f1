#pragma once

#include <vector>

#include "samebits/plan/passes.h"

namespace samebits::plan {

// Knows how long each value is needed, and which slot holds it. Steps must be visited in order.
class SlotTable {
 public:
  SlotTable(const graph::Graph& graph, const Schedule& schedule, Plan& plan);

  // Whether an output or a later step needs the value that `step` computes or reads.
  bool outlives(int value, int step) const { return last_use_[value] > step; }
  bool is_output(int value) const { return last_use_[value] == kForever; }
  // Whether `step` is the last to need the value, and is allowed to write over it.
  bool may_overwrite(int value, int step) const;
  bool lives_in_input(int value) const;

  // The value's slot, which is made on first use.
  int slot_of(int value);
  // Makes `value` take over the slot of `dead`.
  int hand_over(int dead, int value, int step);

 private:
  static constexpr int kForever = 1 << 30;

  const graph::Graph& graph_;
  Plan& plan_;
  std::vector<int> last_use_;
  std::vector<int> slot_;
  std::vector<double> work_after_;
};

}  // namespace samebits::plan
