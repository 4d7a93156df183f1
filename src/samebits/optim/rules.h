#pragma once

// For each optimizer: its name, the check of its options, and the update of one parameter that has a gradient.
// Hyper-parameters are run-time inputs, and only whether one is zero shapes the graph. Not part of the public
// interface.

#include <string_view>

#include "samebits/optim/optimizer.h"
#include "samebits/optim/step.h"

namespace samebits::optim {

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
