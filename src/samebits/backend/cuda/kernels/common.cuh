// The vocabulary of the kernels.
//
// A kernel is a function template over the struct of its parameters, which the host generates (see fields.h). The
// source first defines SAMEBITS_INDEX, a signed type that holds every size and offset of the launch.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "samebits/backend/cuda/kernels/constants.h"
#include "samebits/core/convert.h"
#include "samebits/graph/elementwise.h"

namespace samebits::cuda::device {

using graph::apply;
using graph::Op;
using math::greater;
using math::lesser;
using Index = SAMEBITS_INDEX;

__forceinline__ int thread() { return static_cast<int>(threadIdx.x); }
__forceinline__ int lane() { return static_cast<int>(threadIdx.x % kWarpThreads); }
__forceinline__ int warp() { return static_cast<int>(threadIdx.x / kWarpThreads); }
inline constexpr unsigned kWholeWarp = 0xffffffffU;

// A launch may have several parts, each with fields of its own. These count from the start of the part `p`.
template <class P>
__forceinline__ Index block(const P& p) {
  return static_cast<Index>(blockIdx.x) - p.first_block;
}
template <class P>
__forceinline__ Index grid_thread(const P& p) {
  return block(p) * kBlockThreads + thread();
}
template <class P>
__forceinline__ Index grid_warp(const P& p) {
  return block(p) * kBlockWarps + warp();
}

// The part that this block belongs to.
template <class P>
__forceinline__ const P& own_part(const P* parts, int count) {
  int first = 0;
  while (count > 1) {
    const int half = count / 2;
    if (block(parts[first + half]) >= 0) first += half;
    count -= half;
  }
  return parts[first];
}

// Divides numbers that are not negative: with 32 bits, by a product and a shift.
struct Divisor {
  alignas(8) Index value;
  alignas(8) std::uint32_t multiplier;
  std::uint32_t shift;

  __forceinline__ Index quotient(Index n) const {
    if constexpr (sizeof(Index) == 4) {
      const std::uint64_t product = std::uint64_t{static_cast<std::uint32_t>(n) * 2} * multiplier;
      return static_cast<Index>(static_cast<std::uint32_t>(product >> 32) >> shift);
    } else {
      return n / value;
    }
  }
  // Leaves the quotient in `n`, and returns the remainder.
  __forceinline__ Index take(Index& n) const {
    const Index whole = n;
    n = quotient(whole);
    return whole - n * value;
  }
};

// Maps row-major positions to offsets. The innermost dimension is first, and the outermost needs no size.
template <int kRank>
struct Layout {
  Divisor size;
  alignas(8) Index stride;
  Layout<kRank - 1> outer;

  __forceinline__ Index offset(Index position) const {
    const Index index = size.take(position);
    return index * stride + outer.offset(position);
  }
};

template <>
struct Layout<1> {
  alignas(8) Index stride;

  __forceinline__ Index offset(Index position) const { return position * stride; }
};

template <class T>
struct Line {
  T* data;
  Index stride;
  __forceinline__ T& operator[](Index i) const { return data[i * stride]; }
};

// An array as lines along its last axis.
template <class F>
struct Lines : F {
  __forceinline__ Line<typename F::T> operator[](Index line) const {
    return {this->data + this->starts.offset(line), this->stride};
  }
};

template <class T>
struct alignas(sizeof(T) < 4 ? sizeof(T) * kPackElements : 16) Pack {
  T at[kPackElements];
};

// Visits up to kBatch of first, first + step, ... below `end`. All are loaded before any is used, so that the waits for
// memory overlap.
template <int kBatch, class Load, class Use>
__forceinline__ void batched(Index first, Index step, Index end, const Load& load, const Use& use) {
  if (first >= end) return;
  decltype(load(first)) loaded[kBatch];
#pragma unroll
  for (int n = 0; n < kBatch; ++n) loaded[n] = load(first + n * step < end ? first + n * step : first);
#pragma unroll
  for (int n = 0; n < kBatch; ++n) {
    if (first + n * step < end) use(first + n * step, loaded[n]);
  }
}

// The value that the lane `distance` away holds, where `distance` is a power of two. The whole warp must call it.
template <class T>
__forceinline__ T exchange(T value, int distance) {
  using Word = std::conditional_t<std::is_floating_point_v<T>, T, std::conditional_t<sizeof(T) == 8, long long, int>>;
  return static_cast<T>(__shfl_xor_sync(kWholeWarp, static_cast<Word>(value), distance));
}

// The contract's tree over the 32 lanes. Every lane gets the result.
template <Op kCombine, class T>
__forceinline__ T fold_warp(T value) {
#pragma unroll
  for (int half = kWarpThreads / 2; half > 0; half /= 2) value = apply<kCombine>(value, exchange(value, half));
  return value;
}

}  // namespace samebits::cuda::device
