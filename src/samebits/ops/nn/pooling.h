#pragma once

// Pooling. Inputs may lack their batch dimension.

#include <cstdint>
#include <optional>

#include "samebits/ops/reduction/reduction.h"

namespace samebits {

// Each list has one entry for all spatial dimensions, or one for each. An empty stride is the kernel size.
struct MaxPoolOptions {
  Shape stride = {};
  Shape padding = {0};
  Shape dilation = {1};
  bool ceil_mode = false;
};
struct AvgPoolOptions {
  Shape stride = {};
  Shape padding = {0};
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<std::int64_t> divisor_override = {};
};

Tensor max_pool1d(const Tensor& input, const Shape& kernel_size, const MaxPoolOptions& options = {});
Tensor max_pool2d(const Tensor& input, const Shape& kernel_size, const MaxPoolOptions& options = {});
ValuesAndIndices max_pool1d_with_indices(const Tensor& input, const Shape& kernel_size,
                                         const MaxPoolOptions& options = {});
ValuesAndIndices max_pool2d_with_indices(const Tensor& input, const Shape& kernel_size,
                                         const MaxPoolOptions& options = {});
Tensor avg_pool1d(const Tensor& input, const Shape& kernel_size, const AvgPoolOptions& options = {});
Tensor avg_pool2d(const Tensor& input, const Shape& kernel_size, const AvgPoolOptions& options = {});
Tensor adaptive_avg_pool1d(const Tensor& input, const Shape& output_size);
Tensor adaptive_avg_pool2d(const Tensor& input, const Shape& output_size);
Tensor adaptive_avg_pool3d(const Tensor& input, const Shape& output_size);

}  // namespace samebits
