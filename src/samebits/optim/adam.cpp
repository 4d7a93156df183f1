#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/math/functions.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/functions.h"
#include "samebits/optim/rules.h"
#include "samebits/tensor/widening.h"

namespace samebits::optim {
namespace {

struct Coefficients {
  double gradient_share;
  double square_share;
  double step_size;
  double root_correction;
  double decay;
};

Coefficients coefficients_at(std::int64_t count, const AdamOptions& options) {
  return in_default_float_environment([&] {
    const auto steps = static_cast<double>(count);
    return Coefficients{
        .gradient_share = 1 - options.betas[0],
        .square_share = 1 - options.betas[1],
        .step_size = options.lr / (1 - math::pow(options.betas[0], steps)),
        .root_correction = 1 / math::sqrt(1 - math::pow(options.betas[1], steps)),
        .decay = 1 - options.lr * options.weight_decay,
    };
  });
}

}  // namespace

void check_options(const AdamOptions& options) {
  const std::string_view name = name_of(options);
  check_not_negative(name, "lr", options.lr);
  check_not_negative(name, "eps", options.eps);
  check_not_negative(name, "weight_decay", options.weight_decay);
  for (const double beta : options.betas) {
    SAMEBITS_CHECK_AS(ValueError, beta >= 0 && beta < 1, "{}: expected betas in [0, 1), got ({}, {})", name,
                      options.betas[0], options.betas[1]);
  }
}

void update(Step& step, const Tensor& param, const AdamOptions& options) {
  const Coefficients now = coefficients_at(step.count(param), options);
  Tensor gradient = widened(options.maximize ? -param.grad() : param.grad());
  Tensor decayed = widened(param);
  if (options.weight_decay != 0 && options.decoupled_weight_decay) {
    decayed = now.decay * decayed;
  } else if (options.weight_decay != 0) {
    gradient = fma(options.weight_decay, param, gradient);
  }

  const Tensor exp_avg = step.state(param, "exp_avg");
  const Tensor exp_avg_sq = step.state(param, "exp_avg_sq");
  const Tensor average = fma(options.betas[0], exp_avg, now.gradient_share * gradient);
  Tensor square_average = fma(now.square_share * gradient, gradient, options.betas[1] * widened(exp_avg_sq));
  step.write(exp_avg, average);
  step.write(exp_avg_sq, square_average);
  if (options.amsgrad) {
    const Tensor largest = step.state(param, "max_exp_avg_sq");
    square_average = maximum(largest, square_average);
    step.write(largest, square_average);
  }

  const Tensor denominator = fma(now.root_correction, sqrt(square_average), options.eps);
  step.write(param, fma(-now.step_size, average / denominator, decayed));
}

}  // namespace samebits::optim
