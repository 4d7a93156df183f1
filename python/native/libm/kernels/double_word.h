// Operators for scalar double words, which carry about 104 bits.
#pragma once

#include "samebits/math/polynomial.h"
#include "samebits/math/wide.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::libm::SAMEBITS_ISA {

using math::abs, math::copysign, math::fma, math::fnma, math::from_bits, math::to_bits;

// Unlike in math::Wide, `high` is always within a few ULP of the sum.
struct Word2 {
  double high;
  double low = 0;
};

inline constexpr double kInfinity = math::kInfinity<double>;
inline constexpr double kUndefined = math::kNan<double>;
// Below this an odd function that starts with x rounds to x.
inline constexpr double kTiny = 0x1p-28;

constexpr Word2 constant(const double* words) { return {words[0], words[1]}; }
inline constexpr Word2 kLn2 = constant(math::Coefficients<double>::kLn2);
inline constexpr Word2 kHalfPi = constant(math::Coefficients<double>::kHalfPi);
inline constexpr Word2 kPi = {2 * kHalfPi.high, 2 * kHalfPi.low};

SAMEBITS_INLINE Word2 from_wide(math::Wide<double> x) { return {x.high, x.low}; }
SAMEBITS_INLINE math::Wide<double> to_wide(Word2 x) { return {x.high, x.low}; }
SAMEBITS_INLINE Word2 sum(double a, double b) { return from_wide(math::exact_sum(a, b)); }
SAMEBITS_INLINE Word2 ordered_sum(double large, double small) { return from_wide(math::ordered_sum(large, small)); }
SAMEBITS_INLINE Word2 product(double a, double b) { return from_wide(math::exact_product(a, b)); }
SAMEBITS_INLINE double rounded(Word2 x) { return x.high + x.low; }

SAMEBITS_INLINE Word2 operator-(Word2 x) { return {-x.high, -x.low}; }
SAMEBITS_INLINE Word2 operator+(Word2 a, Word2 b) {
  const Word2 highs = sum(a.high, b.high);
  return ordered_sum(highs.high, highs.low + (a.low + b.low));
}
SAMEBITS_INLINE Word2 operator+(Word2 a, double b) {
  const Word2 highs = sum(a.high, b);
  return ordered_sum(highs.high, highs.low + a.low);
}
SAMEBITS_INLINE Word2 operator-(Word2 a, Word2 b) { return a + -b; }
SAMEBITS_INLINE Word2 operator-(Word2 a, double b) { return a + -b; }
SAMEBITS_INLINE Word2 operator*(Word2 a, Word2 b) { return from_wide(math::wide_multiply(to_wide(a), to_wide(b))); }
SAMEBITS_INLINE Word2 operator*(Word2 a, double b) {
  const Word2 highs = product(a.high, b);
  return {highs.high, fma(a.low, b, highs.low)};
}
SAMEBITS_INLINE Word2 operator/(Word2 a, Word2 b) { return from_wide(math::wide_divide(to_wide(a), to_wide(b))); }
SAMEBITS_INLINE Word2 operator/(Word2 a, double b) { return a / Word2{b}; }
SAMEBITS_INLINE Word2 root(Word2 x) { return x.high == 0 ? x : from_wide(math::wide_sqrt(to_wide(x))); }
SAMEBITS_INLINE Word2 magnitude(Word2 x) { return x.high < 0 ? -x : x; }

// The nearest integer, for |x| < 2^51.
SAMEBITS_INLINE double nearest(double x) { return (x + math::kRounder<double>)-math::kRounder<double>; }
// For n from -1022 to 1023.
SAMEBITS_INLINE double two_to(int n) { return from_bits(static_cast<std::uint64_t>(n + 1023) << 52); }
// The n for which 2^n <= |x| < 2^(n + 1). x is not zero.
SAMEBITS_INLINE int exponent_of(double x) {
  const bool is_subnormal = abs(x) < 0x1p-1022;
  return static_cast<int>(to_bits(abs(is_subnormal ? x * 0x1p64 : x)) >> 52) - (is_subnormal ? 1087 : 1023);
}
// x 2^n, for |n| <= 2044.
SAMEBITS_INLINE double shifted(double x, int n) { return x * two_to(n / 2) * two_to(n - n / 2); }
SAMEBITS_INLINE Word2 shifted(Word2 x, int n) { return {shifted(x.high, n), shifted(x.low, n)}; }

// x 2^n rounded once, also where that is subnormal. x is zero, or far from both ends of the range.
inline double rounded_shifted(Word2 x, int n) {
  if (n > -200 && n < 200) return rounded(x) * two_to(n);
  if (x.high == 0) return x.high;
  const int own = exponent_of(x.high);
  const int total = own + n;
  if (total > 1024) return copysign(kInfinity, x.high);
  const Word2 significand = shifted(x, -own);
  if (total > -1023) return shifted(rounded(significand), total);
  if (total < -1080) return shifted(significand.high, -1080);
  // Adding one rounds at the last place of subnormal numbers.
  const Word2 fraction = shifted(magnitude(significand), total + 1022);
  return copysign((rounded(fraction + 1.0) - 1) * 0x1p-1022, x.high);
}

// first + x (second + x (...))
SAMEBITS_INLINE double series(double /*x*/, double last) { return last; }
template <class... Others>
SAMEBITS_INLINE double series(double x, double first, double second, Others... others) {
  return fma(series(x, second, others...), x, first);
}

}  // namespace samebits::libm::SAMEBITS_ISA
SAMEBITS_END_KERNELS
