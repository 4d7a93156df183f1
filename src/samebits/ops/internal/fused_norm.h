#pragma once

// BatchNorm as composite nodes, which give the bits of its formula in fewer passes over memory. Where a ReLU and a
// 2 x 2 max pooling follow it and have not run yet, they join it, and neither their input nor its gradient is stored.

#include <array>
#include <optional>
#include <vector>

#include "samebits/graph/attrs.h"
#include "samebits/graph/node.h"
#include "samebits/tensor/gate.h"

namespace samebits::internal {

// Whether the functions below serve `x` [N, C, ...], which is contiguous or has its channels last. They do not while a
// recording wants each op of the formula.
bool has_fused_norm(const Tensor& x);

// [2, C] of float64: each channel's mean, and its sum of squared deviations. Outside autograd.
Tensor batch_moments(const Tensor& x);

// The gradients of x, weight and bias in training, outside autograd. The last three operands have one value a channel.
std::array<Tensor, 3> batch_norm_grads(const Tensor& gradient, const Tensor& x, const Tensor& mean, const Tensor& scale,
                                       const Tensor& inverse_deviation);

// The last two of those alone, as (weight, bias), for `x` in either layout.
std::array<Tensor, 2> batch_norm_sums(const Tensor& gradient, const Tensor& x, const Tensor& mean,
                                      const Tensor& inverse_deviation);

// Whether batch_norm_grads serves better than those sums and the formula. It keeps x's gradient in one array with the
// sums, and cannot round it, so a gradient that is to be stored elsewhere or as a half would be copied once more.
bool prefers_fused_gradient(const Tensor& gradient, const Tensor& x);

// If `gradient` is the first result of batch_norm_grads, its sum for each channel. Otherwise undefined.
Tensor known_channel_sums(const Tensor& gradient);

// A node for the MaxPool of `images` whose result has `shape`.
graph::NodePtr max_pool_node(graph::NodePtr images, const graph::Window& window, Shape shape);

}  // namespace samebits::internal
