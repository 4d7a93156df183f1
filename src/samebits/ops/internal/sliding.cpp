// What convolution and pooling share.

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/fused_norm.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::internal {

std::string Sliding::text(const Tensor& result) const {
  const auto spatial = [&](const auto& sizes) { return Shape(sizes.end() - spatial_dims, sizes.end()); };
  const std::string text = tracing::format_arguments("kernel_size={}, stride={}, padding={}, dilation={}, groups={}",
                                                     spatial(window.size), spatial(window.stride),
                                                     spatial(window.padding), spatial(window.dilation), window.groups);
  return names_size ? text + ", size=" + to_string(spatial(result.shape())) : text;
}

Shape Sliding::image_shape(Shape shape) const {
  if (spatial_dims == 1) shape.insert_at(shape.size() - 1, 1);
  if (shape.size() == 3) shape.insert_at(0, 1);
  return shape;
}

Shape Sliding::bias_shape(std::int64_t channels) const {
  Shape shape{channels};
  shape.resize(static_cast<std::size_t>(1 + spatial_dims), 1);
  return shape;
}

Tensor Sliding::apply(graph::Op op, std::initializer_list<Tensor> operands, const Shape& shape) const {
  const Sliding attributes{window, spatial_dims, op != graph::Op::Conv && op != graph::Op::ConvWeightGrad};
  return run_op(info(op).name, operands, attributes, [&] {
    std::vector<graph::NodePtr> images;
    for (const Tensor& operand : operands) images.push_back(node_of(reshape(operand, image_shape(operand.shape()))));
    if (op == graph::Op::MaxPool) {
      return wrap(max_pool_node(std::move(images[0]), window, image_shape(shape)), Layout::contiguous(shape));
    }
    const DType dtype = op == graph::Op::MaxPoolIndex ? DType::Int64 : images[0]->dtype;
    return wrap(graph::make(op, dtype, image_shape(shape), std::move(images), window.attrs()),
                Layout::contiguous(shape));
  });
}

graph::Window::Pair spatial_pair(std::string_view op, std::string_view what, const Shape& values,
                                 std::int64_t spatial_dims, std::int64_t unit) {
  constexpr std::int64_t kLargest = (std::int64_t{1} << 31) - 1;  // products of two cannot overflow
  SAMEBITS_CHECK(values.size() == 1 || values.size() == static_cast<std::size_t>(spatial_dims),
                 "{}: expected {} of one value, or one for each of the {} spatial dimensions, got {}", op, what,
                 spatial_dims, to_string(values));
  for (const std::int64_t value : values) {
    SAMEBITS_CHECK(value >= unit && value <= kLargest, "{}: expected {} from {} to {}, got {}", op, what, unit,
                   kLargest, to_string(values));
  }
  return {spatial_dims == 1 ? unit : values[0], values.back()};
}

Shape per_dimension(std::string_view op, std::string_view what, const Shape& values, std::int64_t spatial_dims,
                    std::int64_t least) {
  spatial_pair(op, what, values, spatial_dims, least);
  return values.size() == 1 ? Shape(static_cast<std::size_t>(spatial_dims), values[0]) : values;
}

Tensor channel_sums(const Tensor& gradient) {
  const Tensor known = known_channel_sums(gradient);
  return known.defined() ? known : sum(gradient, batch_axes(gradient));
}

Shape slid_shape(std::string_view op, const Shape& input, const Sliding& sliding, bool ceil_mode) {
  const auto spatial = static_cast<std::size_t>(sliding.spatial_dims);
  SAMEBITS_CHECK(input.size() == spatial + 1 || input.size() == spatial + 2,
                 "{}: expected an input of {} dimensions, or {} without a batch, got shape {}", op, spatial + 2,
                 spatial + 1, to_string(input));
  const graph::Window& window = sliding.window;
  Shape shape = input;
  for (std::size_t axis = 2 - spatial; axis < 2; ++axis) {
    std::int64_t& size = shape[shape.size() - 2 + axis];
    const std::int64_t stride = window.stride[axis];
    const std::int64_t slack = size + 2 * window.padding[axis] - window.extent(axis) + (ceil_mode ? stride - 1 : 0);
    SAMEBITS_CHECK(size > 0 && slack >= 0, "{}: an input of shape {} is too small for a window {} wide with padding {}",
                   op, to_string(input), window.extent(axis), window.padding[axis]);
    // The extra window of ceil mode must start inside the input or its leading padding.
    const bool starts_outside = ceil_mode && slack / stride * stride >= size + window.padding[axis];
    size = slack / stride + (starts_outside ? 0 : 1);
  }
  check_shape(op, shape);
  return shape;
}

}  // namespace samebits::internal
