// Convolutions of volumes and transposed ones, which are made of the two-dimensional kernels; and fold.

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/nn/convolution.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

// Checked options, with an entry for each spatial dimension.
struct ConvGeometry {
  Shape kernel, stride, padding, dilation;
  std::int64_t groups;

  static ConvGeometry of(std::string_view op, std::int64_t rank, const Tensor& input, const Tensor& weight,
                         const Tensor& bias, const ConvOptions& options) {
    internal::check_floating(op, input);
    internal::check_same_dtype(op, "a weight", weight, input);
    internal::check_same_dtype(op, "a bias", bias, input);
    SAMEBITS_CHECK(
        weight.dim() == rank + 2 && weight.numel() > 0 && (input.dim() == rank + 1 || input.dim() == rank + 2),
        "{}: expected a weight of {} dimensions, none of size 0, and an input of as many or one less, got {} and {}",
        op, rank + 2, to_string(weight.shape()), to_string(input.shape()));
    SAMEBITS_CHECK(options.groups > 0 && weight.size(0) % options.groups == 0,
                   "{}: expected groups that divide the weight's first size {}, got {}", op, weight.size(0),
                   options.groups);
    return {Shape(weight.shape().begin() + 2, weight.shape().end()),
            internal::per_dimension(op, "a stride", options.stride, rank, 1),
            internal::per_dimension(op, "a padding", options.padding, rank, 0),
            internal::per_dimension(op, "a dilation", options.dilation, rank, 1), options.groups};
  }

  std::int64_t extent(std::size_t d) const { return dilation[d] * (kernel[d] - 1) + 1; }
  // How many windows fit along dimension d of a convolution's input.
  std::int64_t windows(std::size_t d, std::int64_t size) const {
    const std::int64_t slack = size + 2 * padding[d] - extent(d);
    return slack < 0 ? 0 : slack / stride[d] + 1;
  }
  ConvGeometry without_depth() const {
    const auto rest = [](const Shape& sizes) { return Shape(sizes.begin() + 1, sizes.end()); };
    return {rest(kernel), rest(stride), rest(padding), rest(dilation), groups};
  }
  void describe() const {
    tracing::arguments("stride={}, padding={}, dilation={}, groups={}", stride, padding, dilation, groups);
  }
};

// Runs `function` on a batch, which the input may lack.
Tensor on_batch(const Tensor& input, std::int64_t rank, FunctionRef<Tensor(const Tensor&)> function) {
  return input.dim() == rank + 2 ? function(input) : squeeze(function(unsqueeze(input, 0)), {0});
}

// The planes of a padded volume that the kernel's plane `k` meets, for `count` windows.
Tensor depth_taps(const Tensor& padded, const ConvGeometry& geometry, std::int64_t k, std::int64_t count) {
  return narrow(slice(padded, 2, k * geometry.dilation[0], {}, geometry.stride[0]), 2, 0, count);
}

Tensor convolve_volumes(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry) {
  const std::int64_t depth = geometry.windows(0, x.size(2));
  SAMEBITS_CHECK(depth > 0, "conv3d: an input of shape {} is too small for a weight of {}", to_string(x.shape()),
                 to_string(weight.shape()));
  const Tensor padded = pad(x, {0, 0, 0, 0, geometry.padding[0], geometry.padding[0]});
  std::vector<Tensor> taps;
  taps.reserve(geometry.kernel[0]);
  for (std::int64_t k = 0; k < geometry.kernel[0]; ++k) taps.push_back(depth_taps(padded, geometry, k, depth));
  const Tensor planes = flatten(flatten(movedim(stack(taps, 2), {3}, {1}), 0, 1), 1, 2);
  const ConvGeometry plane = geometry.without_depth();
  const Tensor result =
      conv2d(planes, flatten(weight, 1, 2), bias, {plane.stride, plane.padding, plane.dilation, plane.groups});
  return transpose(unflatten(result, 0, {x.size(0), depth}), 1, 2);
}

