// Reducing a row in the contract's order, for kernels that compute its elements on the way.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "samebits/backend/cpu/simd/simd.h"
#include "samebits/graph/op.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// A vector's worth of a row from `index` on, or the `count` elements that are left at its end.
template <class T>
struct WholeVector {
  std::int64_t index;

  SAMEBITS_INLINE Vec<T> read(const T* row) const { return load(row + index); }
  SAMEBITS_INLINE void write(Vec<T> v, T* row) const { store(v, row + index); }
};
template <class T>
struct PartialVector {
  std::int64_t index;
  std::size_t count;

  SAMEBITS_INLINE Vec<T> read(const T* row) const { return load_partial(row + index, count); }
  SAMEBITS_INLINE void write(Vec<T> v, T* row) const { store_partial(v, row + index, count); }
};

// Calls `visit` with each WholeVector of a row, and then with the PartialVector if there is one.
template <class T, class Visit>
SAMEBITS_INLINE void for_each_vector(std::int64_t length, const Visit& visit) {
  constexpr std::int64_t kStep = kLanes<T>;
  std::int64_t i = 0;
  for (; i + kStep <= length; i += kStep) visit(WholeVector<T>{i});
  if (kStep > 1 && i < length) visit(PartialVector<T>{i, static_cast<std::size_t>(length - i)});
}

template <graph::Op kOp, class T>
inline constexpr T kFoldIdentity = kOp == graph::Op::Sum    ? T{0}
                                   : kOp == graph::Op::Prod ? T{1}
                                   : kOp == graph::Op::Max  ? -std::numeric_limits<T>::infinity()
                                                            : std::numeric_limits<T>::infinity();

template <graph::Op kOp, class V>
SAMEBITS_INLINE V fold_pair(V a, V b) {
  if constexpr (kOp == graph::Op::Sum) return a + b;
  if constexpr (kOp == graph::Op::Prod) return a * b;
  if constexpr (kOp == graph::Op::Max) return maximum(a, b);
  if constexpr (kOp == graph::Op::Min) return minimum(a, b);
}

// Folds the upper half of the first kCount lanes onto the lower half, until one lane is left.
template <graph::Op kOp, class T, std::size_t kCount = kLanes<T>>
SAMEBITS_INLINE T fold_lanes(Vec<T> v) {
#if SAMEBITS_HIGHWAY
  if constexpr (kCount == 1) {
    return hn::GetLane(v.raw);
  } else {
    const Tag<T> tag;
    constexpr std::size_t kHalfBytes = kCount / 2 * sizeof(T);
    Vec<T> upper;
    if constexpr (kHalfBytes < 16) {
      upper = hn::BitCast(tag, hn::ShiftRightBytes<kHalfBytes>(Tag<math::BitsOf<T>>(), to_bits(v).raw));
    } else if constexpr (kCount == kLanes<T>) {
      upper = hn::ConcatUpperUpper(tag, v.raw, v.raw);
    } else {
      upper = hn::SwapAdjacentBlocks(v.raw);
    }
    return fold_lanes<kOp, T, kCount / 2>(fold_pair<kOp>(v, upper));
  }
#else
  return v;
#endif
}

// For lanes without a NaN. Of two zeros it takes either.
template <class T>
SAMEBITS_INLINE T greatest_lane(Vec<T> values) {
#if SAMEBITS_HIGHWAY
  return hn::GetLane(hn::MaxOfLanes(Tag<T>(), values.raw));
#else
  return values;
#endif
}

// Reduces `term(vector)` over the vectors of the elements [begin, end), which are at most one block.
template <graph::Op kOp, class T, class Term>
SAMEBITS_INLINE T fold_block(std::int64_t begin, std::int64_t end, const Term& term) {
  constexpr std::int64_t kStep = kLanes<T>;
  constexpr std::int64_t kVectors = graph::kSumLanes / kStep;
  const Vec<T> identity = splat(kFoldIdentity<kOp, T>);
  Vec<T> totals[kVectors];
  for (std::int64_t j = 0; j < kVectors; ++j) totals[j] = identity;
  for (; begin + graph::kSumLanes <= end; begin += graph::kSumLanes) {
#pragma GCC unroll 8
    for (std::int64_t j = 0; j < kVectors; ++j) {
      totals[j] = fold_pair<kOp>(totals[j], term(WholeVector<T>{begin + j * kStep}));
    }
  }
#pragma GCC unroll 4
  for (std::int64_t j = 0; j < kVectors; ++j, begin += kStep) {
    if (begin >= end) break;
    const auto count = static_cast<std::size_t>(std::min(end - begin, kStep));
    const Vec<T> last = term(PartialVector<T>{begin, count});
    totals[j] = fold_pair<kOp>(totals[j], select(first_lanes<T>(count), last, identity));
  }
#pragma GCC unroll 5
  for (std::int64_t half = kVectors / 2; half > 0; half /= 2) {
    for (std::int64_t j = 0; j < half; ++j) totals[j] = fold_pair<kOp>(totals[j], totals[j + half]);
  }
  return fold_lanes<kOp, T>(totals[0]);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
