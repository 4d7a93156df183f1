// Vectors to and from arrays of complex numbers, in which each imaginary part follows its real one.
#pragma once

#include <cstddef>

#include "samebits/backend/cpu/simd/simd.h"
#include "samebits/math/butterflies.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

template <class T>
using ComplexVec = math::Complex<Vec<T>>;

#if SAMEBITS_HIGHWAY

// `count` is at most kLanes<T>. The other lanes are zeros.
template <class T>
SAMEBITS_INLINE ComplexVec<T> load_pairs(const T* from, std::size_t count) {
  constexpr std::size_t kWidth = kLanes<T>;
  const Vec<T> low = 2 * count >= kWidth ? load(from) : load_partial(from, 2 * count);
  Vec<T> high = zero<T>();
  if (2 * count > kWidth)
    high = count == kWidth ? load(from + kWidth) : load_partial(from + kWidth, 2 * count - kWidth);
  return {hn::ConcatEven(Tag<T>(), high.raw, low.raw), hn::ConcatOdd(Tag<T>(), high.raw, low.raw)};
}

template <class T>
SAMEBITS_INLINE void store_pairs(const ComplexVec<T>& z, T* to, std::size_t count) {
  constexpr std::size_t kWidth = kLanes<T>;
  if (count == kWidth) return hn::StoreInterleaved2(z.re.raw, z.im.raw, Tag<T>(), to);
  T pairs[2 * kWidth];
  hn::StoreInterleaved2(z.re.raw, z.im.raw, Tag<T>(), pairs);
  store_partial(load(pairs), to, 2 * count < kWidth ? 2 * count : kWidth);
  if (2 * count > kWidth) store_partial(load(pairs + kWidth), to + kWidth, 2 * count - kWidth);
}

template <class T>
SAMEBITS_INLINE ComplexVec<T> reversed(const ComplexVec<T>& z) {
  return {hn::Reverse(Tag<T>(), z.re.raw), hn::Reverse(Tag<T>(), z.im.raw)};
}

#else

template <class T>
SAMEBITS_INLINE ComplexVec<T> load_pairs(const T* from, std::size_t /*count*/) {
  return {from[0], from[1]};
}

template <class T>
SAMEBITS_INLINE void store_pairs(const ComplexVec<T>& z, T* to, std::size_t /*count*/) {
  to[0] = z.re;
  to[1] = z.im;
}

template <class T>
SAMEBITS_INLINE ComplexVec<T> reversed(const ComplexVec<T>& z) {
  return z;
}

#endif

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
