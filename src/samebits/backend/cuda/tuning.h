#pragma once

#include <cstdint>
#include <optional>

namespace samebits::cuda {

// Choices among kernels that give the same bits. Tests change them to reach every kernel with small sizes.
struct Tuning {
  // A step whose sizes are all below this uses 32-bit indices. The spare bit lets a position run a block past its end.
  std::int64_t narrow_limit = std::int64_t{1} << 30;
  // The most scores that attention holds at once, unless a few queries need more.
  std::int64_t most_scores = std::int64_t{1} << 25;
  // If set, a product's tile size, and whether its chunks run in parallel, wherever there is such a kernel.
  std::optional<int> tile_extent;
  std::optional<bool> split_depth;
};

}  // namespace samebits::cuda
