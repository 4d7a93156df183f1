// The gradients of sparse products and segments, Kaiser's window, and torchvision's ops.

#include <array>

#include "samebits/aten/gradients.h"
#include "samebits/aten/overloads.h"
#include "samebits/core/check.h"
#include "samebits/ops/indexing/segments.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/sparse/products.h"
#include "samebits/ops/vision/detection.h"

namespace samebits::aten {
namespace {

using Int = std::int64_t;

Tensors sparse_product_backward(T g, T indices, T values, T dense, std::string_view reduce, const Shape& needed) {
  SAMEBITS_CHECK(g.dim() == 2 && needed.size() == 2, "sparse_mm: got a gradient of shape {}", to_string(g.shape()));
  const auto forward = [&](const Tensors& in) {
    return internal::sparse_product(indices, in[0], g.size(0), in[1], reduce);
  };
  return gradients(forward, g, {values, dense}, needed);
}

Tensor segments_backward(T g, Ignored /*output*/, T data, std::string_view reduce, Optional lengths, Optional offsets,
                         Int axis, std::optional<Scalar> initial) {
  const auto forward = [&](const Tensors& in) {
    return internal::reduce_segments(in[0], reduce, lengths, offsets, axis, initial);
  };
  return gradients(forward, g, {data}, {1})[0];
}

Tensor kaiser_window_in(Int length, bool periodic, double beta, OptionalDType dtype) {
  using table::box;
  const std::array arguments{box(length), box(periodic), box(beta), box(dtype.value_or(caller().default_dtype())),
                             table::Value()};
  return std::get<Tensor>(table::function_of("kaiser_window", 0)(arguments));
}

Tensor roi_align_forward(T images, T rois, double scale, Int height, Int width, Int samples, bool aligned) {
  return internal::align_regions(images, rois, {scale, height, width, samples, aligned});
}

Tensor roi_align_backward(T g, T rois, double scale, Int height, Int width, Int batch, Int channels, Int image_height,
                          Int image_width, Int samples, bool aligned) {
  const auto forward = [&](const Tensors& in) {
    return roi_align_forward(in[0], rois, scale, height, width, samples, aligned);
  };
  return gradients(forward, g, {zeros({batch, channels, image_height, image_width}, g.dtype())}, {1})[0];
}

Tensor deform_forward(T images, T weight, T offset, T mask, T bias, Int stride_h, Int stride_w, Int pad_h, Int pad_w,
                      Int dilation_h, Int dilation_w, Ignored /*groups*/, Ignored /*offset_groups*/, bool has_mask) {
  return internal::deformed_convolution(images, offset, weight, bias, has_mask ? mask : Tensor(),
                                        {{stride_h, stride_w}, {pad_h, pad_w}, {dilation_h, dilation_w}});
}

Tensors deform_backward(T g, T images, T weight, T offset, T mask, T bias, Int stride_h, Int stride_w, Int pad_h,
                        Int pad_w, Int dilation_h, Int dilation_w, Ignored /*groups*/, Ignored /*offset_groups*/,
                        bool has_mask) {
  const auto forward = [&](const Tensors& in) {
    return deform_forward(in[0], in[1], in[2], in[3], in[4], stride_h, stride_w, pad_h, pad_w, dilation_h, dilation_w,
                          {}, {}, has_mask);
  };
  return gradients(forward, g, {images, weight, offset, mask, bias}, {1, 1, 1, 1, 1});
}

}  // namespace

void add_irregular_adapters(Overloads& all) {
  all.add("samebits::sparse_mm_backward", kPlain, sparse_product_backward);
  all.add("_segment_reduce_backward", kPlain, segments_backward);
  all.add("kaiser_window.beta", kStored, kaiser_window_in);
  all.add("torchvision::roi_align", kPlain, roi_align_forward);
  all.add("torchvision::_roi_align_backward", kPlain, roi_align_backward);
  all.add("torchvision::deform_conv2d", kPlain, deform_forward);
  all.add("torchvision::_deform_conv2d_backward", kPlain, deform_backward);
}

}  // namespace samebits::aten
