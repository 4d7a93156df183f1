#pragma once

// The part of MaxPool, MaxPoolGrad and NormReluPool that is the same on every instruction set.

#include <cstdint>

#include "samebits/backend/cpu/kernel.h"

namespace samebits::cpu {

// Consecutive contiguous planes. The sizes are those of `x`.
struct PoolBatch {
  const void* x;
  const void* gradient;  // null except for MaxPoolGrad
  void* out;
  std::int64_t planes;
  std::int64_t height;
  std::int64_t width;
  const ArrayRef* norm;  // NormReluPool's last three operands
  std::int64_t first_plane;
};

// Up to kMostWindows neighbouring windows of one plane. All of them read the rows that start at the positions `top`,
// `top + row_step`, ... below `bottom`. Their columns may lie outside the plane.
struct WindowRun {
  static constexpr std::int64_t kMostWindows = 16;

  const void* plane;
  std::int64_t width;
  std::int64_t top;
  std::int64_t bottom;
  std::int64_t row_step;
  std::int64_t left;  // the first window's first column
  std::int64_t stride;
  std::int64_t extent;
  std::int64_t dilation;
  std::int64_t windows;
};

struct PoolFunctions {
  // Serves a 2 x 2 window of stride 2 that stays inside the planes.
  void (*halve)(const PoolBatch& planes);
  // Writes the position of each window's first maximum, and anything to the rest of kMostWindows places. Positions and
  // columns must fit in 32 bits.
  void (*find_maxima)(const WindowRun& run, std::int64_t* positions);
};

// With fewer channels than this, the lanes are better filled with windows.
inline constexpr std::int64_t kFewestPooledLanes = 8;
// Whether the call is for pool_lanes.h. The functions below serve the others.
bool wants_channel_lanes(const KernelCall& call);

std::size_t pool_workspace_bytes(const KernelCall& call, int threads);
void run_pool(const KernelCall& call, const Launch& launch, const PoolFunctions& functions);

}  // namespace samebits::cpu
