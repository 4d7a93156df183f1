#pragma once

#include <utility>

#include "samebits/backend/backend.h"
#include "samebits/plan/plan.h"

namespace samebits::backend {

// What the executables that run a plan have in common. Each step counts as one kernel.
class PlannedExecutable : public Executable {
 public:
  std::size_t kernel_count() const final { return plan_.steps.size(); }

  KernelInfo kernel_info(std::size_t kernel) const final {
    return {name_of(plan_.steps[kernel]), plan_.steps[kernel].cause};
  }

 protected:
  explicit PlannedExecutable(plan::Plan plan) : plan_(std::move(plan)) {}

  const plan::Plan& plan() const { return plan_; }

  // Calls run_step(i) for each step. False if it was interrupted, which is only before any input is overwritten.
  template <class RunStep>
  bool run_steps(const RunOptions& options, const RunStep& run_step) const {
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      if (i <= plan_.point_of_no_return && options.interrupted()) return false;
      options.mark_time(i);
      run_step(i);
    }
    options.mark_time(plan_.steps.size());
    return true;
  }

 private:
  plan::Plan plan_;
};

}  // namespace samebits::backend
