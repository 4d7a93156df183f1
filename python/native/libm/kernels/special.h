// The error and gamma functions.
#pragma once

#include "libm/kernels/trigonometric.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::libm::SAMEBITS_ISA {

inline constexpr Word2 kTwoOverRootPi = {0x1.20dd750429b6dp+0, 0x1.1ae3a914fed8p-56};
inline constexpr double kEndOfErfSeries = 2.5;

// 2/sqrt(pi) e^(-x^2) (x + 2x^3/3 + 4x^5/15 + ...), whose terms have one sign.
inline Word2 erf_by_series(double x) {
  const Word2 square = product(x, x);
  Word2 term{x};
  Word2 total = term;
  double n = 1.5;
  for (; abs(term.high) > 0x1p-26 * abs(total.high); ++n) {
    term = term * (square / n);
    total = total + term;
  }
  double tail = 0;
  for (double small = term.high; abs(small) > 0x1p-80 * abs(total.high); ++n) {
    small *= square.high / n;
    tail += small;
  }
  return (total + tail) * kTwoOverRootPi * (wide_expm1(-square) + 1.0);
}

// e^(x^2) erfc(x) by Laplace's continued fraction, for x >= kEndOfErfSeries.
inline Word2 scaled_erfc(double x) {
  constexpr int kWideLevels = 6;
  double inner = x;
  for (int n = 14 + static_cast<int>(400 / (x * x)); n > kWideLevels; --n) inner = x + 0.5 * n / inner;
  Word2 outer{inner};
  for (int n = kWideLevels; n > 0; --n) outer = Word2{0.5 * n} / outer + x;
  return kTwoOverRootPi * 0.5 / outer;
}
// 1 - erfc(x) + offset, for x >= kEndOfErfSeries.
inline double erf_near_one(double x, double offset) {
  if (x > 7) return 1 + offset;
  const Exponential e = exponential(-product(x, x));
  return rounded(-(scaled_erfc(x) * significand_of(e) * two_to(e.exponent)) + (1 + offset));
}

inline double erf(double x) {
  if (abs(x) < 0x1p-100) return rounded_shifted(kTwoOverRootPi * (x * 0x1p500), -500);
  return abs(x) < kEndOfErfSeries ? rounded(erf_by_series(x)) : copysign(erf_near_one(abs(x), 0), x);
}
inline double erfc(double x) {
  if (abs(x) < 0x1p-100) return 1;
  if (abs(x) < kEndOfErfSeries) return rounded(-erf_by_series(x) + 1.0);
  const double limited = math::lesser(x, 30.0);
  return x < 0 ? erf_near_one(-x, 1) : times_exp(scaled_erfc(limited), -product(limited, limited));
}

// log(gamma(1 + d)) by its Taylor series, for |d| <= 2^-7.
inline Word2 log_gamma_near_one(double d) {
  constexpr Word2 kEuler = {0x1.2788cfc6fb619p-1, -0x1.6cb90701fbfabp-58};
  constexpr Word2 kHalfZeta2 = {0x1.a51a6625307d3p-1, 0x1.1873d8912200cp-56};
  // (-1)^k zeta(k) / k, from k = 3
  const double tail = series(d, -0.40068563438653143, 0.27058080842778454, -0.20738555102867398, 0.1695571769974082,
                             -0.1440498967688461, 0.12550966952474304, -0.11133426586956469, 0.1000994575127818);
  return ((kHalfZeta2 + d * tail) * d - kEuler) * d;
}

// For 2^-100 <= x <= 2^900: Stirling's series, from 16 or above.
inline Word2 log_gamma(double x) {
  if (abs(x - 1) <= 0x1p-7) return log_gamma_near_one(x - 1);
  if (abs(x - 2) <= 0x1p-7) return log_gamma_near_one(x - 2) + wide_log({x - 1});
  Word2 z{x};
  Word2 factors{1};
  for (; z.high < 16; z = z + 1.0) factors = factors * z;
  constexpr Word2 kHalfLogTwoPi = {0x1.d67f1c864beb5p-1, -0x1.65b5a1b7ff5dfp-55};
  const Word2 inverse = z.high < 0x1p60 ? Word2{1} / z : Word2{0};
  const double s = inverse.high * inverse.high;
  const double tail = series(s, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156,
                             -3617.0 / 122400, 43867.0 / 244188, -174611.0 / 125400);
  return (z - 0.5) * wide_log(z) - z + kHalfLogTwoPi + (inverse / 12 + inverse.high * s * tail) - wide_log(factors);
}

// log |gamma(x)|, for x <= 2^900 that is no pole.
inline Word2 log_abs_gamma(double x, int* sign) {
  *sign = x < 0 && math::floor(0.5 * x) == 0.5 * math::floor(x) ? 1 : x < 0 ? -1 : 1;
  if (abs(x) < 0x1p-100) return -wide_log({abs(x)});
  if (x > 0) return log_gamma(x);
  // gamma(x) gamma(-x) = -pi / (x sin(pi x))
  const double halves = math::round_even(2 * x);
  const auto quadrant = static_cast<std::uint64_t>(static_cast<std::int64_t>(halves));
  const Word2 sine = sine_and_cosine(quadrant, kPi * (x - 0.5 * halves)).sine;
  return wide_log(magnitude(kPi / (sine * x))) - log_gamma(-x);
}

SAMEBITS_INLINE bool is_pole(double x) { return x < 0 && math::trunc(x) == x; }

inline double lgamma(double x, int* sign) {
  *sign = 1;
  if (is_pole(x)) return kUndefined;
  if (x > 0x1p900) return rounded_shifted((wide_log({x}) - 1.0) * (x * 0x1p-900), 900);
  return rounded(log_abs_gamma(x, sign)) + 0.0;  // the sum is never -0
}
inline double tgamma(double x) {
  if (is_pole(x) || x > 200) return kUndefined;
  int sign = 1;
  const double size = rounded_exp(log_abs_gamma(x, &sign));
  return sign * size;
}

}  // namespace samebits::libm::SAMEBITS_ISA
SAMEBITS_END_KERNELS
