// Convolution, and the gradients of the pools and resamplings whose overloads take other arguments than the forward
// ones.

#include "samebits/aten/gradients.h"
#include "samebits/aten/layouts.h"
#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/nn/convolution.h"
#include "samebits/ops/nn/pooling.h"
#include "samebits/ops/nn/resampling.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"

namespace samebits::aten {
namespace {

using internal::ResizeFilter;
using Scale = std::optional<double>;

struct Convolution {
  ConvTransposeOptions options;
  bool transposed;

  Tensor operator()(T x, T weight, T bias) const {
    SAMEBITS_CHECK(weight.dim() >= 3 && weight.dim() <= 5 && x.dim() == weight.dim(),
                   "convolution: expected an input and a weight of one rank from 3 to 5, got {} and {}",
                   to_string(x.shape()), to_string(weight.shape()));
    if (!x.is_floating_point()) throw NotCovered("for " + ScalarType::of(x.dtype()).name());
    const auto rank = static_cast<std::size_t>(x.dim() - 3);
    if (transposed)
      return std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[rank](x, weight, bias, options);
    return std::array{conv1d, conv2d, conv3d}[rank](
        x, weight, bias, {options.stride, options.padding, options.dilation, options.groups});
  }
};

Tensor convolution_forward(T x, T weight, Optional bias, const Shape& stride, const Shape& padding,
                           const Shape& dilation, bool transposed, const Shape& output_padding, std::int64_t groups) {
  const Convolution convolve{{stride, padding, output_padding, groups, dilation}, transposed};
  return like_images(convolve(x, weight, bias.defined() ? to(bias, x.dtype()) : Tensor()), {x, weight});
}

Tensors convolution_backward(T g, T x, T weight, Ignored /*bias_sizes*/, const Shape& stride, const Shape& padding,
                             const Shape& dilation, bool transposed, const Shape& output_padding, std::int64_t groups,
                             const Shape& needed) {
  const Convolution convolve{{stride, padding, output_padding, groups, dilation}, transposed};
  const Tensors found =
      gradients([&](const Tensors& in) { return convolve(in[0], in[1], {}); }, g, {x, weight}, needed);
  return {like_images(found[0], {x, weight}), like_images(found[1], {x, weight}),
          needed[2] != 0 ? internal::channel_sums(g) : Tensor()};
}

template <std::int64_t kRank>
Tensor adaptive_average_backward(T g, T x) {
  SAMEBITS_CHECK(g.dim() == x.dim() && g.dim() > kRank, "pooling: a gradient of shape {} does not suit an input of {}",
                 to_string(g.shape()), to_string(x.shape()));
  if (g.numel() == 0) return zeros(x.shape(), g.dtype());
  const Shape size(g.shape().end() - kRank, g.shape().end());
  const auto forward = [&](const Tensors& in) {
    return (kRank == 2 ? adaptive_avg_pool2d : adaptive_avg_pool3d)(in[0], size);
  };
  return gradients(forward, g, {x}, {1})[0];
}

template <ResizeFilter kFilter>
Tensor resize_backward(T g, const Shape& size, const Shape& input_shape, bool align_corners, Scale first, Scale second,
                       Scale third) {
  const auto forward = [&](const Tensors& in) {
    return internal::resize(kFilter, in[0], size, align_corners, {first, second, third});
  };
  return gradients(forward, g, {zeros(input_shape, g.dtype())}, {1})[0];
}

template <ResizeFilter kFilter>
Tensor pick_backward(T g, const Shape& size, const Shape& input_shape, Scale first, Scale second, Scale third) {
  return resize_backward<kFilter>(g, size, input_shape, false, first, second, third);
}

Tensor sampled(T x, T grid, std::int64_t mode, std::int64_t padding, bool align_corners) {
  SAMEBITS_CHECK(mode >= 0 && mode <= 2 && padding >= 0 && padding <= 2,
                 "grid_sample: expected a mode and a padding mode from 0 to 2, got {} and {}", mode, padding);
  return internal::sample_grid(x, grid, static_cast<internal::SampleMode>(mode),
                               static_cast<internal::SamplePadding>(padding), align_corners);
}

Tensors sampled_backward(T g, T x, T grid, std::int64_t mode, std::int64_t padding, bool align_corners,
                         const Shape& needed) {
  return gradients([&](const Tensors& in) { return sampled(in[0], in[1], mode, padding, align_corners); }, g, {x, grid},
                   {needed[0], 1});
}

}  // namespace

void add_window_adapters(Overloads& all) {
  all.add("convolution _convolution", kArranged, convolution_forward);
  all.add("convolution_backward", kArranged, convolution_backward);
  all.add("_adaptive_avg_pool2d_backward", table::like_saved_images(4), adaptive_average_backward<2>);
  all.add("_adaptive_avg_pool3d_backward", kPlain, adaptive_average_backward<3>);

  constexpr table::AtenTraits kLikeGradient = table::like_images();
  all.add("upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward", kLikeGradient,
          pick_backward<ResizeFilter::Nearest>);
  all.add("_upsample_nearest_exact1d_backward _upsample_nearest_exact2d_backward _upsample_nearest_exact3d_backward",
          kLikeGradient, pick_backward<ResizeFilter::NearestExact>);
  all.add("upsample_linear1d_backward upsample_bilinear2d_backward upsample_trilinear3d_backward", kLikeGradient,
          resize_backward<ResizeFilter::Linear>);
  all.add("upsample_bicubic2d_backward", kPlain, resize_backward<ResizeFilter::Cubic>);
  all.add("_upsample_bilinear2d_aa_backward", kPlain, resize_backward<ResizeFilter::LinearAntialiased>);
  all.add("_upsample_bicubic2d_aa_backward", kPlain, resize_backward<ResizeFilter::CubicAntialiased>);
  all.add("_upsample_lanczos2d_aa_backward", kPlain, resize_backward<ResizeFilter::Lanczos>);
  all.add("grid_sampler_2d grid_sampler_3d _grid_sampler_2d_cpu_fallback", kPlain, sampled);
  all.add("grid_sampler_2d_backward grid_sampler_3d_backward", kPlain, sampled_backward);
}

}  // namespace samebits::aten
