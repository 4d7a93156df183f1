#pragma once

// For each optimizer: its name, the check of its options, and the update of one parameter that has a gradient.
// Hyper-parameters are run-time inputs, and only whether one is zero shapes the graph. Not part of the public
// interface.

#include <string_view>

#include "samebits/optim/optimizer.h"
#include "samebits/optim/step.h"

namespace samebits::optim {

// The formulas, which the PyTorch bridge shares. Each takes the old values and gives the new ones, in the dtype that
// ops compute in. What the options leave unused is undefined.
struct SGDValues {
  Tensor param;
  Tensor momentum_buffer;
};
SGDValues sgd_formula(const SGDValues& old, const Tensor& grad, bool is_first_step, const SGDOptions& options);

struct AdamValues {
  Tensor param;
  Tensor exp_avg;
  Tensor exp_avg_sq;
  Tensor max_exp_avg_sq;
};
// Steps count from 1.
AdamValues adam_formula(const AdamValues& old, const Tensor& grad, double step, const AdamOptions& options);

// The numbers in Adam's formula. As tensors, they let one recorded graph serve every step.
template <class Number>
struct AdamFactors {
  Number beta1, gradient_share, beta2, square_share, weight_decay, decay, eps, root_correction, negative_step_size;
};
AdamFactors<double> adam_factors(double step, const AdamOptions& options);
// Of the options it reads only the flags, and whether there is weight decay.
AdamValues adam_formula(const AdamValues& old, const Tensor& grad, const AdamFactors<Operand>& now,
                        const AdamOptions& options);

inline std::string_view name_of(const SGDOptions& /*options*/) { return "SGD"; }
void check_options(const SGDOptions& options);
void update(Step& step, const Tensor& param, const SGDOptions& options);

inline std::string_view name_of(const AdamOptions& options) {
  return options.decoupled_weight_decay ? "AdamW" : "Adam";
}
void check_options(const AdamOptions& options);
void update(Step& step, const Tensor& param, const AdamOptions& options);

inline AdamOptions as_adam(const AdamWOptions& options) {
  return {options.lr, options.betas, options.eps, options.weight_decay, options.amsgrad, options.maximize, true};
}
inline std::string_view name_of(const AdamWOptions& options) { return name_of(as_adam(options)); }
inline void check_options(const AdamWOptions& options) { check_options(as_adam(options)); }
inline void update(Step& step, const Tensor& param, const AdamWOptions& options) {
  update(step, param, as_adam(options));
}

}  // namespace samebits::optim
