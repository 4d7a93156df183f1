// The circular and hyperbolic functions, and their inverses.
#pragma once

#include "libm/kernels/exponential.h"
#include "samebits/math/angle_reduction.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::libm::SAMEBITS_ISA {

struct SineAndCosine {
  Word2 sine;
  Word2 cosine;
};

inline constexpr int kDivisions = 64;
inline SineAndCosine angles[kDivisions + 1];  // of j / 64
inline Word2 arctangents[kDivisions + 1];     // likewise

inline void fill_trigonometric_tables() {
  for (int j = 0; j <= kDivisions; ++j) {
    const double x = j / double{kDivisions};
    Word2 sine{1};
    Word2 cosine{1};
    for (int n = 28; n > 0; n -= 2) {
      sine = -(sine * (x * x) / (n * (n + 1))) + 1.0;
      cosine = -(cosine * (x * x) / (n * (n - 1))) + 1.0;
    }
    angles[j] = {sine * x, cosine};
    const Word2 ratio = Word2{x * x} / (1 + x * x);  // of Euler's series
    Word2 total{1};
    for (int n = 180; n > 0; n -= 2) total = total * ratio * n / (n + 1) + 1.0;
    arctangents[j] = total * x / (1 + x * x);
  }
}

// Of quadrant pi/2 + rest, for |rest| <= 1.
SAMEBITS_INLINE SineAndCosine sine_and_cosine(std::uint64_t quadrant, Word2 rest) {
  const double steps = nearest(rest.high * kDivisions);
  const Word2 d = sum(rest.high - steps / kDivisions, rest.low);
  const Word2 square = d * d;
  const double s = square.high;
  const Word2 sine = d + d.high * s * series(s, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880);
  const Word2 versine = square * 0.5 + s * s * series(s, -1.0 / 24, 1.0 / 720, -1.0 / 40320);
  SineAndCosine at = angles[static_cast<int>(abs(steps))];
  if (steps < 0) at.sine = -at.sine;
  if ((quadrant & 1) != 0) at = {at.cosine, -at.sine};
  if ((quadrant & 2) != 0) at = {-at.sine, -at.cosine};
  return {at.sine + (at.cosine * sine - at.sine * versine), at.cosine - (at.sine * sine + at.cosine * versine)};
}

SAMEBITS_INLINE SineAndCosine sine_and_cosine(double x) {
  if (abs(x) < 0x1p-100) return {{x}, {1}};
  const auto angle = abs(x) < 0x1p20 ? math::reduce_angle<true>(abs(x)) : math::reduce_large_angle(abs(x));
  const SineAndCosine result = sine_and_cosine(angle.quadrant, sum(angle.rest.high, angle.rest.low));
  return {x < 0 ? -result.sine : result.sine, result.cosine};
}

inline double sin(double x) { return rounded(sine_and_cosine(x).sine); }
inline double cos(double x) { return rounded(sine_and_cosine(x).cosine); }
inline double tan(double x) {
  if (abs(x) < kTiny) return x;
  const SineAndCosine both = sine_and_cosine(x);
  return rounded(both.sine / both.cosine);
}

// The angle of the point (x, y), for y >= 0. Neither is near an end of the range, and one may be zero.
inline Word2 angle_of(Word2 y, Word2 x) {
  const Word2 across = magnitude(x);
  const bool is_steep = y.high > across.high;
  const Word2 slope = is_steep ? across / y : y / across;
  const double steps = nearest(slope.high * kDivisions);
  const Word2 t = (slope - steps / kDivisions) / (slope * (steps / kDivisions) + 1.0);
  const double s = t.high * t.high;
  const double tail = s * fma(t.high, series(s, -1.0 / 3, 1.0 / 5, -1.0 / 7, 1.0 / 9, -1.0 / 11), -t.low);
  Word2 angle = arctangents[static_cast<int>(steps)] + (t + tail);
  if (is_steep) angle = kHalfPi - angle;
  return x.high < 0 ? kPi - angle : angle;
}

// As atan2. Either or both may be zero.
inline Word2 wide_atan2(double y, double x) {
  Word2 angle = kHalfPi;
  const int gap = y == 0 ? -2000 : x == 0 ? 2000 : exponent_of(y) - exponent_of(x);
  if (gap < -120) {
    angle = copysign(1.0, x) < 0 ? kPi : Word2{y == 0 ? 0 : abs(y) / x};
  } else if (gap < 120) {
    angle = angle_of({shifted(abs(y), -exponent_of(x))}, {shifted(x, -exponent_of(x))});
  }
  return copysign(1.0, y) < 0 ? -angle : angle;
}

inline double atan2(double y, double x) { return rounded(wide_atan2(y, x)); }
inline double atan(double x) { return atan2(x, 1); }
SAMEBITS_INLINE Word2 other_leg(double x) { return root(sum(1, -x) * sum(1, x)); }
inline double asin(double x) {
  if (abs(x) < kTiny) return x;
  return abs(x) > 1 ? kUndefined : copysign(rounded(angle_of({abs(x)}, other_leg(x))), x);
}
inline double acos(double x) {
  if (abs(x) < 0x1p-100) return kHalfPi.high;
  return abs(x) > 1 ? kUndefined : rounded(angle_of(other_leg(x), {x}));
}

// Beyond this, e^-x is nothing beside e^x.
inline constexpr double kOneSided = 40;

// sinh and cosh, for |x| <= kOneSided.
inline SineAndCosine hyperbolic(double x) {
  if (abs(x) < 0x1p-100) return {{x}, {1}};
  const Word2 up = wide_expm1({abs(x)});
  const Word2 down = up / (up + 1.0);  // 1 - e^-|x|
  return {(up + down) * copysign(0.5, x), (up - down) * 0.5 + 1.0};
}

inline double sinh(double x) {
  return abs(x) > kOneSided ? times_exp({copysign(0.5, x)}, {abs(x)}) : rounded(hyperbolic(x).sine);
}
inline double cosh(double x) { return abs(x) > kOneSided ? times_exp({0.5}, {abs(x)}) : rounded(hyperbolic(x).cosine); }
inline double tanh(double x) {
  if (abs(x) < kTiny) return x;
  if (abs(x) > kOneSided) return copysign(1.0, x);
  const Word2 up = wide_expm1({2 * abs(x)});
  return copysign(rounded(up / (up + 2.0)), x);
}

// log(x + sqrt(x^2 + one)), where `one` is 1 or -1.
inline double area(double x, double one) {
  return rounded(x > 0x1p60 ? wide_log({x}) + kLn2 : wide_log(root(product(x, x) + one) + x));
}
inline double asinh(double x) { return abs(x) < kTiny ? x : copysign(area(abs(x), 1), x); }
inline double acosh(double x) { return x < 1 ? kUndefined : area(x, -1); }
inline double atanh(double x) {
  if (abs(x) < kTiny) return x;
  return abs(x) >= 1 ? kUndefined : 0.5 * rounded(wide_log(sum(1, x) / sum(1, -x)));
}

}  // namespace samebits::libm::SAMEBITS_ISA
SAMEBITS_END_KERNELS
