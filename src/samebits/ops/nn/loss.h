#pragma once

// Losses. Class indices, and the probabilities given to binary_cross_entropy, are evaluated and checked at the call.

#include <cstdint>

#include "samebits/tensor/tensor.h"

namespace samebits {

enum class Reduction : std::uint8_t { None, Mean, Sum };

struct ClassLossOptions {
  Tensor weight = {};  // one a class
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::Mean;
};

// `input` is [C] or [N, C, ...]. `target` holds class indices, or for cross_entropy probabilities in the input's shape.
Tensor nll_loss(const Tensor& input, const Tensor& target, const ClassLossOptions& options = {});
Tensor cross_entropy(const Tensor& input, const Tensor& target, const ClassLossOptions& options = {},
                     double label_smoothing = 0);

Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::Mean);
Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::Mean);
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::Mean,
                      double beta = 1);
Tensor huber_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::Mean, double delta = 1);
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight = {},
                            Reduction reduction = Reduction::Mean);
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const Tensor& weight = {},
                                        Reduction reduction = Reduction::Mean, const Tensor& pos_weight = {});

}  // namespace samebits
