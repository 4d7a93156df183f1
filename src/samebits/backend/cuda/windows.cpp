// Convolution and max pooling.

#include "samebits/backend/cuda/product.h"
#include "samebits/backend/cuda/program.h"
#include "samebits/backend/cuda/steps.h"

namespace samebits::cuda {
namespace {

using graph::Op;
using graph::Window;

constexpr std::string_view kPlaneAxes[] = {"y", "x"};

Window window_of(Builder& builder) {
  const Window window = Window::from(builder.call().attrs);
  // A coordinate is a sum of a few of these and of a plane's size.
  for (std::size_t axis = 0; axis < 2; ++axis) {
    for (const std::int64_t distance : {window.extent(axis), window.padding[axis], window.stride[axis]}) {
      builder.reach(std::min(distance, builder.tuning().narrow_limit) * 8);
    }
  }
  return window;
}

// The chosen axes of `x`, in that order.
Array pick_axes(const Array& x, std::initializer_list<std::size_t> axes) {
  Array picked{x.address, {}, {}};
  for (const std::size_t axis : axes) {
    picked.shape.push_back(x.shape[axis]);
    picked.strides.push_back(x.strides[axis]);
  }
  return picked;
}

// Where each group's part of `axis` starts.
Array groups_along(const Array& x, std::size_t axis, std::int64_t groups) {
  return {x.address, {groups}, {x.shape[axis] / groups * x.strides[axis]}};
}

Array first_group(const Array& x, std::size_t axis, std::int64_t groups) {
  return x.slice(axis, 0, x.shape[axis] / groups);
}

// The windows over `images`, one for each pixel of `pixels` [N, C, H, W].
Fields patches_operand(Op op, const Array& images, const Shape& pixels, const Window& window) {
  const bool backwards = op == Op::ConvInputGrad;
  const bool rows_are_taps = op == Op::ConvWeightGrad;
  const std::int64_t channels = images.shape[1] / window.groups;
  Fields fields;
  fields.extended_by("Patches").type("T", images.dtype()).pointer("data", images.address);
  fields.constant("kRowsAreTaps", rows_are_taps).constant("kAlongDepth", rows_are_taps);
  fields.constant("kSpread", backwards && window.stride != Window::Pair{1, 1});
  fields.index("image_stride", images.strides[0]).index("group_stride", channels * images.strides[1]);
  fields.divisor("channels", channels).index("channel_stride", images.strides[1]);
  for (std::size_t axis = 0; axis < 2; ++axis) {
    Fields along;
    along.index("size", images.shape[2 + axis]).index("stride", images.strides[2 + axis]);
    along.divisor("pixels", pixels[2 + axis]).index("pixel_step", backwards ? 1 : window.stride[axis]);
    along.divisor("taps", window.size[axis]).index("tap_step", (backwards ? -1 : 1) * window.dilation[axis]);
    along.index("origin", (backwards ? 1 : -1) * window.padding[axis]).divisor("spacing", window.stride[axis]);
    fields.nest(kPlaneAxes[axis], along);
  }
  return fields;
}

// `read` is the array whose strides the kernel needs.
Fields pool_fields(const Window& window, const Shape& input, const Shape& output, const Array& read) {
  Fields fields;
  fields.type("T", read.dtype()).layout("planes", read.leading(2), 2);
  for (std::size_t axis = 0; axis < 2; ++axis) {
    Fields along;
    along.divisor("size", input[2 + axis]).divisor("outputs", output[2 + axis]).index("stride", read.strides[2 + axis]);
    along.index("step", window.stride[axis]).divisor("steps", window.stride[axis]);
    along.index("padding", window.padding[axis]).index("extent", window.extent(axis));
    fields.nest(kPlaneAxes[axis], along.index("dilation", window.dilation[axis]));
  }
  return fields;
}

void launch_maxima(Builder& builder, const Window& window, const Array& x, const Shape& output, const Address& values,
                   const Address& indices) {
  Fields fields = pool_fields(window, x.shape, output, x);
  fields.index("size", numel(output)).pointer("input", x.address).pointer("values", values).pointer("indices", indices);
  builder.launch({"pool", "find_maxima"}, fields, numel(output));
}

}  // namespace

// The result's rows are its channels, or the weight's output channels, so that its columns are adjacent in memory.
void add_conv(Builder& builder) {
  const Op op = builder.call().op;
  const Window window = window_of(builder);
  const std::int64_t groups = window.groups;
  const Array first = builder.input(0);
  const Array second = builder.input(1);
  const Array output = builder.output();
  const std::size_t row_axis = op == Op::ConvWeightGrad ? 0 : 1;

  Product product;
  Array steps;
  if (op == Op::ConvWeightGrad) {
    steps = pick_axes(first, {0, 2, 3});
    product.a = matrix_operand(groups_along(first, 1, groups), first.strides[1], steps);
    product.b = patches_operand(op, second, first.shape, window);
    product.columns = pick_axes(output, {2, 3, 1});
  } else {
    const std::size_t summed = op == Op::Conv ? 1 : 0;
    steps = pick_axes(first_group(second, 0, groups), {2, 3, summed});
    product.a = matrix_operand(groups_along(second, 0, groups), second.strides[1 - summed], steps);
    product.b = patches_operand(op, first, output.shape, window);
    product.columns = pick_axes(output, {0, 2, 3});
  }
  product.dtype = output.dtype();
  product.depth = steps.size();
  product.batches = groups_along(output, row_axis, groups);
  product.rows = output.shape[row_axis] / groups;
  product.row_stride = output.strides[row_axis];
  product.program = epilogue(builder, kProductBatch);
  product.is_dense = true;
  launch_product(builder, product);
}

void add_pool(Builder& builder) {
  const Op op = builder.call().op;
  const Window window = window_of(builder);
  const Array x = builder.input(builder.call().inputs.size() - 1);
  const Array output = builder.output();
  const Address no_values = null_address(x.dtype());
  if (op == Op::MaxPool)
    return launch_maxima(builder, window, x, output.shape, output.address, null_address(DType::Int64));
  if (op == Op::MaxPoolIndex) return launch_maxima(builder, window, x, output.shape, no_values, output.address);

  const Array gradient = builder.input(0);
  const Address indices = builder.temporary(DType::Int64, gradient.shape).address;
  launch_maxima(builder, window, x, gradient.shape, no_values, indices);
  Fields fields = pool_fields(window, x.shape, gradient.shape, gradient);
  fields.index("size", x.size()).pointer("gradient", gradient.address).pointer("indices", indices);
  builder.launch({"pool", "collect_gradients"}, fields.pointer("output", output.address), x.size());
}

}  // namespace samebits::cuda
