// One level of a reduction: each block of kSumBlock elements becomes one value.
#pragma once

#include <limits>

#include "samebits/backend/cuda/kernels/program.cuh"

namespace samebits::cuda::device {

template <Op kOp, class T>
struct Fold {
  static constexpr Op kCombine = kOp == Op::Sum    ? Op::Add
                                 : kOp == Op::Prod ? Op::Mul
                                 : kOp == Op::Max  ? Op::Maximum
                                                   : Op::Minimum;
  T value;

  static __forceinline__ Fold identity() {
    if constexpr (kOp == Op::Sum || kOp == Op::Prod) {
      return {static_cast<T>(kOp == Op::Prod)};
    } else if constexpr (std::is_floating_point_v<T>) {
      return {kOp == Op::Max ? -math::kInfinity<T> : math::kInfinity<T>};
    } else {
      return {kOp == Op::Max ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max()};
    }
  }
  static __forceinline__ Fold of(T element, Index) { return {element}; }
  __forceinline__ void add(const Fold& other) { value = apply<kCombine>(value, other.value); }
  __forceinline__ Fold exchanged(int distance) const { return {exchange(value, distance)}; }
};

// The first extreme. Unlike a sum, it is the same in any order.
template <Op kOp, class T>
struct Search {
  T value;
  Index index;  // negative before the first element

  static __forceinline__ Search identity() { return {T{}, -1}; }
  static __forceinline__ Search of(T element, Index index) { return {element, index}; }
  __forceinline__ void add(const Search& other) {
    constexpr bool kLargest = kOp == Op::ArgMax;
    const bool wins = other.index < index ? !graph::supersedes<kLargest>(value, other.value)
                                          : graph::supersedes<kLargest>(other.value, value);
    if (index < 0 || (other.index >= 0 && wins)) *this = other;
  }
  __forceinline__ Search exchanged(int distance) const {
    return {exchange(value, distance), exchange(index, distance)};
  }
};

// A task is one block of one output, and has a thread for each lane. With few elements there are fewer than 32 lanes:
// the others would hold the identity, which changes no bit. If `across`, neighbouring threads take neighbouring tasks,
// as these are then what is adjacent in memory.
template <class P>
__forceinline__ void reduce(const P& p) {
  constexpr bool kSearches = P::kOp == Op::ArgMax || P::kOp == Op::ArgMin;
  using Partial = std::conditional_t<kSearches, Search<P::kOp, typename P::T>, Fold<P::kOp, typename P::T>>;
  constexpr auto kBlock = static_cast<Index>(graph::kSumBlock);
  const int lane_bits = static_cast<int>(p.lane_bits);
  const int lanes = 1 << lane_bits;
  const int task_bits = kBlockThreadBits - lane_bits;
  const Index first_task = block(p) << task_bits;

  Partial partial = Partial::identity();
  const int own_task = p.across ? thread() & ((1 << task_bits) - 1) : thread() >> lane_bits;
  const int own_lane = p.across ? thread() >> task_bits : thread() & (lanes - 1);
  if (Index part = first_task + own_task; part < p.tasks) {
    const Index base = p.kept.offset(p.outputs.take(part));
    const Index end = lesser(p.count, (part + 1) * kBlock);
    const auto load = [&](Index i) { return p.program.load(base + p.reduced.offset(i)); };
    const auto add = [&](Index i, const auto& loaded) {
      const Index index = kSearches && p.found != nullptr ? static_cast<Index>(p.found[loaded.position]) : i;
      partial.add(Partial::of(p.program.finish(loaded), index));
    };
#pragma unroll 1
    for (Index i = part * kBlock + own_lane; i < end; i += lanes * P::kBatch) {
      batched<P::kBatch>(i, lanes, end, load, add);
    }
  }

  if (p.across) {
    __shared__ Partial by_task[kBlockThreads];
    by_task[own_task * lanes + own_lane] = partial;
    __syncthreads();
    partial = by_task[thread()];
  }
  Index part = first_task + (thread() >> lane_bits);
  if (part - (lane() >> lane_bits) >= p.tasks) return;  // the whole warp is idle
  for (int half = lanes / 2; half > 0; half /= 2) partial.add(partial.exchanged(half));

  if ((thread() & (lanes - 1)) != 0 || part >= p.tasks) return;
  const Index output = p.outputs.take(part);
  if (p.values != nullptr) p.values[output * p.parts + part] = partial.value;
  if constexpr (kSearches) p.indices[output * p.parts + part] = partial.index;
}

}  // namespace samebits::cuda::device
