// simd.h for the portable target, where a vector is one scalar.
#pragma once

#include <cstddef>
#include <cstdint>

#include "samebits/math/lanes.h"

namespace samebits::cpu::portable {

template <class T>
using Vec = T;
template <class T>
using Mask = bool;
template <class T>
inline constexpr std::size_t kLanes = 1;
inline constexpr std::size_t kVectorRegisters = 16;

template <class T>
SAMEBITS_INLINE T splat(T x) {
  return x;
}
template <class T>
SAMEBITS_INLINE T zero() {
  return T{0};
}
template <class T>
SAMEBITS_INLINE T iota(T first) {
  return first;
}
template <class T>
SAMEBITS_INLINE bool first_lanes(std::size_t n) {
  return n != 0;
}

template <class T>
SAMEBITS_INLINE T load(const T* from) {
  return *from;
}
template <class T>
SAMEBITS_INLINE void store(T v, T* to) {
  *to = v;
}
template <class T>
SAMEBITS_INLINE void store_uncached(T v, T* to) {
  *to = v;
}
SAMEBITS_INLINE void finish_uncached_stores() {}
template <class T>
SAMEBITS_INLINE T load_partial(const T* from, std::size_t n) {
  return n != 0 ? *from : T{0};
}
template <class T>
SAMEBITS_INLINE void store_partial(T v, T* to, std::size_t n) {
  if (n != 0) *to = v;
}
template <class T>
SAMEBITS_INLINE void store_interleaved(T a, T b, T c, T d, T* to) {
  to[0] = a;
  to[1] = b;
  to[2] = c;
  to[3] = d;
}

template <class T>
SAMEBITS_INLINE bool load_mask(const void* bytes) {
  return *static_cast<const std::uint8_t*>(bytes) != 0;
}
template <class T>
SAMEBITS_INLINE void store_mask(bool mask, void* bytes) {
  *static_cast<std::uint8_t*>(bytes) = mask ? 1 : 0;
}

template <class T>
SAMEBITS_INLINE void transpose(T* /*rows*/) {}

}  // namespace samebits::cpu::portable
