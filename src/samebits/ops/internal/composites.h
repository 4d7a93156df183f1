#pragma once

// The parts of composite ops that their derivatives also need. They take arguments that the forward op has checked.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "samebits/graph/attrs.h"
#include "samebits/graph/node.h"
#include "samebits/ops/random/generator.h"
#include "samebits/tensor/derivative.h"

namespace samebits::internal {

// `shape` with the reduced axes set to 1, and the number of elements that each result reduces.
Shape kept_shape(Shape shape, const Shape& axes);
std::int64_t reduced_count(const Shape& shape, const Shape& axes);
// A reduction's result in the shape that broadcasts against its input.
Tensor with_reduced_dims(const Tensor& reduced, const Shape& input_shape, const Shape& axes);
// For ops whose attributes are a Reduced.
Tensor sum_gradient(const autograd::Context& c);
Tensor mean_gradient(const autograd::Context& c);

// The graph's orderings put -0 below +0, but to the ops that give indices they are equal, as in PyTorch.
graph::NodePtr as_sort_keys(graph::NodePtr values);

// Softmax, LogSoftmax or one of their gradients along `axis`.
Tensor along_axis(graph::Op op, std::initializer_list<Tensor> operands, std::int64_t axis);

// The attributes of the row norms.
struct RowNorm {
  std::int64_t rank;  // of the trailing dimensions that make a row
  bool centered;
  double eps;
  bool names_centering = true;  // layer_norm and rms_norm say it with their names
  std::string text(const Tensor& result) const;
};
// Normalize on (x), or NormalizeGrad on (gradient, x).
Tensor normalize_rows(std::initializer_list<Tensor> operands, RowNorm norm);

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
// A running statistic's next value.
Tensor moved_towards(const Tensor& running, const Tensor& batch, double momentum);
// Batch norm's result, and the gradients of x, the weight and the bias.
Tensor normalized_by_channel(const Tensor& x, const Tensor& weight, const Tensor& bias, const BatchStatistics& used);
std::array<Tensor, 3> batch_norm_backward(const Tensor& g, const Tensor& x, const Tensor& weight,
                                          const BatchStatistics& used, bool training, bool needs_input);

// A sliding window over the last one or two dimensions, which runs as one over [N, C, H, W].
struct Sliding {
  graph::Window window;
  std::int64_t spatial_dims = 2;
  bool names_size = false;  // which stands for ceil_mode, or for the size of the input that a gradient is for

  std::string text(const Tensor& result) const;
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
// The same for any number of spatial dimensions, with an entry for each.
Shape per_dimension(std::string_view op, std::string_view what, const Shape& values, std::int64_t spatial_dims,
                    std::int64_t least);
// The gradient of a convolution's bias, from that of its result [N, C, ...].
Tensor channel_sums(const Tensor& gradient);
// The shape of the windows' results, with the input's leading dimensions. Checks the input's rank and size.
Shape slid_shape(std::string_view op, const Shape& input, const Sliding& sliding, bool ceil_mode);

// Takes one draw, and gives bools that are each true with probability `p`.
Tensor chance(const Shape& shape, double p, const Generator& generator);
void check_probability(std::string_view op, double p);
// What dropout keeps, and the factor for it.
Tensor dropout_mask(const Shape& shape, double p, const Generator& generator);
double dropout_scale(double p);

}  // namespace samebits::internal
