#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/math/functions.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/optim/rules.h"
#include "samebits/tensor/widening.h"

namespace samebits::optim {

AdamFactors<double> adam_factors(double step, const AdamOptions& options) {
  return in_default_float_environment([&] {
    return AdamFactors<double>{
        .beta1 = options.betas[0],
        .gradient_share = 1 - options.betas[0],
        .beta2 = options.betas[1],
        .square_share = 1 - options.betas[1],
        .weight_decay = options.weight_decay,
        .decay = 1 - options.lr * options.weight_decay,
        .eps = options.eps,
        .root_correction = 1 / math::sqrt(1 - math::pow(options.betas[1], step)),
        .negative_step_size = -(options.lr / (1 - math::pow(options.betas[0], step))),
    };
  });
}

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

AdamValues adam_formula(const AdamValues& old, const Tensor& grad, double step, const AdamOptions& options) {
  const AdamFactors<double> now = adam_factors(step, options);
  return adam_formula(old, grad,
                      {now.beta1, now.gradient_share, now.beta2, now.square_share, now.weight_decay, now.decay, now.eps,
                       now.root_correction, now.negative_step_size},
                      options);
}

AdamValues adam_formula(const AdamValues& old, const Tensor& grad, const AdamFactors<Operand>& now,
                        const AdamOptions& options) {
  Tensor gradient = widened(options.maximize ? -grad : grad);
  Tensor decayed = widened(old.param);
  if (options.weight_decay != 0 && options.decoupled_weight_decay) {
    decayed = now.decay * decayed;
  } else if (options.weight_decay != 0) {
    gradient = fma(now.weight_decay, old.param, gradient);
  }

  AdamValues next;
  next.exp_avg = fma(now.beta1, old.exp_avg, now.gradient_share * gradient);
  next.exp_avg_sq = fma(now.square_share * gradient, gradient, now.beta2 * widened(old.exp_avg_sq));
  if (options.amsgrad) next.max_exp_avg_sq = maximum(old.max_exp_avg_sq, next.exp_avg_sq);
  const Tensor& square_average = options.amsgrad ? next.max_exp_avg_sq : next.exp_avg_sq;
  const Tensor denominator = fma(now.root_correction, sqrt(square_average), now.eps);
  next.param = fma(now.negative_step_size, next.exp_avg / denominator, decayed);
  return next;
}

void update(Step& step, const Tensor& param, const AdamOptions& options) {
  const auto count = static_cast<double>(step.count(param));
  // As in PyTorch, the parts of a complex number are two parameters.
  using internal::as_real;
  const AdamValues old{as_real(param), as_real(step.state(param, "exp_avg")), as_real(step.state(param, "exp_avg_sq")),
                       options.amsgrad ? as_real(step.state(param, "max_exp_avg_sq")) : Tensor()};
  const AdamValues next = adam_formula(old, as_real(param.grad()), count, options);
  step.write(old.exp_avg, next.exp_avg);
  step.write(old.exp_avg_sq, next.exp_avg_sq);
  if (options.amsgrad) step.write(old.max_exp_avg_sq, next.max_exp_avg_sq);
  step.write(old.param, next.param);
}

}  // namespace samebits::optim
