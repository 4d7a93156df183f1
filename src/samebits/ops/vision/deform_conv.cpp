// Deformable convolution, as two products: a sparse one that samples the images, and a dense one with the weight.

#include <vector>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/sparse/products.h"
#include "samebits/ops/table/table.h"
#include "samebits/ops/vision/detection.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

// Along one axis, the two pixels around each point, in a last dimension.
struct Neighbours {
  Tensor pixel;
  Tensor weight;
  Tensor is_inside;

  Neighbours(const Tensor& place, std::int64_t size) {
    const Tensor before = floor(place.detach());
    const Tensor both = stack({before, before + 1}, -1);
    pixel = clamp(to(both, DType::Int64), 0, size);
    is_inside = (both >= 0) & (both < size);
    weight = where(is_inside, stack({1 - (place - before), place - before}, -1), 0);
  }
};

// The images at each tap of each window, as [N, OH, OW, offset groups, KH, KW, channels of a group].
Tensor deformed_windows(const Tensor& images, const Tensor& offset, const Tensor& mask, const Shape& kernel,
                        const internal::DeformOptions& options) {
  const std::int64_t groups = offset.size(1) / (2 * numel(kernel));
  const std::int64_t batch = images.size(0);
  const std::int64_t height = images.size(2);
  const std::int64_t width = images.size(3);
  const Shape points{batch, offset.size(2), offset.size(3), groups, kernel[0], kernel[1]};
  const auto along = [](std::int64_t count, std::size_t following) {
    Shape shape{count};
    shape.resize(following + 1, 1);
    return view(arange(count), shape);
  };
  const Tensor shifts = unflatten(permute(offset, {0, 2, 3, 1}), 3, {groups, kernel[0], kernel[1], 2});
  const auto neighbours = [&](std::size_t axis, std::int64_t size) {
    const Tensor tap = along(points[1 + axis], 4 - axis) * options.stride[axis] - options.padding[axis] +
                       along(kernel[axis], 1 - axis) * options.dilation[axis];
    return Neighbours(select(shifts, -1, static_cast<std::int64_t>(axis)) + tap, size);
  };
  const Neighbours down = neighbours(0, height);
  const Neighbours across = neighbours(1, width);
  Tensor weights = unsqueeze(down.weight, -1) * unsqueeze(across.weight, -2);
  if (mask.defined()) weights = weights * unsqueeze(unsqueeze(reshape(permute(mask, {0, 2, 3, 1}), points), -1), -1);

  // A corner outside the image reads an added row of zeros.
  const std::int64_t channels = images.size(1) / groups;
  const Tensor pixels = flatten(permute(unflatten(images, 1, {groups, channels}), {0, 1, 3, 4, 2}), 0, 3);
  const Tensor plane = along(batch, 7) * groups + along(groups, 4);
  const Tensor columns =
      where(unsqueeze(down.is_inside, -1) & unsqueeze(across.is_inside, -2),
            (plane * height + unsqueeze(down.pixel, -1)) * width + unsqueeze(across.pixel, -2), pixels.size(0));
  const Tensor rows = bitwise_right_shift(arange(columns.numel()), 2);
  const Tensor samples = internal::sparse_product(stack({rows, flatten(columns)}), flatten(weights), numel(points),
                                                  pad(pixels, {0, 0, 0, 1}));
  return unflatten(samples, 0, points);
}

