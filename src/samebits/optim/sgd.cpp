#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/arithmetic.h"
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

void update(Step& step, const Tensor& param, const SGDOptions& options) {
  Tensor direction = widened(options.maximize ? -param.grad() : param.grad());
  if (options.weight_decay != 0) direction = fma(options.weight_decay, param, direction);
  if (options.momentum != 0) {
    const Tensor buffer = step.state(param, "momentum_buffer");
    Tensor velocity = direction;
    if (!step.is_first(param)) {
      const double undamped = in_default_float_environment([&] { return 1 - options.dampening; });
      velocity = fma(options.momentum, buffer, options.dampening == 0 ? direction : undamped * direction);
    }
    step.write(buffer, velocity);
    direction = options.nesterov ? fma(options.momentum, velocity, direction) : velocity;
  }
  step.write(param, fma(-options.lr, direction, param));
}

}  // namespace samebits::optim
