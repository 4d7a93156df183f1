#pragma once

#include <cstdint>

namespace samebits {

// Counts for the whole process, since the start or the last reset_metrics().
struct Metrics {
  std::uint64_t compiles = 0;    // plans built; reference mode builds none
  std::uint64_t cache_hits = 0;  // plans reused
  std::uint64_t kernels = 0;     // steps run; a fused step counts once
  double compile_seconds = 0;
  double execute_seconds = 0;
  std::uint64_t peak_bytes = 0;  // the most that tensors and running plans held at once

  // The present state, which a reset leaves alone.
  std::uint64_t live_bytes = 0;
  std::uint64_t cache_entries = 0;
  std::uint64_t cache_bytes = 0;
};

Metrics metrics();
void reset_metrics();
void clear_plan_cache();

}  // namespace samebits
