// exp, exp2 and expm1.
#pragma once

#include "samebits/math/polynomial.h"
#include "samebits/math/wide.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

// Beyond these, exp rounds to zero and to infinity.
template <Real T>
inline constexpr T kExpUnderflow = by_width<T>(-104, -746);
template <Real T>
inline constexpr T kExpOverflow = by_width<T>(89, 710);

// The integer nearest x / log(2).
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V exp_exponent(V x) {
  return fma(x, Coefficients<T>::kLog2E[0], kRounder<T>) - kRounder<T>;
}

// 2^r for |r| <= 1/2.
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V exp2_reduced(V r) {
  return fma(polynomial<Coefficients<T>::kExp2>(r), r, T{1});
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V exp(V x) {
  using C = Coefficients<T>;
  const V bounded = clamp(x, kExpUnderflow<T>, kExpOverflow<T>);
  const V n = exp_exponent(bounded);
  const V r = fnma(n, C::kLn2[1], fnma(n, C::kLn2[0], bounded));
  const V power = fma(fma(polynomial<C::kExp>(r), r, T{1}), r, T{1});
  // Scaling a zero is fast on every CPU; underflowing to it is not, and masked softmax scores are common.
  return times_power_of_two(select(x < kExpUnderflow<T>, T{0}, power), n);
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V exp2(V x) {
  constexpr T kUnderflow = by_width<T>(-151, -1076);
  const V bounded = clamp(x, kUnderflow, kExponentBias<T> + 1);
  const V n = round_even(bounded);
  return times_power_of_two(select(x < kUnderflow, T{0}, exp2_reduced(bounded - n)), n);
}

// exp(x) = 2^exponent (1 + head + tail), to a small fraction of an ULP.
template <class V>
struct ExpParts {
  V exponent;
  V head;
  V tail;
};

// For x.high not far outside [kExpUnderflow, kExpOverflow].
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE ExpParts<V> exp_parts(const Wide<V>& x) {
  using C = Coefficients<T>;
  const V n = exp_exponent(x.high);
  const V r = fnma(n, C::kLn2[0], x.high);  // exact
  const V r_low = fnma(n, C::kLn2[1], x.low);
  const V curve = polynomial<C::kExpm1>(r) * (r * r);
  return {n, r, curve + fma(r + curve, r_low, r_low)};
}

// base + head + tail, for a base that is zero or at least 1/2 in size.
template <class V>
SAMEBITS_INLINE Wide<V> exp_significand(const ExpParts<V>& parts, V base) {
  const Wide<V> sum = ordered_sum(base, parts.head);
  return ordered_sum(sum.high, sum.low + parts.tail);
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V expm1(V x) {
  const ExpParts<V> parts = exp_parts(Wide<V>{clamp(x, by_width<T>(-18, -38), kExpOverflow<T>), V(T{0})});
  const V base = T{1} - power_of_two(-lesser(parts.exponent, T{64}));
  return copysign(times_power_of_two(exp_significand(parts, base).high, parts.exponent), x);
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
