// Programs with random bits. Neighbouring threads share their Philox blocks, so every word that is computed is used.
#pragma once

#include "samebits/backend/cuda/kernels/program.cuh"
#include "samebits/math/philox.h"

namespace samebits::cuda::device {

// One draw's bits for the kDrawBatch positions first, first + kBlockThreads, ... The whole warp must make it together,
// with consecutive `first` from a multiple of 32.
template <class T>
class RandomBits {
 public:
  __forceinline__ RandomBits(std::uint64_t key, std::uint64_t draw, Index first) {
    // So many lanes need the same blocks. Each computes its share of them, and then they transpose what they have.
    constexpr int kSharers = 16 / sizeof(T);
#pragma unroll
    for (int n = 0; n < kDrawBatch; n += kSharers) {
      const auto counter = static_cast<std::uint64_t>(first + (n + lane() % kSharers) * kBlockThreads) / kSharers;
      const auto words = math::philox<std::uint32_t>({{low(counter), high(counter), low(draw), high(draw)}}, key);
#pragma unroll
      for (int e = 0; e < kSharers; ++e) {
        if constexpr (sizeof(T) == 4) {
          bits_[n + e] = static_cast<T>(words.word[e]);
        } else {
          bits_[n + e] = static_cast<T>(words.word[2 * e] | std::uint64_t{words.word[2 * e + 1]} << 32);
        }
      }
    }
#pragma unroll
    for (int distance = 1; distance < kSharers; distance *= 2) {
      const bool is_upper = (lane() & distance) != 0;
#pragma unroll
      for (int n = 0; n < kDrawBatch; ++n) {
        if ((n & distance) != 0) continue;
        const T received = exchange(is_upper ? bits_[n] : bits_[n | distance], distance);
        bits_[n] = is_upper ? received : bits_[n];
        bits_[n | distance] = is_upper ? bits_[n | distance] : received;
      }
    }
  }

  // Chooses without indexing, which would take the bits out of their registers.
  __forceinline__ T at(Index position) const {
    const auto n = static_cast<unsigned>(position) / kBlockThreads % kDrawBatch;
    return n < 2 ? (n == 0 ? bits_[0] : bits_[1]) : (n == 2 ? bits_[2] : bits_[3]);
  }

 private:
  static __forceinline__ std::uint32_t low(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
  static __forceinline__ std::uint32_t high(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }

  T bits_[kDrawBatch];
};

template <class P>
__forceinline__ void run_drawing_program(const P& p) {
  constexpr int kBatch = decltype(p.program)::kBatch;
  const Index first = block(p) * (kBlockThreads * kDrawBatch) + thread();
  if (first - lane() >= p.size) return;  // the whole warp is idle
  const auto drawn = p.program.draw(first);
#pragma unroll 1
  for (int n = 0; n < kDrawBatch; n += kBatch) {
    batched<kBatch>(
        first + n * kBlockThreads, kBlockThreads, p.size, [&](Index i) { return p.program.load(i); },
        [&](Index, const auto& loaded) { p.program.finish(loaded, drawn); });
  }
}

}  // namespace samebits::cuda::device
