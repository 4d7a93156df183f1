// Fused elementwise work.
//
// A program has two halves, so that a kernel can start the loads of several positions before it needs any:
// `load(position)` reads the operands, and `finish(loaded)` computes, stores, and returns the value to be reduced.
// An epilogue's `finish` also takes the element that its kernel computed. kBatch is how many positions to take at once.
// A program with draws also has `draw(first)`, whose result goes to `finish`.
#pragma once

#include "samebits/backend/cuda/kernels/common.cuh"

namespace samebits::cuda::device {

// The program that only reads `data`.
template <class F>
struct Read : F {
  struct Loaded {
    Index position;
    typename F::T value;
  };
  __forceinline__ Loaded load(Index position) const { return {position, this->data[position]}; }
  __forceinline__ auto finish(const Loaded& loaded) const { return loaded.value; }
};

// The epilogue that only writes `data`.
template <class F>
struct Write : F {
  static constexpr int kBatch = 4;
  __forceinline__ Index load(Index position) const { return position; }
  __forceinline__ void finish(Index position, typename F::T given) const { this->data[position] = given; }
};

template <class P>
__forceinline__ void run_program(const P& p) {
  constexpr int kBatch = decltype(p.program)::kBatch;
  batched<kBatch>(
      block(p) * (kBlockThreads * kBatch) + thread(), kBlockThreads, p.size, [&](Index i) { return p.program.load(i); },
      [&](Index, const auto& loaded) { p.program.finish(loaded); });
}

}  // namespace samebits::cuda::device
