// Functions of a complex argument. The system's call its own real functions directly, so they too need replacing.
#pragma once

#include "libm/functions.h"
#include "libm/kernels/trigonometric.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::libm::SAMEBITS_ISA {

using Number = Complex<double>;

// factor e^x, for a factor of any size up to 1.
inline double damped(Word2 factor, Word2 x) {
  if (factor.high == 0) return factor.high;
  return abs(factor.high) < 0x1p-500 ? times_exp(factor * 0x1p600, x - kLn2 * 600) : times_exp(factor, x);
}
// a b, with the right sign also if it is zero.
inline double signed_product(Word2 a, Word2 b) { return copysign(rounded(a * b), a.high * b.high); }

inline Number cexp(Number z) {
  const SineAndCosine turn = sine_and_cosine(z.imaginary);
  if (z.real == 0) return {rounded(turn.cosine), copysign(rounded(turn.sine), turn.sine.high)};
  if (abs(z.real) > 100 || abs(z.real) < kTiny || abs(z.imaginary) < kTiny) {
    return {damped(turn.cosine, {z.real}), damped(turn.sine, {z.real})};
  }
  const Exponential e = exponential({z.real});
  const Word2 size = significand_of(e) * two_to(e.exponent);
  return {rounded(size * turn.cosine), rounded(size * turn.sine)};
}

// log |z|, for z that is not zero.
inline Word2 log_abs(Number z) {
  const double large = math::greater(abs(z.real), abs(z.imaginary));
  const double small = math::lesser(abs(z.real), abs(z.imaginary));
  if (large > 0.7 && large < 1.1) {  // |z|^2 - 1 may cancel, so its parts are added from the largest down
    const Word2 a = product(large, large);
    const Word2 b = product(small, small);
    const Word2 excess = sum(a.high, -1) + b.high + a.low + b.low;
    if (abs(excess.high) < 0x1p-36) return (excess - 0.5 * excess.high * excess.high) * 0.5;
  }
  const SumOfSquares squares = sum_of_squares(large, small);
  return wide_log(squares.value) * 0.5 + kLn2 * squares.exponent;
}

SAMEBITS_INLINE bool is_zero(Number z) { return z.real == 0 && z.imaginary == 0; }

inline Number clog(Number z) {
  if (is_zero(z)) return {kUndefined, kUndefined};
  return {rounded(log_abs(z)), copysign(atan2(z.imaginary, z.real), z.imaginary)};
}

inline Number cpow(Number z, Number w) {
  if (is_zero(z)) return {kUndefined, kUndefined};
  const Word2 size = log_abs(z);
  const Word2 angle = wide_atan2(z.imaginary, z.real);
  const Word2 growth = size * w.real - angle * w.imaginary;
  const Word2 phase = size * w.imaginary + angle * w.real;
  if (!__builtin_isfinite(rounded(growth) + rounded(phase))) return {kUndefined, kUndefined};
  const SineAndCosine a = sine_and_cosine(phase.high);
  const SineAndCosine b = sine_and_cosine(phase.low);
  return {damped(a.cosine * b.cosine - a.sine * b.sine, growth), damped(a.sine * b.cosine + a.cosine * b.sine, growth)};
}

inline Number csqrt(Number z) {
  if (is_zero(z)) return {0, z.imaginary};
  const SumOfSquares squares = sum_of_squares(z.real, z.imaginary);
  const int half = squares.exponent / 2;
  const bool is_negligible = z.real == 0 || squares.exponent - exponent_of(z.real) > 800;
  const double real = is_negligible ? 0 : shifted(abs(z.real), -2 * half);
  const Word2 larger = root((shifted(root(squares.value), squares.exponent - 2 * half) + real) * 0.5);
  const int own = z.imaginary == 0 ? 0 : exponent_of(z.imaginary);
  const double large = rounded_shifted(larger, half);
  const double small = rounded_shifted(Word2{shifted(abs(z.imaginary), -own)} / larger, own - half - 1);
  return {z.real < 0 ? small : large, copysign(z.real < 0 ? large : small, z.imaginary)};
}

// sinh(x) a and cosh(x) b.
inline Number times_hyperbolic(double x, Word2 a, Word2 b) {
  if (abs(x) > kOneSided) return {damped(x < 0 ? -a : a, -kLn2 + abs(x)), damped(b, -kLn2 + abs(x))};
  const SineAndCosine both = hyperbolic(x);
  return {signed_product(both.sine, a), signed_product(both.cosine, b)};
}
inline Number csinh(Number z) {
  const SineAndCosine turn = sine_and_cosine(z.imaginary);
  return times_hyperbolic(z.real, turn.cosine, turn.sine);
}
inline Number ccosh(Number z) {
  const SineAndCosine turn = sine_and_cosine(z.imaginary);
  const Number swapped = times_hyperbolic(z.real, turn.sine, turn.cosine);
  return {swapped.imaginary, swapped.real};
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y)
inline Number ctanh(Number z) {
  const SineAndCosine turn = sine_and_cosine(z.imaginary);
  if (abs(z.real) > kOneSided) {
    const double size = damped(turn.sine * turn.cosine, kLn2 * 2 - 2 * abs(bounded(z.real)));
    return {copysign(1.0, z.real), size};
  }
  const SineAndCosine both = hyperbolic(z.real);
  const Word2 divisor = both.sine * both.sine + turn.cosine * turn.cosine;
  return {signed_product(both.sine, both.cosine / divisor), signed_product(turn.sine, turn.cosine / divisor)};
}

}  // namespace samebits::libm::SAMEBITS_ISA
SAMEBITS_END_KERNELS
