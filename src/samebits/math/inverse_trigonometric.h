// asin, acos, atan and atan2.
#pragma once

#include "samebits/math/polynomial.h"
#include "samebits/math/wide.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

// pi/2 - angle and pi - angle where `mask` is set, for an angle from 0 up to that much.
template <int kQuarterTurns, class M, class V, class T = ElementOf<V>>
SAMEBITS_INLINE Wide<V> reflect_where(M mask, const Wide<V>& angle) {
  const Wide<V> mirror{V(kQuarterTurns * Coefficients<T>::kHalfPi[0]), V(kQuarterTurns * Coefficients<T>::kHalfPi[1])};
  return select_wide(mask, wide_subtract(mirror, angle), angle);
}

// asin(a) for 0 <= a <= 1/2, and above that acos(a) = 2 asin(sqrt((1 - a) / 2)).
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE Wide<V> short_arc(V a) {
  const V zero(T{0});
  const auto steep = a > T{0.5};
  const V square = select(steep, fnma(a, T{0.5}, T{0.5}), a * a);
  const Wide<V> root = wide_sqrt(Wide<V>{square, zero});
  const Wide<V> s = select_wide(steep, Wide<V>{root.high + root.high, root.low + root.low}, Wide<V>{a, zero});
  return {s.high, fma(polynomial<Coefficients<T>::kAsin>(square) * square, s.high, s.low)};
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V asin(V x) {
  const V a = abs(x);
  return copysign(narrow(reflect_where<1>(a > T{0.5}, short_arc(a))), x);
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V acos(V x) {
  const V a = abs(x);
  return narrow(reflect_where<2>(x < T{0}, reflect_where<1>(a <= T{0.5}, short_arc(a))));
}

// The angle of the point (run, rise), neither being negative.
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE Wide<V> first_quadrant_angle(V rise, V run) {
  const auto steep = rise > run;
  const V shorter = select(steep, run, rise);
  const V longer = select(steep, rise, run);
  // Two zeros point along the axis, and two infinities along the diagonal.
  const V slope = select(rise == run, select(rise == T{0}, T{0}, T{1}), shorter / longer);
  const V square = slope * slope;
  const V correction = fnma(slope, longer, shorter) / fma(longer, square, longer);
  // Plain Horner: near 1, the even and odd terms would cancel.
  const V tail =
      fma(horner<Coefficients<T>::kAtan, 0, 1>(square) * square, slope, select(is_nan(correction), T{0}, correction));
  return reflect_where<1>(steep, Wide<V>{slope, tail});
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V atan(V x) {
  return copysign(narrow(first_quadrant_angle(abs(x), V(T{1}))), x);
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V atan2(V y, V x) {
  const auto leftward = copysign(V(T{1}), x) < T{0};
  return copysign(narrow(reflect_where<2>(leftward, first_quadrant_angle(abs(y), abs(x)))), y);
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
