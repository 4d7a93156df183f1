#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/optim/rules.h"
#include "samebits/tensor/widening.h"

namespace samebits::optim {

void check_options(const SGDOptions& options) {
  const std::string_view name = name_of(options);
  check_not_negative(name, "lr", options.lr);
  check_not_negative(name, "momentum", options.momentum);
  check_not_negative(name, "dampening", options.dampening);
  check_not_negative(name, "weight_decay", options.weight_decay);
  SAMEBITS_CHECK_AS(ValueError, !options.nesterov || (options.momentum > 0 && options.dampening == 0),
                    "SGD: nesterov needs a momentum above 0 and a dampening of 0, got {} and {}", options.momentum,
                    options.dampening);
}

SGDValues sgd_formula(const SGDValues& old, const Tensor& grad, bool is_first_step, const SGDOptions& options) {
  Tensor direction = widened(options.maximize ? -grad : grad);
  if (options.weight_decay != 0) direction = fma(options.weight_decay, old.param, direction);
  Tensor velocity;
  if (options.momentum != 0) {
    velocity = direction;
    if (!is_first_step) {
      const double undamped = in_default_float_environment([&] { return 1 - options.dampening; });
      velocity = fma(options.momentum, old.momentum_buffer, options.dampening == 0 ? direction : undamped * direction);
    }
    direction = options.nesterov ? fma(options.momentum, velocity, direction) : velocity;
  }
  return {fma(-options.lr, direction, old.param), velocity};
}

void update(Step& step, const Tensor& param, const SGDOptions& options) {
  const bool has_momentum = options.momentum != 0;
  const SGDValues old{internal::as_real(param),
                      has_momentum ? internal::as_real(step.state(param, "momentum_buffer")) : Tensor()};
  const SGDValues next =
      sgd_formula(old, internal::as_real(param.grad()), has_momentum && step.is_first(param), options);
  if (has_momentum) step.write(old.momentum_buffer, next.momentum_buffer);
  step.write(old.param, next.param);
}

}  // namespace samebits::optim
