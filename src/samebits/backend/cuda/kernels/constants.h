#pragma once

// What the kernels and the code that launches them must agree on.

namespace samebits::cuda {

inline constexpr int kBlockThreadBits = 8;
inline constexpr int kBlockThreads = 1 << kBlockThreadBits;  // of every kernel
inline constexpr int kWarpThreads = 32;
inline constexpr int kBlockWarps = kBlockThreads / kWarpThreads;

// The elements of one vector load.
inline constexpr int kPackElements = 4;
// The elements that one thread copies.
inline constexpr int kCopyBatch = 4;
// A sort ranks runs of 2^kSortRunBits elements directly, and then merges them.
inline constexpr int kSortRunBits = 7;

// The part of a product that causal attention needs, with i as the row plus a shift. Leaving out the rest is optional.
enum class Band : unsigned char {
  Whole,
  ColumnsUpToRow,  // the results with j <= i
  DepthUpToRow,    // the terms with k <= i
  DepthFromRow,    // the terms with k >= i
};

}  // namespace samebits::cuda
