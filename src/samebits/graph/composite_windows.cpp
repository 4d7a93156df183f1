// Convolution and max pooling.

#include <algorithm>
#include <limits>

#include "samebits/graph/composite.h"
#include "samebits/graph/expression.h"

namespace samebits::graph {
namespace {

using Pair = Window::Pair;

Pair plane_of(const Shape& shape) { return {shape[2], shape[3]}; }

// x's planes, spread out by `spacing` and moved by `origin`, on planes of `size` that otherwise hold `fill`.
NodePtr place(const NodePtr& x, Pair size, Pair origin, Pair spacing, const NodePtr& fill) {
  const Shape shape{x->shape[0], x->shape[1], size[0], size[1]};
  Shape strides = contiguous_strides(shape);
  const std::int64_t offset = origin[0] * strides[2] + origin[1];
  strides[2] *= spacing[0];
  strides[3] *= spacing[1];
  return update(broadcast_to(fill, shape), x, strides, offset);
}

// Windows [N, C, H, W, KH, KW] as one matrix a group: [groups, (n, h, w), (kh, kw, c)].
NodePtr patch_matrix(const NodePtr& windows, std::int64_t groups) {
  const Shape& s = windows->shape;
  const std::int64_t channels = s[1] / groups;
  const NodePtr grouped = reshape(windows, {s[0], groups, channels, s[2], s[3], s[4], s[5]});
  return reshape(permute(grouped, {1, 0, 3, 4, 5, 6, 2}), {groups, s[0] * s[2] * s[3], s[4] * s[5] * channels});
}

// The weight as one matrix a group: [groups, (kh, kw, summed channel), other channel].
NodePtr weight_matrix(const NodePtr& weight, std::int64_t groups, bool sum_over_outputs) {
  const Shape& s = weight->shape;
  const NodePtr grouped = reshape(weight, {groups, s[0] / groups, s[1], s[2], s[3]});
  const NodePtr ordered = permute(grouped, sum_over_outputs ? Shape{0, 3, 4, 1, 2} : Shape{0, 3, 4, 2, 1});
  return reshape(ordered, {groups, s[2] * s[3] * ordered->shape[3], ordered->shape[4]});
}

// [groups, (n, h, w), channel] as images of `shape`.
NodePtr to_images(const NodePtr& product, const Shape& shape) {
  const Shape split{product->shape[0], shape[0], shape[2], shape[3], product->shape[2]};
  return reshape(permute(reshape(product, split), {1, 0, 4, 2, 3}), shape);
}

// For each input position and tap, the gradient of the output that read it through that tap, or +0.
NodePtr gradient_windows(const NodePtr& gradient, const Window& window, Pair input) {
  const Pair reach{window.extent(0) - 1, window.extent(1) - 1};
  const Pair size{input[0] + 2 * window.padding[0] + reach[0], input[1] + 2 * window.padding[1] + reach[1]};
  const NodePtr spread = place(gradient, size, reach, window.stride, constant(0, gradient));
  const Shape s = contiguous_strides(spread->shape);
  return view(spread, {gradient->shape[0], gradient->shape[1], input[0], input[1], window.size[0], window.size[1]},
              {s[0], s[1], s[2], 1, -window.dilation[0] * s[2], -window.dilation[1]},
              (reach[0] + window.padding[0]) * s[2] + reach[1] + window.padding[1]);
}

// [N, C, OH * OW, 1]: where in its plane each window's first maximum lies.
NodePtr max_pool_index(const NodePtr& x, const Window& window, Pair output) {
  const std::int64_t n = x->shape[0];
  const std::int64_t c = x->shape[1];
  const std::int64_t count = output[0] * output[1];
  const std::int64_t taps = window.size[0] * window.size[1];
  const std::int64_t area = x->shape[2] * x->shape[3];

  // A tap outside the plane stands for its window's first element, so it can never be chosen in its own right.
  const NodePtr outside = scalar(area, DType::Int64);
  const NodePtr table =
      reshape(sliding_windows(iota({1, 1, x->shape[2], x->shape[3]}), window, output, outside), {1, 1, count, taps});
  const NodePtr positions = where(make(Op::Equal, {table, outside}), reduce_last(Op::Min, table), table);

  const NodePtr flat_positions = broadcast_to(reshape(positions, {count * taps}), {n, c, count * taps});
  const NodePtr values = make(Op::Gather, {reshape(x, {n, c, area}), flat_positions}, {2});
  const NodePtr best = reduce_last(Op::ArgMax, reshape(values, {n, c, count, taps}));
  return make(Op::Gather, {broadcast_to(positions, {n, c, count, taps}), best}, {3});
}

}  // namespace

NodePtr sliding_windows(const NodePtr& x, const Window& window, Pair output, const NodePtr& fill) {
  Pair size{};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    size[axis] = std::max(x->shape[2 + axis] + window.padding[axis],
                          (output[axis] - 1) * window.stride[axis] + window.extent(axis));
  }
  const bool inside = size == plane_of(x->shape);
  const NodePtr padded = inside ? x : place(x, size, window.padding, {1, 1}, fill);
  const Shape s = contiguous_strides(padded->shape);
  return view(padded, {x->shape[0], x->shape[1], output[0], output[1], window.size[0], window.size[1]},
              {s[0], s[1], window.stride[0] * s[2], window.stride[1], window.dilation[0] * s[2], window.dilation[1]});
}

