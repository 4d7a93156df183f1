// Exponentials, logarithms, powers and roots.
#pragma once

#include "libm/kernels/double_word.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::libm::SAMEBITS_ISA {

inline constexpr int kSteps = 128;
inline Word2 powers_of_two[kSteps];  // 2^(j / 128)
struct LogEntry {
  double inverse;  // near 128 / j
  Word2 log;       // of 1 / inverse
};
inline LogEntry logarithms[kSteps * 3 / 2 + 1];  // from j = 96

inline void fill_exponential_tables() {
  for (int j = 0; j < kSteps; ++j) {
    Word2 total{1};
    for (int n = 26; n > 0; --n) total = total * (kLn2 * (j / double{kSteps})) / n + 1.0;
    powers_of_two[j] = total;
  }
  for (int j = kSteps * 3 / 4; j <= kSteps * 3 / 2; ++j) {
    const double inverse = double{kSteps} / j;
    const Word2 z = sum(1, -inverse) / sum(1, inverse);  // the logarithm is 2 atanh(z)
    Word2 total{0};
    for (int n = 45; n > 0; n -= 2) total = total * z * z + Word2{2} / n;
    logarithms[j] = {inverse, total * z};
  }
}

// The number 2^exponent base (1 + rest).
struct Exponential {
  int exponent;
  Word2 base;
  Word2 rest;
};

// For |x| < 4096.
SAMEBITS_INLINE Exponential exponential(Word2 x) {
  const double n = nearest(x.high * (kSteps / kLn2.high));
  const Word2 r = sum(fnma(n, kLn2.high / kSteps, x.high), fnma(n, kLn2.low / kSteps, x.low));
  const Word2 square = product(r.high, r.high);
  const double tail = square.high * r.high * series(r.high, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040);
  const Word2 head = ordered_sum(r.high, 0.5 * square.high);
  const double low = head.low + (fma(r.high, r.low, fma(0.5, square.low, r.low)) + tail);
  const int steps = static_cast<int>(n);
  return {steps >> 7, powers_of_two[steps & (kSteps - 1)], ordered_sum(head.high, low)};
}
SAMEBITS_INLINE Word2 significand_of(const Exponential& e) { return e.base + e.base * e.rest; }

// factor e^x, rounded. The factor is far from both ends of the range.
inline double times_exp(Word2 factor, Word2 x) {
  if (abs(x.high) > 4000) return rounded_shifted(factor, x.high > 0 ? 4000 : -4000);
  const Exponential e = exponential(abs(x.high) < 0x1p-100 ? Word2{0} : x);
  return rounded_shifted(factor * significand_of(e), e.exponent);
}
inline double rounded_exp(Word2 x) {
  if (abs(x.high) > 800 || abs(x.high) < 0x1p-100) return times_exp({1}, x);
  const Exponential e = exponential(x);
  return rounded_shifted(significand_of(e), e.exponent);
}
// For |x| < 600.
inline Word2 wide_expm1(Word2 x) {
  const Exponential e = exponential(x);
  const Word2 base = e.base * two_to(e.exponent);
  return (base - 1.0) + base * e.rest;
}

// For any x > 0.
inline Word2 wide_log(Word2 x) {
  int exponent = exponent_of(x.high);
  double significand = shifted(x.high, -exponent);
  if (significand >= 1.5) {
    significand *= 0.5;
    ++exponent;
  }
  const LogEntry& entry = logarithms[static_cast<int>(nearest(significand * kSteps))];
  const Word2 near_one = product(significand, entry.inverse);
  const Word2 r = sum(near_one.high - 1, fma(shifted(x.low, -exponent), entry.inverse, near_one.low));
  const Word2 square = r * r;
  const double tail = series(r.high, -1.0 / 4, 1.0 / 5, -1.0 / 6, 1.0 / 7, -1.0 / 8, 1.0 / 9, -1.0 / 10, 1.0 / 11);
  constexpr Word2 kThird = {0x1.5555555555555p-2, 0x1.5555555555555p-56};
  const Word2 cubic = square * r * kThird;
  return (kLn2 * exponent + entry.log) + ((r - square * 0.5) + (cubic + square.high * square.high * tail));
}

