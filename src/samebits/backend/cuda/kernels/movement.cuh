// Copies and gathers. They see only the size of an element.
#pragma once

#include "samebits/backend/cuda/kernels/common.cuh"

namespace samebits::cuda::device {

template <class P, class Load, class Store>
__forceinline__ void move_elements(const P& p, const Load& load, const Store& store) {
  batched<kCopyBatch>(block(p) * (kBlockThreads * kCopyBatch) + thread(), kBlockThreads, p.size, load, store);
}

template <class P>
__forceinline__ void copy(const P& p) {
  move_elements(
      p, [&](Index i) { return p.from[p.from_layout.offset(i)]; },
      [&](Index i, auto value) { p.to[p.to_layout.offset(i)] = value; });
}

// `from_layout` leaves out the axis, whose stride is `stride`.
template <class P>
__forceinline__ void gather(const P& p) {
  const auto load = [&](Index i) {
    return p.from[p.from_layout.offset(i) + static_cast<Index>(p.index[p.index_layout.offset(i)]) * p.stride];
  };
  move_elements(p, load, [&](Index i, auto value) { p.to[i] = value; });
}

}  // namespace samebits::cuda::device
