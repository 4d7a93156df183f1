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

// The two steps of clip_grad_norm_, which the PyTorch bridge shares.
namespace detail {
// Of tensors with elements. It is in the dtype that ops on them compute in, and on the first one's device.
Tensor joint_norm(const std::vector<Tensor>& gradients, double p);
Tensor clip_factor(const Tensor& norm, double max_norm);
}  // namespace detail

}  // namespace samebits::nn::utils
