// sin, cos and tan.
#pragma once

#include "samebits/math/angle_reduction.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

// sin(r) - r.high
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V sine_tail(const Wide<V>& r, V square) {
  return fma(polynomial<Coefficients<T>::kSin>(square), square * r.high, r.low);
}

template <class Bits, class U = ElementOf<Bits>>
SAMEBITS_INLINE auto is_even(Bits quadrant) {
  return (quadrant & U{1}) == U{0};
}

// The sine of the angle plus kQuarterTurns pi/2.
template <unsigned kQuarterTurns, class V, class T = ElementOf<V>>
SAMEBITS_INLINE V sine_of_reduced(const ReducedAngle<V>& angle) {
  const auto quadrant = angle.quadrant + BitsOf<T>{kQuarterTurns};
  const V square = angle.rest.high * angle.rest.high;
  const V sine = angle.rest.high + sine_tail(angle.rest, square);
  const V cosine = fma(fma(polynomial<Coefficients<T>::kCos>(square), square, T{-0.5}), square, T{1});
  return flip_sign(select(is_even(quadrant), sine, cosine), from_bits(shift_left<8 * sizeof(T) - 2>(quadrant)));
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V tangent_of_reduced(const ReducedAngle<V>& angle) {
  const V r = angle.rest.high;
  const Wide<V> square = exact_product(r, r);
  const V half_square = square.high * T{0.5};
  const Wide<V> sine =
      ordered_sum(r, sine_tail(Wide<V>{r, fnma(half_square, angle.rest.low, angle.rest.low)}, square.high));
  const Wide<V> parabola = ordered_sum(V(T{1}), -half_square);
  const V small = fnma(sine.high, angle.rest.low, fnma(square.low, T{0.5}, parabola.low));
  const Wide<V> cosine =
      ordered_sum(parabola.high, fma(polynomial<Coefficients<T>::kCos>(square.high), square.high * square.high, small));
  const auto even = is_even(angle.quadrant);
  const V ratio = narrow(wide_divide(select_wide(even, sine, cosine), select_wide(even, cosine, sine)));
  return select(even, ratio, -ratio);
}

// The sine of a + kQuarterTurns pi/2, for a >= 0.
template <unsigned kQuarterTurns, class V, class T = ElementOf<V>>
SAMEBITS_INLINE V shifted_sine(V a) {
  const V fast = sine_of_reduced<kQuarterTurns>(reduce_angle<false>(a));
  return patch_lanes<of_large_angle<sine_of_reduced<kQuarterTurns, T>, T>>(a > kLargeAngle<T>, fast, a);
}

template <class V>
SAMEBITS_INLINE V sin(V x) {
  return flip_sign(shifted_sine<0>(abs(x)), x);
}

template <class V>
SAMEBITS_INLINE V cos(V x) {
  return shifted_sine<1>(abs(x));
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V tan(V x) {
  const V a = abs(x);
  const V fast = tangent_of_reduced(reduce_angle<true>(a));
  return flip_sign(patch_lanes<of_large_angle<tangent_of_reduced<T>, T>>(a > kLargeAngle<T>, fast, a), x);
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
