#include "samebits/ops/nn/convolution.h"

#include <algorithm>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"

namespace samebits {
namespace {

using internal::Sliding;
using internal::spatial_pair;

// Sets the window's padding to keep the size. Where that takes an odd amount, the extra zeros go after the input.
Tensor pad_to_same_size(std::string_view op, const Tensor& input, Sliding& sliding) {
  graph::Window& window = sliding.window;
  SAMEBITS_CHECK(window.stride == (graph::Window::Pair{1, 1}) && window.padding == (graph::Window::Pair{0, 0}),
                 "{}: padding 'same' needs a stride of 1 and no other padding", op);
  Shape extra;
  for (std::size_t axis = 2; axis-- > static_cast<std::size_t>(2 - sliding.spatial_dims);) {
    window.padding[axis] = (window.extent(axis) - 1) / 2;
    extra.push_back(0);
    extra.push_back((window.extent(axis) - 1) % 2);
  }
  return std::count(extra.begin(), extra.end(), 1) == 0 ? input : pad(input, extra);
}

Tensor convolve(std::string_view op, std::int64_t spatial_dims, const Tensor& input, const Tensor& weight,
                const Tensor& bias, const ConvOptions& options) {
  internal::check_floating(op, input);
  internal::check_same_dtype(op, "a weight", weight, input);
  internal::check_same_dtype(op, "a bias", bias, input);
  SAMEBITS_CHECK(weight.dim() == spatial_dims + 2 && weight.numel() > 0,
                 "{}: expected a weight of {} dimensions, none of size 0, got shape {}", op, spatial_dims + 2,
                 to_string(weight.shape()));
  const std::int64_t outputs = weight.size(0);
  const std::int64_t groups = options.groups;
  SAMEBITS_CHECK(groups > 0 && outputs % groups == 0, "{}: expected groups that divide the {} output channels, got {}",
                 op, outputs, groups);
  SAMEBITS_CHECK(!bias.defined() || bias.shape() == Shape{outputs}, "{}: expected a bias of shape [{}], got {}", op,
                 outputs, to_string(bias.shape()));

  Sliding sliding{
      {spatial_pair(op, "a kernel size", Shape(weight.shape().begin() + 2, weight.shape().end()), spatial_dims, 1),
       spatial_pair(op, "a stride", options.stride, spatial_dims, 1),
       spatial_pair(op, "a padding", options.padding, spatial_dims, 0),
       spatial_pair(op, "a dilation", options.dilation, spatial_dims, 1), groups},
      spatial_dims};
  const Tensor padded =
      options.same_padding && input.dim() > spatial_dims ? pad_to_same_size(op, input, sliding) : input;
  Shape shape = slid_shape(op, padded.shape(), sliding, false);
  std::int64_t& channels = shape[input.dim() - spatial_dims - 1];
  SAMEBITS_CHECK(channels == weight.size(1) * groups,
                 "{}: expected {} input channels for a weight of shape {} in {} groups, got shape {}", op,
                 weight.size(1) * groups, to_string(weight.shape()), groups, to_string(input.shape()));
  channels = outputs;
  check_fits_memory(op, input.dtype(), shape);

  return run_op(op, {padded, weight, bias}, sliding, [&] {
    const Tensor result = sliding.apply(graph::Op::Conv, {padded, weight}, shape);
    return bias.defined() ? result + reshape(bias, sliding.bias_shape(outputs)) : result;
  });
}

}  // namespace

Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return convolve("conv1d", 1, input, weight, bias, options);
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return convolve("conv2d", 2, input, weight, bias, options);
}

}  // namespace samebits

namespace samebits::table {
namespace {

// A convolution and its two gradients are each other's derivatives.
template <graph::Op kOp, std::size_t kFor>
Tensor slid(C c, T a, T b) {
  return c.attributes<Sliding>().apply(kOp, {a, b}, c.shape(kFor));
}

Tensor conv_bias_gradient(C c) {
  return internal::channel_sums(reshape(c.grad(), c.attributes<Sliding>().image_shape(c.grad().shape())));
}

template <Tensor (*kConvolve)(T, T, T, const ConvOptions&)>
Op& declare_plain_convolution(Table& ops, const std::string& name) {
  const auto by_sizes = [](T input, T weight, const OptionalTensor& bias, const Shape& stride, const Shape& padding,
                           const Shape& dilation, std::int64_t groups) {
    return kConvolve(input, weight, bias, {stride, padding, dilation, groups});
  };
  const auto by_name = [](T input, T weight, const OptionalTensor& bias, const Shape& stride, std::string_view padding,
                          const Shape& dilation, std::int64_t groups) {
    return kConvolve(input, weight, bias,
                     {stride, {0}, dilation, groups, choose<int>("padding", padding, {"same", "valid"}) == 0});
  };
  return ops.add(kFunctional, name + "(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)", by_sizes)
      .define(kFunctional, name + "(input, weight, bias=None, stride=1, padding='valid', dilation=1, groups=1)",
              by_name);
}

}  // namespace

void declare_convolution(Table& ops) {
  using G = graph::Op;
  constexpr std::string_view kInputs = "input weight bias";
  const Rule rule{{{kSecond, [](C c) { return slid<G::ConvInputGrad, 0>(c, c.grad(), c.input(1)); }},
                   {kFirst, [](C c) { return slid<G::ConvWeightGrad, 1>(c, c.grad(), c.input(0)); }},
                   {kNothing, conv_bias_gradient}}};
  ops.add("conv").derivative(rule).traced(kInputs);
  ops.add("conv_input_grad")
      .derivative({{{kSecond, [](C c) { return slid<G::Conv, 0>(c, c.grad(), c.input(1)); }},
                    {kFirst, [](C c) { return slid<G::ConvWeightGrad, 1>(c, c.input(0), c.grad()); }}}})
      .traced();
  ops.add("conv_weight_grad")
      .derivative({{{kSecond, [](C c) { return slid<G::Conv, 0>(c, c.input(1), c.grad()); }},
                    {kFirst, [](C c) { return slid<G::ConvInputGrad, 1>(c, c.input(0), c.grad()); }}}})
      .traced(kInputs);
  declare_plain_convolution<conv1d>(ops, "conv1d")
      .doc("`conv2d` along one dimension.")
      .derivative(rule)
      .traced(kInputs);
  declare_plain_convolution<conv2d>(ops, "conv2d")
      .doc("A convolution of images, in [the contract's order](numerics.md#products). `padding` may be `'same'`.")
      .derivative(rule)
      .traced(kInputs);
  declare_plain_convolution<conv3d>(ops, "conv3d")
      .doc("A convolution of volumes.",
           "for each output plane, a `conv2d` whose channels are the (channel, depth) pairs");
}

}  // namespace samebits::table
