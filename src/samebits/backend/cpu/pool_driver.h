#pragma once

// MaxPool and MaxPoolGrad for any window and any strides, with a way in for the vectorised common case.

#include <cstdint>

#include "samebits/backend/cpu/kernel.h"

namespace samebits::cpu {

// Consecutive contiguous planes. The sizes are those of `x`.
struct PoolBatch {
  const void* x;
  const void* gradient;  // null for MaxPool
  void* out;
  std::int64_t planes;
  std::int64_t height;
  std::int64_t width;
};
// Serves a 2 x 2 window of stride 2 that stays inside the planes.
using HalvingFunction = void (*)(const PoolBatch& planes);

std::size_t pool_workspace_bytes(const KernelCall& call, int threads);
void run_pool(const KernelCall& call, const Launch& launch, HalvingFunction halve);

}  // namespace samebits::cpu
