// The vocabulary that all generic arithmetic is written over, defined here for plain scalars.
//
// A "lanes" type V is a scalar or a vector of them (backend/cpu/simd/simd.h). Every operation is exact or is rounded
// once by IEEE 754, so generic code gives the same bits for every V. Besides the functions below there are the
// operators + - * / and the comparisons, & | ^ on integers, and && || ! on the masks that comparisons return.
// Constants must have the lane's own type. Integer arithmetic that may wrap uses unsigned lanes.
#pragma once

#include <cstdint>
#include <type_traits>

#include "samebits/math/target.h"

// These are built for the baseline target, so that code both inside and outside the kernel pragmas can inline them.
namespace samebits::math {
inline namespace SAMEBITS_ISA {

template <class T>
concept Scalar = std::is_arithmetic_v<T>;
template <class T>
concept Real = std::is_same_v<T, float> || std::is_same_v<T, double>;

// Vector types specialise this.
template <class V>
struct LaneTraits {
  using Element = V;
  template <class U>
  using With = U;
};

template <class V>
using ElementOf = typename LaneTraits<V>::Element;
// As many lanes as V, of type U, which has the same width.
template <class V, class U>
using Rebind = typename LaneTraits<V>::template With<U>;
template <class V>
using BitsOf = Rebind<V, std::conditional_t<sizeof(ElementOf<V>) == 4, std::uint32_t, std::uint64_t>>;
template <class V>
using IntOf = Rebind<V, std::conditional_t<sizeof(ElementOf<V>) == 4, std::int32_t, std::int64_t>>;
template <class V>
using FloatOf = Rebind<V, std::conditional_t<sizeof(ElementOf<V>) == 4, float, double>>;

// Reinterprets each lane as type U.
template <Scalar U, Scalar T>
SAMEBITS_INLINE constexpr U bit_cast(T x) {
  return __builtin_bit_cast(U, x);
}
template <Scalar T>
SAMEBITS_INLINE constexpr BitsOf<T> to_bits(T x) {
  return bit_cast<BitsOf<T>>(x);
}
template <Scalar T>
SAMEBITS_INLINE constexpr FloatOf<T> from_bits(T bits) {
  return bit_cast<FloatOf<T>>(bits);
}

// Converts between a signed integer and the float of its width: to nearest, or towards zero for a float in range.
template <Scalar U, Scalar T>
SAMEBITS_INLINE U convert_lanes(T x) {
  return static_cast<U>(x);
}

template <Scalar T>
SAMEBITS_INLINE T select(bool mask, T yes, T no) {
  return mask ? yes : no;
}
SAMEBITS_INLINE bool any(bool mask) { return mask; }
SAMEBITS_INLINE bool all(bool mask) { return mask; }

// The builtins are IEEE operations. Unlike <cmath>'s wrappers they take on the instruction set of their caller.
#define SAMEBITS_IEEE_FUNCTION(name, builtin)                               \
  SAMEBITS_INLINE float name(float x) { return __builtin_##builtin##f(x); } \
  SAMEBITS_INLINE double name(double x) { return __builtin_##builtin(x); }
SAMEBITS_IEEE_FUNCTION(abs, fabs)
SAMEBITS_IEEE_FUNCTION(sqrt, sqrt)
SAMEBITS_IEEE_FUNCTION(floor, floor)
SAMEBITS_IEEE_FUNCTION(ceil, ceil)
SAMEBITS_IEEE_FUNCTION(trunc, trunc)
SAMEBITS_IEEE_FUNCTION(round_even, rint)
#undef SAMEBITS_IEEE_FUNCTION

// a*b + c, a*b - c and c - a*b, each rounded once.
template <Real T>
SAMEBITS_INLINE T fma(T a, T b, T c) {
  if constexpr (sizeof(T) == 4) {
    return __builtin_fmaf(a, b, c);
  } else {
    return __builtin_fma(a, b, c);
  }
}
template <Real T>
SAMEBITS_INLINE T fms(T a, T b, T c) {
  return fma(a, b, -c);
}
template <Real T>
SAMEBITS_INLINE T fnma(T a, T b, T c) {
  return fma(-a, b, c);
}

template <Real T>
SAMEBITS_INLINE T copysign(T magnitude, T sign) {
  return from_bits(to_bits(abs(magnitude)) | (to_bits(sign) & to_bits(-T{0})));
}
template <Real T>
SAMEBITS_INLINE bool is_nan(T x) {
  return __builtin_isnan(x) != 0;
}

// The cheap minimum and maximum: they return b when the two are equal or either is NaN.
template <Scalar T>
SAMEBITS_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}
template <Scalar T>
SAMEBITS_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

// The contract's minimum and maximum: NaN propagates, and -0 is below +0.
template <Scalar T>
SAMEBITS_INLINE T minimum(T a, T b) {
  if constexpr (Real<T>) {
    // The two orders differ only for zeros and NaNs, and a NaN's bits stay a NaN under OR.
    return from_bits(to_bits(lesser(a, b)) | to_bits(lesser(b, a)));
  } else {
    return lesser(a, b);
  }
}
template <Scalar T>
SAMEBITS_INLINE T maximum(T a, T b) {
  if constexpr (Real<T>) {
    return -minimum(-a, -b);
  } else {
    return greater(a, b);
  }
}

template <int kCount, Scalar T>
SAMEBITS_INLINE T shift_left(T x) {
  return x << kCount;
}
// Arithmetic for signed lanes, logical for unsigned ones.
template <int kCount, Scalar T>
SAMEBITS_INLINE T shift_right(T x) {
  return x >> kCount;
}

// The two halves of a 64-bit product.
SAMEBITS_INLINE void multiply_wide(std::uint32_t a, std::uint32_t b, std::uint32_t& high, std::uint32_t& low) {
  const std::uint64_t product = std::uint64_t{a} * b;
  high = static_cast<std::uint32_t>(product >> 32);
  low = static_cast<std::uint32_t>(product);
}

// The rare slow path: `fast`, with each lane that `mask` picks replaced by the scalar kSlow of that lane's arguments.
template <auto kSlow, Scalar T, Scalar... Arguments>
SAMEBITS_INLINE T patch_lanes(bool mask, T fast, Arguments... arguments) {
  return mask ? kSlow(arguments...) : fast;
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
