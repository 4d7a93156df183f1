#pragma once

#include <span>

#include "samebits/graph/node.h"

namespace samebits::graph {

using Operands = std::span<const NodePtr>;

// What stands between a BatchNorm's result and the value whose gradient BatchNormGrad is given.
enum class AfterNorm : std::uint8_t { Nothing, Relu, ReluAndPool };
// Whether a BatchNormGrad of this shape and these attrs leaves out x's gradient.
inline bool is_only_sums(ShapeView shape, ShapeView attrs) { return shape[0] == 2 * attrs[2]; }
// As a second attr, it makes Normalize and NormalizeGrad give a few numbers for each row, and not the row:
//
//   Normalize      x [R, L], epsilon [] -> [R, 3]: the mean's estimate, its correction, and 1 / deviation
//   NormalizeGrad  gradient, x, 1 / deviation [R, 1] -> [R, 4]: the estimate, the correction, the gradient's mean, and
//                  the mean of its product with the normalized x
//
// Only the CPU's back ends take that form.
inline constexpr std::int64_t kOnlyRowStatistics = 1;
inline bool is_only_row_statistics(ShapeView attrs) { return attrs.size() > 1; }
// NormReluPool's window.
inline constexpr Window kHalvingWindow{.size = {2, 2}, .stride = {2, 2}};

// The definition of a composite op, in primitives alone. `shape` is the composite's own.
NodePtr decompose(Op op, Operands operands, const Attrs& attrs, const Shape& shape);

// The families behind decompose.
NodePtr decompose_softmax(Op op, Operands operands);
NodePtr decompose_normalize(Op op, Operands operands, const Attrs& attrs);
NodePtr decompose_conv(Op op, Operands operands, const Window& window, const Shape& shape);
NodePtr decompose_max_pool(Op op, Operands operands, const Window& window, const Shape& shape);
NodePtr decompose_batch_norm(Op op, Operands operands, const Attrs& attrs, const Shape& shape);
NodePtr decompose_fft(Op op, Operands operands, const Attrs& attrs, const Shape& shape);
NodePtr decompose_attention(Op op, Operands operands, AttentionOptions options);

// x [N, C, H, W] as [N, C, OH, OW, KH, KW], with `fill` wherever a window leaves x.
NodePtr sliding_windows(const NodePtr& x, const Window& window, Window::Pair output, const NodePtr& fill);

}  // namespace samebits::graph
