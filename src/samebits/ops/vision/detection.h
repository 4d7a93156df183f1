#pragma once

// torchvision's ops for detection, with its arguments.

#include <cstdint>

#include "samebits/tensor/tensor.h"

namespace samebits::internal {

struct RoiOptions {
  double scale;
  std::int64_t height;  // of each result, in bins
  std::int64_t width;
  std::int64_t samples;  // along each side of a bin. Below 1 it is as many as the bin has pixels
  bool aligned;
};

// Each row of `rois` is an image's number, and then x1, y1, x2 and y2.
Tensor align_regions(const Tensor& images, const Tensor& rois, const RoiOptions& options);

struct DeformOptions {
  Shape stride;
  Shape padding;
  Shape dilation;
};

// `bias` and `mask` may be undefined. The numbers of groups follow from the shapes.
Tensor deformed_convolution(const Tensor& images, const Tensor& offset, const Tensor& weight, const Tensor& bias,
                            const Tensor& mask, const DeformOptions& options);

}  // namespace samebits::internal
