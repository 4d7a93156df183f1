#pragma once

#include <cstddef>
#include <cstring>

#include "samebits/math/target.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Copies n < 2 * kPiece elements in pieces of fixed size, so without a call.
template <std::size_t kPiece, class T>
SAMEBITS_INLINE void copy_short(const T* from, T* to, std::size_t n) {
  const std::size_t done = n & kPiece;
  if (done != 0) std::memcpy(to, from, kPiece * sizeof(T));
  if constexpr (kPiece > 1) copy_short<kPiece / 2>(from + done, to + done, n);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
