#include "samebits/ops/convolution.h"

#include <algorithm>

#include "samebits/core/check.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/arrange.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/views.h"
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

  return run_op(op, {padded, weight, bias}, sliding.attrs(), [&] {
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
