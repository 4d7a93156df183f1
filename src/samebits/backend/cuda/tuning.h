#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace samebits::cuda {

// Choices among kernels that give the same bits. Tests change them to reach every kernel with small sizes.
struct Tuning {
  // A step whose sizes are all below this uses 32-bit indices. The spare bit lets a position run a block past its end.
  std::int64_t narrow_limit = std::int64_t{1} << 30;
  // Work is reordered to share launches only within stretches that allocate at most this much, which bounds the
  // memory that it costs.
  std::size_t window_bytes = std::size_t{256} << 20;
  // If set, a product's tile size, and whether its chunks run in parallel, wherever there is such a kernel.
  std::optional<int> tile_extent = {};
  std::optional<bool> split_depth = {};
  // If set, whether attention shares each query's keys out among blocks.
  std::optional<bool> split_keys = {};
};

}  // namespace samebits::cuda