NodePtr decompose_conv(Op op, Operands operands, const Window& window, const Shape& shape) {
  const std::int64_t groups = window.groups;
  const NodePtr zero = constant(0, operands[0]);
  if (op == Op::Conv) {
    const NodePtr patches = patch_matrix(sliding_windows(operands[0], window, plane_of(shape), zero), groups);
    return to_images(make(Op::Matmul, {patches, weight_matrix(operands[1], groups, false)}), shape);
  }
  const NodePtr& gradient = operands[0];
  if (op == Op::ConvInputGrad) {
    const NodePtr patches = patch_matrix(gradient_windows(gradient, window, plane_of(shape)), groups);
    return to_images(make(Op::Matmul, {patches, weight_matrix(operands[1], groups, true)}), shape);
  }
  const Shape& g = gradient->shape;
  const std::int64_t outputs = g[1] / groups;
  const NodePtr by_output = permute(reshape(gradient, {g[0], groups, outputs, g[2] * g[3]}), {1, 2, 0, 3});
  const NodePtr patches = patch_matrix(sliding_windows(operands[1], window, plane_of(g), zero), groups);
  const NodePtr product = make(Op::Matmul, {reshape(by_output, {groups, outputs, g[0] * g[2] * g[3]}), patches});
  return permute(reshape(product, {shape[0], shape[2], shape[3], shape[1]}), {0, 3, 1, 2});
}

NodePtr decompose_max_pool(Op op, Operands operands, const Window& window, const Shape& shape) {
  if (op == Op::MaxPool) {
    const NodePtr lowest = constant(-std::numeric_limits<double>::infinity(), operands[0]);
    return reshape(make(Op::Max, {sliding_windows(operands[0], window, plane_of(shape), lowest)}, {4, 5}), shape);
  }
  if (op == Op::MaxPoolIndex) return reshape(max_pool_index(operands[0], window, plane_of(shape)), shape);

  const NodePtr& gradient = operands[0];
  const Shape flat{shape[0], shape[1], gradient->shape[2] * gradient->shape[3]};
  const NodePtr index = reshape(max_pool_index(operands[1], window, plane_of(gradient->shape)), flat);
  const NodePtr zeros = full({shape[0], shape[1], shape[2] * shape[3]}, 0, gradient->dtype);
  return reshape(make(Op::ScatterAdd, {zeros, index, reshape(gradient, flat)}, {2}), shape);
}

}  // namespace samebits::graph
