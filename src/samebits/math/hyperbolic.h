// The hyperbolic functions and their inverses.
#pragma once

#include "samebits/math/exponential.h"
#include "samebits/math/logarithm.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

// (exp(a) + sign exp(-a)) / 2 for a >= 0.
template <class V, class T>
SAMEBITS_INLINE V half_exp_sum(V a, T sign) {
  const ExpParts<V> parts = exp_parts(Wide<V>{lesser(V(kExpOverflow<T> + 1), a), V(T{0})});
  const Wide<V> rising = exp_significand(parts, V(T{1}));
  const V falling = power_of_two(T{-2} * lesser(parts.exponent, T{32})) / rising.high;
  return times_power_of_two(rising.high + fma(falling, sign, rising.low), parts.exponent - T{1});
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V sinh(V x) {
  const V a = abs(x);
  return copysign(select(a < T{1}, odd_series<Coefficients<T>::kSinh>(a), half_exp_sum(a, T{-1})), x);
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V cosh(V x) {
  return half_exp_sum(abs(x), T{1});
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V tanh(V x) {
  using C = Coefficients<T>;
  constexpr T kScale = 2 * C::kLog2E[0];
  constexpr T kBiasedRounder = kRounder<T> + kExponentBias<T>;
  const V a = lesser(V(by_width<T>(10, 20)), abs(x));
  const V rounded = fma(a, kScale, kBiasedRounder);
  const V power = exp2_reduced(fms(a, kScale, rounded - kBiasedRounder));
  const V far = T{1} - T{2} / fma(power, from_exponent(to_bits(rounded)), T{1});
  return copysign(select(a < T{0.625}, odd_series<C::kTanh>(a), far), x);
}

// Below this, x^3 is lost when added to x.
template <Real T>
inline constexpr T kCubeNegligible = by_width<T>(0x1p-12F, 0x1p-27);

// log(a + sqrt(a^2 + offset)) for a finite a >= 0.
template <class V, class T>
SAMEBITS_INLINE V log_of_root_sum(V a, T offset) {
  const Wide<V> square = exact_product(a, a);
  const Wide<V> shifted = exact_sum(square.high, V(offset));
  const Wide<V> root = wide_sqrt(ordered_sum(shifted.high, shifted.low + square.low));
  const Wide<V> sum = exact_sum(a, root.high);
  // There the sum is 2a, and the square may have overflowed.
  const auto large = a > T{0x1p30};
  return log_of_wide(select_wide(large, Wide<V>{a, V(T{0})}, Wide<V>{sum.high, sum.low + root.low}),
                     V(select(large, T{1}, T{0})));
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V asinh(V x) {
  const V a = abs(x);
  return select(a >= kCubeNegligible<T> && a < kInfinity<T>, copysign(log_of_root_sum(a, T{1}), x), x);
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V acosh(V x) {
  return select(x >= T{1}, select(x == kInfinity<T>, x, log_of_root_sum(x, T{-1})), kNan<T>);
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V atanh(V x) {
  const V a = abs(x);
  const V one(T{1});
  const V inside = T{0.5} * log_of_wide(wide_divide(ordered_sum(one, a), ordered_sum(one, -a)), V(T{0}));
  const V result = select(a < one, inside, select(a == one, kInfinity<T>, kNan<T>));
  return select(a < kCubeNegligible<T>, x, copysign(result, x));
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
