#pragma once

// The part of the softmax and normalisation kernels that is the same on every instruction set.

#include <cstddef>
#include <cstdint>

#include "samebits/backend/cpu/kernel.h"

namespace samebits::cpu {

inline constexpr std::size_t kUpcomingArrays = 5;

// Consecutive rows of a result and of its operands.
struct RowBatch {
  const void* operands[2];
  void* out;
  std::int64_t rows;
  std::int64_t length;
  // For Normalize and its gradient. Where those give statistics, the gradient has each row's 1 / deviation instead of
  // an epsilon, `scale_stride` elements apart.
  const void* epsilon;
  std::int64_t scale_stride;
  bool centered;
  bool gives_statistics;
  // Memory of the batch's size that will be wanted soon, the most urgent first. It is only to be prefetched.
  const void* upcoming[kUpcomingArrays];
};
using RowFunction = void (*)(const RowBatch& batch);

std::size_t row_workspace_bytes(const KernelCall& call, int threads);
void run_rows(const KernelCall& call, const Launch& launch, RowFunction function);

// The contract's sum of `length` elements, given `block_sum(begin, end)` for each of its blocks.
template <class T>
T sum_of_blocks(std::int64_t length, FunctionRef<T(std::int64_t begin, std::int64_t end)> block_sum);

}  // namespace samebits::cpu
