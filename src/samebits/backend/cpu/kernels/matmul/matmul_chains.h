// What the inner loops of products are built from.
#pragma once

#include <algorithm>
#include <cstdint>

#include "samebits/backend/cpu/kernels/matmul/matmul_tile.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Asks for the element `ahead` after `place`, which need not exist, to be brought to the second-level cache.
template <class T>
SAMEBITS_INLINE void prefetch(const T* place, std::int64_t ahead, Reuse reuse = Reuse::Likely) {
  const auto* line =
      reinterpret_cast<const void*>(reinterpret_cast<std::intptr_t>(place) + ahead * std::int64_t{sizeof(T)});
  if (reuse == Reuse::None) {
    __builtin_prefetch(line, 0, 0);
  } else {
    __builtin_prefetch(line, 0, 2);
  }
}

// A step of a chain.
struct FmaStep {
  template <class V>
  static SAMEBITS_INLINE V take(V a, V b, V sum) {
    return fma(a, b, sum);
  }
};

// The chains of kRows x kVectors whole vectors of a result, in registers.
template <class T, int kRows, int kVectors, class Step = FmaStep>
struct Chains {
  SAMEBITS_INLINE Chains(Join join, const Rows<T>& result) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) sums[i] = zero<T>();
    if (join == Join::Resume) each(result, [](Vec<T>& sum, T* place) { sum = load(place); });
  }

  SAMEBITS_INLINE void step(const T* a, std::int64_t a_stride, const Vec<T>* b) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Vec<T> factor = splat(a[r * a_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[r * kVectors + v] = Step::take(factor, b[v], sums[r * kVectors + v]);
    }
  }

  // Takes the step for a's first column and b's first row, and moves both on.
  SAMEBITS_INLINE void advance(Matrix<T>& a, Panels<T>& b) {
    Vec<T> row[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) row[v] = load(b.data + v * kVectorWidth<T>);
    step(a.data, a.row_stride, row);
    a.data += a.column_stride;
    b.data += b.row_stride;
  }

  SAMEBITS_INLINE void finish(Join join, const Rows<T>& result) {
    if (join == Join::Add) {
      each(result, [](Vec<T>& sum, T* place) { store(load(place) + sum, place); });
    } else {
      each(result, [](Vec<T>& sum, T* place) { store(zero<T>() + sum, place); });
    }
  }

  template <class Visit>
  SAMEBITS_INLINE void each(Rows<T> result, const Visit& visit) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r, result.data += result.stride) {
      // Hides the pointer's origin, or the compiler works out every address beforehand and spills them all.
      asm volatile("" : "+r"(result.data));
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) visit(sums[r * kVectors + v], result.data + v * kVectorWidth<T>);
    }
  }

  Vec<T> sums[kRows * kVectors];
};

// Calls `run(rows)` on a tile of the result, or on a copy if the tile ends within a vector.
template <class T, class Run>
SAMEBITS_INLINE void in_whole_vectors(std::int64_t rows, std::int64_t columns, Join join, Rows<T> result,
                                      const Run& run) {
  if (columns % kVectorWidth<T> == 0) return run(result);
  alignas(64) T memory[std::max(kTileRows, kMostTransposingRows) * kPanelWidth<T>];
  const Rows<T> copy{memory, kPanelWidth<T>};
  if (join != Join::Fresh) pack_matrix(result.matrix(), rows, columns, copy);
  run(copy);
  copy_matrix(copy.matrix(), rows, columns, result);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