// The input gradient of a convolution over `sizes`, whose result's gradient is `x`.
Tensor spread_over(const Tensor& x, const Tensor& weight, const ConvGeometry& geometry, const Shape& sizes) {
  // Output padding can make room for windows that x lacks.
  Shape missing;
  for (std::size_t d = sizes.size(); d-- > 0;) {
    missing.push_back(0);
    missing.push_back(geometry.windows(d, sizes[d]) - x.shape()[2 + d]);
  }
  const Tensor whole = missing == Shape(missing.size(), 0) ? x : pad(x, missing);
  Shape shape{x.size(0), weight.size(1) * geometry.groups};
  shape.append(sizes.begin(), sizes.end());
  const auto rank = static_cast<std::int64_t>(sizes.size());
  if (rank < 3) {
    const auto pair = [&](const Shape& values, std::int64_t unit) {
      return graph::Window::Pair{rank == 1 ? unit : values[0], values.back()};
    };
    const graph::Window window{pair(geometry.kernel, 1), pair(geometry.stride, 1), pair(geometry.padding, 0),
                               pair(geometry.dilation, 1), geometry.groups};
    return internal::Sliding{window, rank}.apply(graph::Op::ConvInputGrad, {whole, weight}, shape);
  }

  // The steps of convolve_volumes backwards. The kernel's planes are added from the last to the first.
  const std::int64_t depth = whole.size(2);
  const Tensor planes = spread_over(flatten(transpose(whole, 1, 2), 0, 1), flatten(weight, 1, 2),
                                    geometry.without_depth(), {sizes[1], sizes[2]});
  const Tensor by_tap = reshape(planes, {shape[0], depth, shape[1], geometry.kernel[0], sizes[1], sizes[2]});
  const std::vector<Tensor> taps = unbind(movedim(by_tap, {1}, {3}), 2);
  shape[2] += 2 * geometry.padding[0];
  const Tensor blank = zeros(shape, x.dtype());
  Tensor total;
  for (std::int64_t k = geometry.kernel[0]; k-- > 0;) {
    const Tensor place = depth_taps(blank, geometry, k, depth);
    const Tensor part = internal::embed(blank, taps[k], {place.shape(), place.strides(), place.storage_offset()});
    total = total.defined() ? total + part : part;
  }
  return narrow(total, 2, geometry.padding[0], sizes[0]);
}

Tensor convolve_transposed(std::string_view op, std::int64_t rank, const Tensor& input, const Tensor& weight,
                           const Tensor& bias, const ConvTransposeOptions& options) {
  const ConvGeometry geometry = ConvGeometry::of(op, rank, input, weight, bias,
                                                 {options.stride, options.padding, options.dilation, options.groups});
  const std::int64_t channels = weight.size(1) * geometry.groups;
  SAMEBITS_CHECK(input.size(-rank - 1) == weight.size(0), "{}: expected {} input channels, got shape {}", op,
                 weight.size(0), to_string(input.shape()));
  SAMEBITS_CHECK(!bias.defined() || bias.shape() == Shape{channels}, "{}: expected a bias of shape [{}], got {}", op,
                 channels, to_string(bias.shape()));
  Shape sizes = internal::per_dimension(op, "an output padding", options.output_padding, rank, 0);
  for (std::int64_t d = 0; d < rank; ++d) {
    SAMEBITS_CHECK(sizes[d] < std::max(geometry.stride[d], geometry.dilation[d]),
                   "{}: expected an output padding below the stride or the dilation, got {}", op,
                   to_string(options.output_padding));
    const std::int64_t size = input.size(d - rank);
    check_shape(op, Shape{size, geometry.stride[d]});
    sizes[d] += (size - 1) * geometry.stride[d] - 2 * geometry.padding[d] + geometry.extent(d);
    SAMEBITS_CHECK(size > 0 && sizes[d] > 0, "{}: an input of shape {} is too small for the padding {}", op,
                   to_string(input.shape()), to_string(options.padding));
  }
  tracing::arguments("stride={}, padding={}, output_padding={}, groups={}, dilation={}", geometry.stride,
                     geometry.padding, options.output_padding, geometry.groups, geometry.dilation);
  return run_formula(op, {input, weight, bias}, [=](Inputs in) {
    return on_batch(in[0], rank, [&](const Tensor& x) {
      const Tensor result = spread_over(x, in[1], geometry, sizes);
      return contiguous(in[2].defined() ? result + internal::per_channel(in[2], result) : result);
    });
  });
}

}  // namespace

Tensor conv3d(const Tensor& input, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  ConvGeometry geometry = ConvGeometry::of("conv3d", 3, input, weight, bias, options);
  Shape extra(6, 0);  // where keeping the size takes an odd amount, the extra zeros go after the input
  if (options.same_padding) {
    SAMEBITS_CHECK(geometry.stride == Shape(3, 1) && geometry.padding == Shape(3, 0),
                   "conv3d: padding 'same' needs a stride of 1 and no other padding");
    for (std::size_t d = 0; d < 3; ++d) {
      geometry.padding[d] = (geometry.extent(d) - 1) / 2;
      extra[5 - 2 * d] = (geometry.extent(d) - 1) % 2;
    }
  }
  const Tensor padded = extra == Shape(6, 0) ? input : pad(input, extra);
  geometry.describe();
  return run_formula("conv3d", {padded, weight, bias}, [geometry](Inputs in) {
    return contiguous(on_batch(in[0], 3, [&](const Tensor& x) { return convolve_volumes(x, in[1], in[2], geometry); }));
  });
}

Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose1d", 1, input, weight, bias, options);
}
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose2d", 2, input, weight, bias, options);
}
Tensor conv_transpose3d(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose3d", 3, input, weight, bias, options);
}

}  // namespace samebits

