#pragma once

// Gradient clipping. Both functions skip parameters without a gradient, and write all gradients or none.

#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits::nn::utils {

// Scales the gradients so that their joint norm is at most `max_norm`, and returns the norm before. The order of the
// parameters plays no part. `norm_type` is positive, or infinity. Only `error_if_nonfinite` evaluates anything.
Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double norm_type = 2,
                       bool error_if_nonfinite = false);

void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace samebits::nn::utils