void check_deformation(const Tensor& images, const Tensor& offset, const Tensor& weight, const Tensor& bias,
                       const Tensor& mask, const internal::DeformOptions& options) {
  internal::check_floating("deform_conv2d", images);
  for (const Tensor& other : {offset, weight, bias, mask}) {
    internal::check_same_dtype("deform_conv2d", "operands", other, images);
  }
  SAMEBITS_CHECK(images.dim() == 4 && offset.dim() == 4 && weight.dim() == 4 && weight.numel() > 0 &&
                     images.size(1) > 0 && images.size(1) % weight.size(1) == 0 &&
                     weight.size(0) % (images.size(1) / weight.size(1)) == 0,
                 "deform_conv2d: a weight of shape {} and offsets of {} do not suit images of {}",
                 to_string(weight.shape()), to_string(offset.shape()), to_string(images.shape()));
  const std::int64_t taps = weight.size(2) * weight.size(3);
  const std::int64_t groups = std::max<std::int64_t>(offset.size(1) / (2 * taps), 1);
  Shape expected{images.size(0), groups * 2 * taps};
  for (std::int64_t axis = 0; axis < 2; ++axis) {
    constexpr std::int64_t kLimit = std::int64_t{1} << 31;
    const std::int64_t stride = options.stride[axis];
    const std::int64_t padding = options.padding[axis];
    const std::int64_t dilation = options.dilation[axis];
    SAMEBITS_CHECK(stride > 0 && padding >= 0 && dilation > 0 && std::max({stride, padding, dilation}) < kLimit,
                   "deform_conv2d: got a stride of {}, padding of {} and dilation of {}", stride, padding, dilation);
    const std::int64_t room = images.size(2 + axis) + 2 * padding - dilation * (weight.size(2 + axis) - 1) - 1;
    SAMEBITS_CHECK(room >= 0, "deform_conv2d: the kernel is larger than the padded images");
    expected.push_back(room / stride + 1);
  }
  SAMEBITS_CHECK(offset.shape() == expected && images.size(1) % groups == 0,
                 "deform_conv2d: expected offsets of shape {}, in groups that divide the {} channels, got {}",
                 to_string(expected), images.size(1), to_string(offset.shape()));
  expected[1] /= 2;
  SAMEBITS_CHECK(!mask.defined() || mask.shape() == expected, "deform_conv2d: expected a mask of shape {}, got {}",
                 to_string(expected), to_string(mask.shape()));
  SAMEBITS_CHECK(!bias.defined() || bias.shape() == Shape{weight.size(0)},
                 "deform_conv2d: expected a bias of shape [{}], got {}", weight.size(0), to_string(bias.shape()));
}

}  // namespace

Tensor internal::deformed_convolution(const Tensor& images, const Tensor& offset, const Tensor& weight,
                                      const Tensor& bias, const Tensor& mask, const DeformOptions& options) {
  check_deformation(images, offset, weight, bias, mask, options);
  const DeviceGuard placed(images.device());
  const std::int64_t groups = images.size(1) / weight.size(1);
  const std::int64_t depth = weight.numel() / weight.size(0);
  const Tensor windows =
      deformed_windows(widened(images), widened(offset), widened(mask), {weight.size(2), weight.size(3)}, options);
  const Tensor columns = reshape(permute(windows, {0, 1, 2, 3, 6, 4, 5}),
                                 {images.size(0), offset.size(2) * offset.size(3), groups, depth});
  const Tensor products =
      matmul(reshape(widened(weight), {groups, weight.size(0) / groups, depth}), permute(columns, {0, 2, 3, 1}));
  const Tensor result = reshape(products, {images.size(0), weight.size(0), offset.size(2), offset.size(3)});
  return to(bias.defined() ? result + view(widened(bias), {weight.size(0), 1, 1}) : result, images.dtype());
}

}  // namespace samebits

namespace samebits::table {
namespace {

Shape for_both_axes(const Shape& given) {
  SAMEBITS_CHECK(given.size() == 1 || given.size() == 2, "deform_conv2d: expected 1 or 2 numbers, got {}",
                 to_string(given));
  return {given[0], given.back()};
}

}  // namespace

void declare_deform_conv(Table& ops) {
  ops.add(kFunction, "deform_conv2d(input, offset, weight, bias=None, stride=1, padding=0, dilation=1, mask=None)",
          [](T input, T offset, T weight, const OptionalTensor& bias, const Shape& stride, const Shape& padding,
             const Shape& dilation, const OptionalTensor& mask) {
            return internal::deformed_convolution(
                input, offset, weight, bias, mask,
                {for_both_axes(stride), for_both_axes(padding), for_both_axes(dilation)});
          })
      .doc("torchvision's convolution whose taps are moved by `offset`, and scaled by `mask`.",
           "`sparse_mm` of each tap's four bilinear weights times the mask, then `matmul` with the weight");
}

}  // namespace samebits::table
