// Max pooling, with a thread for each element that it writes.
#pragma once

#include "samebits/backend/cuda/kernels/common.cuh"

namespace samebits::cuda::device {

// Writes each window's first maximum to `values` and its place in the plane to `indices`, each unless null.
template <class P>
__forceinline__ void find_maxima(const P& p) {
  using T = typename P::T;
  const Index i = grid_thread(p);
  if (i >= p.size) return;
  Index plane = i;
  const Index left = p.x.outputs.take(plane) * p.x.step - p.x.padding;
  const Index top = p.y.outputs.take(plane) * p.y.step - p.y.padding;
  const T* const data = p.input + p.planes.offset(plane);
  T best = -math::kInfinity<T>;
  Index found = -1;
#pragma unroll 1
  for (Index y = top; y < lesser(top + p.y.extent, p.y.size.value); y += p.y.dilation) {
#pragma unroll 1
    for (Index x = left; x < lesser(left + p.x.extent, p.x.size.value); x += p.x.dilation) {
      if (y < 0 || x < 0) continue;
      const T value = data[y * p.y.stride + x * p.x.stride];
      if (found >= 0 && !graph::supersedes<true>(value, best)) continue;
      best = value;
      found = y * p.x.size.value + x;
    }
  }
  if (p.values != nullptr) p.values[i] = best;
  if (p.indices != nullptr) p.indices[i] = found;
}

// The outputs along one axis whose windows span the input `at`.
struct Windows {
  Index begin, end;

  template <class Axis>
  __forceinline__ Windows(const Axis& axis, Index at)
      : begin(axis.steps.quotient(greater(at + axis.padding - axis.extent + axis.step, Index{0}))),
        end(lesser(axis.steps.quotient(at + axis.padding) + 1, axis.outputs.value)) {}
};

// Each input adds the gradients of the windows that chose it, in their order. The strides are the gradient's.
template <class P>
__forceinline__ void collect_gradients(const P& p) {
  const Index i = grid_thread(p);
  if (i >= p.size) return;
  Index plane = i;
  const Index x = p.x.size.take(plane);
  const Index y = p.y.size.take(plane);
  const Windows rows(p.y, y);
  const Windows columns(p.x, x);
  const auto* const gradient = p.gradient + p.planes.offset(plane);
  typename P::T total = 0;
#pragma unroll 1
  for (Index row = rows.begin; row < rows.end; ++row) {
    const std::int64_t* const chosen = p.indices + (plane * p.y.outputs.value + row) * p.x.outputs.value;
#pragma unroll 1
    for (Index column = columns.begin; column < columns.end; ++column) {
      if (chosen[column] == y * p.x.size.value + x) total = total + gradient[row * p.y.stride + column * p.x.stride];
    }
  }
  p.output[i] = total;
}

}  // namespace samebits::cuda::device
