#include "samebits/optim/lr_scheduler.h"

#include <algorithm>
#include <numbers>
#include <string_view>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/math/functions.h"
#include "samebits/optim/step.h"

namespace samebits::optim::lr_scheduler {
namespace {

void check_at_least(std::string_view schedule, std::string_view name, std::int64_t value, std::int64_t least) {
  SAMEBITS_CHECK_AS(ValueError, value >= least, "{}: expected {} to be at least {}, got {}", schedule, name, least,
                    value);
}

// Later rates are ratios to the first, so that one cannot be zero.
void check_first_factor(std::string_view schedule, std::string_view name, double value) {
  SAMEBITS_CHECK_AS(ValueError, value > 0 && value <= 1, "{}: expected {} in (0, 1], got {}", schedule, name, value);
}

// (1 + cos(pi * epoch / t_max)) / 2, in a form that does not cancel near its zeros.
double cosine_factor(std::int64_t epoch, std::int64_t t_max) {
  const std::int64_t within = epoch % t_max;
  const std::int64_t from_zero = epoch / t_max % 2 == 0 ? t_max - within : within;
  const double root = math::sin(std::numbers::pi / 2 * (static_cast<double>(from_zero) / static_cast<double>(t_max)));
  return root * root;
}

}  // namespace

double ConstantLR::operator()(const Progress& now) const {
  check_first_factor("ConstantLR", "factor", factor);
  check_at_least("ConstantLR", "total_iters", total_iters, 0);
  return in_default_float_environment([&] {
    if (total_iters == 0) return now.lr;
    if (now.epoch == 0) return now.lr * factor;
    return now.epoch == total_iters ? now.lr / factor : now.lr;
  });
}

double LinearLR::operator()(const Progress& now) const {
  check_first_factor("LinearLR", "start_factor", start_factor);
  SAMEBITS_CHECK_AS(ValueError, end_factor >= 0 && end_factor <= 1, "LinearLR: expected end_factor in [0, 1], got {}",
                    end_factor);
  check_at_least("LinearLR", "total_iters", total_iters, 0);
  return in_default_float_environment([&] {
    const auto line = [&](std::int64_t epoch) {
      return start_factor * static_cast<double>(total_iters - epoch) + end_factor * static_cast<double>(epoch);
    };
    if (now.epoch == 0) return now.lr * start_factor;
    return now.epoch > total_iters ? now.lr : now.lr * (line(now.epoch) / line(now.epoch - 1));
  });
}

double CosineAnnealingLR::operator()(const Progress& now) const {
  check_at_least("CosineAnnealingLR", "T_max", t_max, 1);
  check_not_negative("CosineAnnealingLR", "eta_min", eta_min);
  return in_default_float_environment([&] {
    if (now.epoch == 0) return now.lr;
    const double before = cosine_factor(now.epoch - 1, t_max);
    const double after = cosine_factor(now.epoch, t_max);
    if (before == 0) return now.lr + (now.base_lr - eta_min) * after;
    return eta_min + (now.lr - eta_min) * (after / before);
  });
}

double StepLR::operator()(const Progress& now) const {
  check_at_least("StepLR", "step_size", step_size, 1);
  check_not_negative("StepLR", "gamma", gamma);
  return in_default_float_environment(
      [&] { return now.epoch > 0 && now.epoch % step_size == 0 ? now.lr * gamma : now.lr; });
}

double LambdaLR::operator()(const Progress& now) const {
  SAMEBITS_CHECK_AS(ValueError, lr_lambda != nullptr, "LambdaLR: expected a function, got an empty one");
  return in_default_float_environment([&] {
    const double factor = lr_lambda(now.epoch);
    check_not_negative("LambdaLR", "factor", factor);
    return now.base_lr * factor;
  });
}

double SequentialLR::operator()(const Progress& now) const {
  SAMEBITS_CHECK_AS(ValueError, schedulers.size() == milestones.size() + 1,
                    "SequentialLR: expected one more scheduler than milestones, got {} and {}", schedulers.size(),
                    milestones.size());
  std::int64_t previous = 0;
  for (const std::int64_t milestone : milestones) {
    check_at_least("SequentialLR", "a milestone", milestone, std::exchange(previous, milestone));
  }
  // A later schedule with bad fields should fail now, not hours into a run.
  if (now.epoch == 0) {
    for (const Schedule& schedule : schedulers) schedule(now);
  }
  const auto passed = std::upper_bound(milestones.begin(), milestones.end(), now.epoch) - milestones.begin();
  const std::int64_t epoch = now.epoch - (passed == 0 ? 0 : milestones[passed - 1]);
  return schedulers[passed]({epoch == 0 ? now.base_lr : now.lr, now.base_lr, epoch});
}

}  // namespace samebits::optim::lr_scheduler
