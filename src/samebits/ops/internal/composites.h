#pragma once

// The parts of composite ops that their derivatives also need. They take arguments that the forward op has checked.

#include <array>
#include <cstdint>
#include <string_view>

#include "samebits/graph/attrs.h"
#include "samebits/graph/op.h"
#include "samebits/ops/generator.h"
#include "samebits/tensor/tape.h"

namespace samebits::internal {

// `shape` with the reduced axes set to 1, and the number of elements that each result reduces.
Shape kept_shape(Shape shape, const Shape& axes);
std::int64_t reduced_count(const Shape& shape, const Shape& axes);

// Softmax, LogSoftmax or one of their gradients along `axis`.
Tensor along_axis(graph::Op op, std::initializer_list<Tensor> operands, std::int64_t axis);

// Normalize on (x), or NormalizeGrad on (gradient, x). attrs: the number of trailing dimensions, 1 if centred; epsilon.
Tensor normalize_rows(std::initializer_list<Tensor> operands, const OpAttrs& attrs);

// A per-channel vector in the shape that broadcasts against `input`, and the axes that batch norm reduces.
Tensor per_channel(const Tensor& vector, const Tensor& input);
Shape batch_axes(const Tensor& input);

// What batch norm takes from a batch that is not empty, with one value a channel in the batch's dtype.
struct BatchStatistics {
  Tensor mean;
  Tensor inverse_deviation;  // 1 / sqrt(variance + eps)
  Tensor unbiased_variance;
};
BatchStatistics batch_statistics(const Tensor& input, double eps);

// A sliding window over the last one or two dimensions, which runs as one over [N, C, H, W].
struct Sliding {
  graph::Window window;
  std::int64_t spatial_dims = 2;

  static Sliding from(const OpAttrs& attrs);
  OpAttrs attrs() const;
  // An input's, result's or weight's shape with the dimensions of size 1 that make it four.
  Shape image_shape(Shape shape) const;
  // A Conv or MaxPool node, or one of their gradients, whose result has `shape`.
  Tensor apply(graph::Op op, std::initializer_list<Tensor> operands, const Shape& shape) const;
  // A convolution's bias in the shape that broadcasts against its result.
  Shape bias_shape(std::int64_t channels) const;
};
// An option with one entry for all spatial dimensions or one for each, as (rows, columns); rows default to `unit`.
graph::Window::Pair spatial_pair(std::string_view op, std::string_view what, const Shape& values,
                                 std::int64_t spatial_dims, std::int64_t unit);
// The shape of the windows' results, with the input's leading dimensions. Checks the input's rank and size.
Shape slid_shape(std::string_view op, const Shape& input, const Sliding& sliding, bool ceil_mode);

// The inputs of the attention op, in order. The last three may be undefined.
enum AttentionInput : std::uint8_t { kQuery, kKey, kValue, kScale, kMask, kKept, kKeptScale, kAttentionInputs };
// The gradients of query, key and value, each with the broadcast batch dimensions, and that of the mask.
std::array<Tensor, 3> attention_grads(Inputs inputs, bool causal, const Tensor& gradient);
Tensor attention_mask_grad(Inputs inputs, bool causal, const Tensor& gradient);

// Products of matrices with equal batch dimensions, in which what `keep` excludes plays no part even if it is NaN.
// masked_chain is a @ b over the kept entries of a; masked_product is the kept entries of a @ b, and 0 elsewhere.
Tensor masked_chain(const Tensor& a, const Tensor& b, const Tensor& keep);
Tensor masked_product(const Tensor& a, const Tensor& b, const Tensor& keep);

// Takes one draw, and gives bools that are each true with probability `p`.
Tensor chance(const Shape& shape, double p, const Generator& generator);
void check_probability(std::string_view op, double p);
// What dropout keeps, and the factor for it.
Tensor dropout_mask(const Shape& shape, double p, const Generator& generator);
double dropout_scale(double p);

}  // namespace samebits::internal
