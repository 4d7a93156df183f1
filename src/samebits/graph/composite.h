#pragma once

#include <span>

#include "samebits/graph/node.h"

namespace samebits::graph {

using Operands = std::span<const NodePtr>;

// What stands between a BatchNorm's result and the value whose gradient BatchNormGrad is given.
enum class AfterNorm : std::uint8_t { Nothing, Relu, ReluAndPool };
// NormReluPool's window.
inline constexpr Window kHalvingWindow{.size = {2, 2}, .stride = {2, 2}};

// The definition of a composite op, in primitives alone. `shape` is the composite's own.
NodePtr decompose(Op op, Operands operands, const Attrs& attrs, const Shape& shape);

// The families behind decompose.
NodePtr decompose_softmax(Op op, Operands operands);
NodePtr decompose_normalize(Op op, Operands operands, bool centered);
NodePtr decompose_conv(Op op, Operands operands, const Window& window, const Shape& shape);
NodePtr decompose_max_pool(Op op, Operands operands, const Window& window, const Shape& shape);
NodePtr decompose_batch_norm(Op op, Operands operands, const Attrs& attrs, const Shape& shape);
NodePtr decompose_attention(Op op, Operands operands, AttentionOptions options);

// x [N, C, H, W] as [N, C, OH, OW, KH, KW], with `fill` wherever a window leaves x.
NodePtr sliding_windows(const NodePtr& x, const Window& window, Window::Pair output, const NodePtr& fill);

}  // namespace samebits::graph
