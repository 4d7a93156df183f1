#pragma once

// Interpolation and grid sampling, with PyTorch's kernels' arguments. Users call them through the op table.

#include <array>
#include <cstdint>
#include <optional>

#include "samebits/tensor/tensor.h"

namespace samebits::internal {

enum class ResizeFilter : std::uint8_t {
  Nearest,
  NearestExact,
  Linear,
  Cubic,
  LinearAntialiased,
  CubicAntialiased,
  Lanczos
};

// For each spatial dimension, the factor that the user gave in place of a size, if it is to decide the positions.
using ResizeScales = std::array<std::optional<double>, 3>;

Tensor resize(ResizeFilter filter, const Tensor& input, const Shape& size, bool align_corners,
              const ResizeScales& scales);

// The weight of Keys's cubic kernel with the parameter `a`.
Tensor cubic_weight(const Tensor& distance, double a);

// In the order of PyTorch's codes.
enum class SampleMode : std::uint8_t { Bilinear, Nearest, Bicubic };
enum class SamplePadding : std::uint8_t { Zeros, Border, Reflection };

Tensor sample_grid(const Tensor& input, const Tensor& grid, SampleMode mode, SamplePadding padding, bool align_corners);

}  // namespace samebits::internal
