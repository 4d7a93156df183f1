// Sums in the contract's order of elements that lie in many runs, read where they are.
#pragma once

#include <algorithm>
#include <cstdint>

#include "samebits/backend/cpu/kernels/reduce/fold.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// The lanes of kSums sums over one block. After each run they are rotated, so that the next run starts in the first
// lane. They are never rotated back: the tree that folds them adds the same pairs in any rotation.
template <class T, int kSums>
class RunningSums {
 public:
  SAMEBITS_INLINE RunningSums() {
#pragma GCC unroll 32
    for (Vec<T>& lanes : lanes_) lanes = zero<T>();
  }

  // Calls `terms(vector, out)` on each WholeVector and PartialVector of a run, for one term of each sum.
  template <class Terms>
  SAMEBITS_INLINE void add_run(std::int64_t length, const Terms& terms) {
    std::int64_t i = 0;
    for (; i + graph::kSumLanes <= length; i += graph::kSumLanes) {
#pragma GCC unroll 16
      for (std::int64_t j = 0; j < kVectors; ++j) add(j, WholeVector<T>{i + j * kStep}, terms);
    }
    const std::int64_t rest = length - i;
    if (rest == 0) return;
#pragma GCC unroll 16
    for (std::int64_t j = 0; j < kVectors; ++j, i += kStep) {
      if (i + kStep <= length) {
        add(j, WholeVector<T>{i}, terms);
      } else if (i < length) {
        add(j, PartialVector<T>{i, static_cast<std::size_t>(length - i)}, terms);
      }
    }
    rotate(rest);
  }

  SAMEBITS_INLINE T total(int sum) const {
    return fold_block<graph::Op::Sum, T>(0, graph::kSumLanes,
                                         [&](auto at) { return lanes_[sum * kVectors + at.index / kStep]; });
  }

 private:
  static constexpr std::int64_t kStep = kLanes<T>;
  static constexpr std::int64_t kVectors = graph::kSumLanes / kStep;

  template <class At, class Terms>
  SAMEBITS_INLINE void add(std::int64_t vector, At at, const Terms& terms) {
    Vec<T> values[kSums];
    terms(at, values);
#pragma GCC unroll 2
    for (int sum = 0; sum < kSums; ++sum) {
      if constexpr (std::is_same_v<At, PartialVector<T>>)
        values[sum] = select(first_lanes<T>(at.count), values[sum], zero<T>());
      lanes_[sum * kVectors + vector] += values[sum];
    }
  }

  SAMEBITS_INLINE void rotate(std::int64_t by) {
#pragma GCC unroll 2
    for (int sum = 0; sum < kSums; ++sum) {
      alignas(64) T twice[2 * graph::kSumLanes];
#pragma GCC unroll 32
      for (std::int64_t j = 0; j < 2 * kVectors; ++j) store(lanes_[sum * kVectors + j % kVectors], twice + j * kStep);
#pragma GCC unroll 16
      for (std::int64_t j = 0; j < kVectors; ++j) lanes_[sum * kVectors + j] = load(twice + by + j * kStep);
    }
  }

  Vec<T> lanes_[kSums * kVectors];
};

// The sum whose blocks have these totals, which it overwrites.
template <class T>
T sum_of_block_totals(T* totals, std::int64_t count) {
  for (; count > 1; count = ceil_div(count, graph::kSumBlock)) {
    for (std::int64_t first = 0; first < count; first += graph::kSumBlock) {
      totals[first / graph::kSumBlock] = fold_block<graph::Op::Sum, T>(first, std::min(count, first + graph::kSumBlock),
                                                                       [totals](auto at) { return at.read(totals); });
    }
  }
  return totals[0];
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