SAMEBITS_INLINE double bounded(double x) { return math::clamp(x, -5000.0, 5000.0); }
inline double exp(double x) { return rounded_exp({x}); }
inline double exp2(double x) {
  if (abs(x) < 1100 && x == nearest(x)) return rounded_shifted({1}, static_cast<int>(x));
  return abs(x) < 0x1p-100 ? 1 : rounded_exp(kLn2 * bounded(x));
}
inline double expm1(double x) {
  if (abs(x) < 0x1p-60) return x;
  return x > 100 ? exp(x) : x < -100 ? -1 : rounded(wide_expm1({x}));
}

inline double log(double x) { return x > 0 ? rounded(wide_log({x})) : kUndefined; }
inline double log2(double x) {
  return x > 0 ? rounded(wide_log({x}) * constant(math::Coefficients<double>::kLog2E)) : kUndefined;
}
inline double log10(double x) {
  return x > 0 ? rounded(wide_log({x}) * constant(math::Coefficients<double>::kLog10E)) : kUndefined;
}
inline double log1p(double x) {
  if (abs(x) < 0x1p-60) return x;
  return x > 0x1p100 ? log(x) : x > -1 ? rounded(wide_log(sum(1, x))) : kUndefined;
}

// Exact as long as the result has at most 106 bits, so that a tie such as 10^23 rounds to even.
inline double whole_power(double x, int n) {
  Word2 result{x};
  for (int bit = 30 - __builtin_clz(static_cast<unsigned>(n)); bit >= 0; --bit) {
    result = result * result;
    if ((n >> bit & 1) != 0) result = result * x;
    result = ordered_sum(result.high, result.low);
  }
  return result.high;
}

inline double pow(double x, double y) {
  const bool is_whole = math::trunc(y) == y;
  if (x < 0 && !is_whole) return kUndefined;
  if (y == 2) return x * x;
  if (y == 0.5) return math::sqrt(x);
  if (is_whole && y >= 1 && y <= 64 && abs(exponent_of(x) * y) < 800) return whole_power(x, static_cast<int>(y));
  if (abs(y) < 0x1p-100) return 1;
  const double result = rounded_exp(wide_log({abs(x)}) * math::clamp(y, -0x1p70, 0x1p70));
  return x < 0 && math::trunc(0.5 * y) != 0.5 * y ? -result : result;
}
inline double exp10(double x) { return pow(10, x); }

inline double cbrt(double x) {
  const int thirds = exponent_of(x) / 3;
  const double a = shifted(abs(x), -3 * thirds);
  double y = from_bits(to_bits(a) / 3 + (std::uint64_t{682} << 52));  // a third of the exponent: good to 4 bits
  for (int step = 0; step < 2; ++step) {                              // Halley's method triples that
    const double cube = y * y * y;
    y *= fma(2.0, a, cube) / fma(2.0, cube, a);
  }
  const Word2 square = product(y, y);
  const Word2 cube = square * y;
  return copysign((y - ((cube.high - a) + cube.low) / (3 * square.high)) * two_to(thirds), x);
}

// x^2 + y^2, in units of 4^exponent. One of them may be zero.
struct SumOfSquares {
  Word2 value;
  int exponent;
};
SAMEBITS_INLINE SumOfSquares sum_of_squares(double x, double y) {
  const double large = math::greater(abs(x), abs(y));
  const double small = math::lesser(abs(x), abs(y));
  if (small > 0x1p-200 && large < 0x1p200) return {product(x, x) + product(y, y), 0};
  const int exponent = exponent_of(large);
  const double a = shifted(large, -exponent);
  const double b = small == 0 || exponent - exponent_of(small) > 400 ? 0 : shifted(small, -exponent);
  return {product(a, a) + product(b, b), exponent};
}
inline double hypot(double x, double y) {
  const SumOfSquares squares = sum_of_squares(x, y);
  return rounded_shifted(root(squares.value), squares.exponent);
}

}  // namespace samebits::libm::SAMEBITS_ISA
SAMEBITS_END_KERNELS
