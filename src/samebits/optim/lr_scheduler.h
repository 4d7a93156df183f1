#pragma once

// Learning-rate schedules. As in PyTorch, each computes a group's next rate from its present one, so several on one
// optimizer compound. docs/guides/training.md has the formulas.
//
//   LRScheduler scheduler(optimizer, SequentialLR{{LinearLR{0.1, 1, 100}, CosineAnnealingLR{900}}, {100}});

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "samebits/core/error.h"

namespace samebits::optim::lr_scheduler {

struct Progress {
  double lr = 0;           // the present rate
  double base_lr = 0;      // the rate before any schedule
  std::int64_t epoch = 0;  // how often the scheduler has stepped
};

// Gives the rate for `epoch`. Those below check their fields at each call.
using Schedule = std::function<double(const Progress&)>;

struct ConstantLR {
  double factor = 1.0 / 3;
  std::int64_t total_iters = 5;
  double operator()(const Progress& now) const;
};

struct LinearLR {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  std::int64_t total_iters = 5;
  double operator()(const Progress& now) const;
};

struct CosineAnnealingLR {
  std::int64_t t_max = 0;
  double eta_min = 0;
  double operator()(const Progress& now) const;
};

struct StepLR {
  std::int64_t step_size = 0;
  double gamma = 0.1;
  double operator()(const Progress& now) const;
};

// base_lr * lr_lambda(epoch). The function's own bits are its author's concern.
struct LambdaLR {
  std::function<double(std::int64_t)> lr_lambda;
  double operator()(const Progress& now) const;
};

// At each milestone the next schedule starts, from the base rate and its own epoch 0.
struct SequentialLR {
  std::vector<Schedule> schedulers;
  std::vector<std::int64_t> milestones;
  double operator()(const Progress& now) const;
};

// Applies a schedule to every group of an optimizer, which must outlive it. It sets epoch 0's rates at once.
template <class Optimizer>
class LRScheduler {
 public:
  // The present rates belong to the optimizer's state_dict.
  struct StateDict {
    std::vector<double> base_lrs;
    std::int64_t last_epoch = 0;
    std::vector<double> last_lrs = {};  // what this schedule gave last
  };

  LRScheduler(Optimizer& optimizer, Schedule schedule) : optimizer_(&optimizer), schedule_(std::move(schedule)) {
    state_.base_lrs = get_last_lr();
    go_to(0);
  }

  void step() { go_to(state_.last_epoch + 1); }
  std::vector<double> get_last_lr() const {
    std::vector<double> rates;
    for (const auto& group : optimizer_->param_groups()) rates.push_back(group.options.lr);
    return rates;
  }
  const Schedule& schedule() const { return schedule_; }
  const StateDict& state_dict() const { return state_; }
  void load_state_dict(const StateDict& saved) {
    check_covers_groups(saved);
    state_ = saved;
  }

 private:
  void check_covers_groups(const StateDict& state) const {
    if (state.base_lrs.size() != optimizer_->param_groups().size()) {
      throw ValueError("LRScheduler: expected one base rate for each of the optimizer's parameter groups");
    }
  }

  void go_to(std::int64_t epoch) {
    check_covers_groups(state_);
    std::vector<double> rates = get_last_lr();
    for (std::size_t i = 0; i < rates.size(); ++i) rates[i] = schedule_({rates[i], state_.base_lrs[i], epoch});
    for (std::size_t i = 0; i < rates.size(); ++i) optimizer_->param_groups()[i].options.lr = rates[i];
    state_.last_epoch = epoch;
    state_.last_lrs = std::move(rates);
  }

  Optimizer* optimizer_;
  Schedule schedule_;
  StateDict state_;
};

}  // namespace samebits::optim::lr_scheduler
