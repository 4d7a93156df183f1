// Building blocks of the elementary functions: the float formats, powers of two and polynomials.
#pragma once

#include <type_traits>

#include "samebits/math/coefficients.h"
#include "samebits/math/lanes.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

// The one of two constants that belongs to T.
template <Real T>
constexpr T by_width(float for_float, double for_double) {
  return sizeof(T) == 4 ? static_cast<T>(for_float) : static_cast<T>(for_double);
}

template <Real T>
inline constexpr int kFractionBits = sizeof(T) == 4 ? 23 : 52;
template <Real T>
inline constexpr T kExponentBias = sizeof(T) == 4 ? 127 : 1023;
template <Real T>
inline constexpr T kInfinity = static_cast<T>(__builtin_huge_val());
template <Real T>
inline constexpr T kNan = static_cast<T>(__builtin_nan(""));
// From here up, every float is an integer.
template <Real T>
inline constexpr T kIntegerLimit = by_width<T>(0x1p23F, 0x1p52);
// Adding this rounds a small number to an integer, and leaves that integer in the sum's low bits.
template <Real T>
inline constexpr T kRounder = T{1.5} * kIntegerLimit<T>;

// NaN passes through.
template <class V, class T>
SAMEBITS_INLINE V clamp(V x, T low, T high) {
  return lesser(V(high), greater(V(low), x));
}

// x, negated where the sign bit of `sign` is set.
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V flip_sign(V x, V sign) {
  return from_bits(to_bits(x) ^ (to_bits(sign) & to_bits(-T{0})));
}

// The power of two whose biased exponent is in the low bits of `bits`.
template <class Bits>
SAMEBITS_INLINE FloatOf<Bits> from_exponent(Bits bits) {
  return from_bits(shift_left<kFractionBits<ElementOf<FloatOf<Bits>>>>(bits));
}

// 2^n, for an integer n that makes it a normal number.
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V power_of_two(V n) {
  return from_exponent(to_bits(n + (kRounder<T> + kExponentBias<T>)));
}

// x 2^n rounded once, for an integer n such that 2^(n/2) and x 2^(n/2) are normal. A target that has an instruction
// for this overloads it.
template <class V>
SAMEBITS_INLINE V times_power_of_two(V x, V n) {
  using T = ElementOf<V>;
  const auto half = to_bits(fma(n, T{0.5}, kRounder<T> + kExponentBias<T>));
  const auto whole = to_bits(n + (kRounder<T> + 2 * kExponentBias<T>));
  return x * from_exponent(half) * from_exponent(whole - half);
}

template <const auto& kCoefficients>
inline constexpr int kTerms = std::extent_v<std::remove_reference_t<decltype(kCoefficients)>>;

// c[first] + c[first + step] x + c[first + 2 step] x^2 + ...
template <const auto& kCoefficients, int kFirst, int kStep, class V>
SAMEBITS_INLINE V horner(V x) {
  constexpr auto kCoefficient = kCoefficients[kFirst];
  if constexpr (kFirst + kStep < kTerms<kCoefficients>) {
    return fma(horner<kCoefficients, kFirst + kStep, kStep>(x), x, kCoefficient);
  } else {
    return V(kCoefficient);
  }
}

// Horner's rule. Past its third term, a long polynomial runs as even and odd chains to shorten the wait.
template <const auto& kCoefficients, class V>
SAMEBITS_INLINE V polynomial(V x) {
  if constexpr (kTerms<kCoefficients> <= 10) {
    return horner<kCoefficients, 0, 1>(x);
  } else {
    const V square = x * x;
    const V tail = fma(horner<kCoefficients, 4, 2>(square), x, horner<kCoefficients, 3, 2>(square));
    return fma(fma(fma(tail, x, kCoefficients[2]), x, kCoefficients[1]), x, kCoefficients[0]);
  }
}

// x + x^3 P(x^2)
template <const auto& kCoefficients, class V>
SAMEBITS_INLINE V odd_series(V x) {
  const V square = x * x;
  return fma(polynomial<kCoefficients>(square) * square, x, x);
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