namespace samebits::table {
namespace {

template <Tensor (*kConvolve)(T, T, T, const ConvTransposeOptions&)>
Op& declare_transposed(Table& ops, const std::string& name) {
  return ops.add(kFunctional,
                 name + "(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)",
                 [](T input, T weight, const OptionalTensor& bias, const Shape& stride, const Shape& padding,
                    const Shape& output_padding, std::int64_t groups, const Shape& dilation) {
                   return kConvolve(input, weight, bias, {stride, padding, output_padding, groups, dilation});
                 });
}

Tensor folded_columns(T columns, const Shape& output_size, const Shape& kernel_size, const Shape& dilation,
                      const Shape& padding, const Shape& stride) {
  const auto pair = [](std::string_view what, const Shape& values, std::int64_t least) {
    return internal::per_dimension("fold", what, values, 2, least);
  };
  const Shape sizes = pair("an output size", output_size, 0);
  const ConvGeometry geometry{pair("a kernel size", kernel_size, 1), pair("a stride", stride, 1),
                              pair("a padding", padding, 0), pair("a dilation", dilation, 1), 1};
  const Shape counts{geometry.windows(0, sizes[0]), geometry.windows(1, sizes[1])};
  const Shape padded{sizes[0] + 2 * geometry.padding[0], sizes[1] + 2 * geometry.padding[1]};
  check_shape("fold", padded);
  const std::int64_t taps = numel(geometry.kernel);
  SAMEBITS_CHECK((columns.dim() == 2 || columns.dim() == 3) && columns.size(-2) % taps == 0 && numel(counts) > 0 &&
                     columns.size(-1) == numel(counts),
                 "fold: expected {} columns whose length is a multiple of {}, got shape {}", numel(counts), taps,
                 to_string(columns.shape()));
  tracing::arguments("output_size={}, kernel_size={}, dilation={}, padding={}, stride={}", sizes, geometry.kernel,
                     geometry.dilation, geometry.padding, geometry.stride);
  return run_formula("fold", {columns}, [=](Inputs in) {
    const auto along = [&](std::size_t d) {  // [kernel position, window]
      return unsqueeze(arange(geometry.kernel[d]), 1) * geometry.dilation[d] + arange(counts[d]) * geometry.stride[d];
    };
    const Tensor places = reshape(along(0), {geometry.kernel[0], 1, counts[0], 1}) * padded[1] + unsqueeze(along(1), 1);
    const Tensor values = flatten(unflatten(in[0], -2, {in[0].size(-2) / taps, taps}), -2);
    Shape shape = values.shape();
    shape.back() = numel(padded);
    const std::int64_t last = values.dim() - 1;
    const Tensor planes =
        internal::put(zeros(shape, values.dtype()), last, internal::spread_index(places, shape, last), values, true);
    const Tensor rows = narrow(unflatten(planes, -1, padded), -2, geometry.padding[0], sizes[0]);
    return contiguous(narrow(rows, -1, geometry.padding[1], sizes[1]));
  });
}

// For PyTorch's Tensor.unfold.
Tensor sliding_view_backward(T g, const Shape& shape, std::int64_t dim, std::int64_t size, std::int64_t step) {
  if (shape.empty()) return sum(g);
  const std::int64_t axis = wrap_dim("unfold", dim, std::ssize(shape));
  const Tensor places = unsqueeze(arange(g.size(axis)), 1) * step + arange(size);
  SAMEBITS_CHECK(step > 0 && (places.numel() == 0 || (g.size(axis) - 1) * step + size <= shape[axis]),
                 "unfold: a gradient of shape {} does not fit an input of {}", to_string(g.shape()), to_string(shape));
  const Tensor values = flatten(movedim(g, {-1}, {axis + 1}), axis, axis + 1);
  const Tensor index = internal::spread_index(places, shape, axis);
  return internal::put(zeros(shape, g.dtype()), axis, index, expand(values, index.shape()), true);
}

}  // namespace

void declare_more_convolutions(Table& ops) {
  declare_transposed<conv_transpose1d>(ops, "conv_transpose1d").doc("`conv_transpose2d` along one dimension.");
  declare_transposed<conv_transpose2d>(ops, "conv_transpose2d")
      .doc("A transposed convolution of images.", "the input gradient of `conv2d`, plus the bias");
  declare_transposed<conv_transpose3d>(ops, "conv_transpose3d")
      .doc("A transposed convolution of volumes.", "the input gradient of `conv3d`, plus the bias");
  ops.add(kFunctional, "fold(input, output_size, kernel_size, dilation=1, padding=0, stride=1)", folded_columns)
      .doc("Adds columns of patches back into images.", "added to zeros in the order of the kernel's positions")
      .aten("col2im", kPlain)
      .aten("unfold_backward", kPlain, sliding_view_backward);
}

}  // namespace samebits::table
