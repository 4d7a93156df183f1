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

// The side of a tile of attention's scores.
inline constexpr int kScoreTile = 64;
// The columns of the values that one block sums when attention has few queries.
inline constexpr int kValueStrip = 16;
// The elements that one thread takes in a program with draws, which is the words of a Philox block.
inline constexpr int kDrawBatch = 4;

}  // namespace samebits::cuda
