// log, log1p, log2 and log10.
#pragma once

#include "samebits/math/polynomial.h"
#include "samebits/math/wide.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

// x = 2^exponent (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2).
template <class V>
struct LogParts {
  V exponent;
  V fraction;
};

// For a positive normal x.
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE LogParts<V> split_normal(V x) {
  constexpr auto kLowest = to_bits(Coefficients<T>::kSqrtHalf[0]);
  constexpr auto kFractionMask = (BitsOf<T>{1} << kFractionBits<T>)-1;
  const auto shifted = to_bits(x) + (to_bits(T{1}) - kLowest);
  const V exponent = from_bits(shift_right<kFractionBits<T>>(shifted) | to_bits(kIntegerLimit<T>));
  return {exponent - (kIntegerLimit<T> + kExponentBias<T>), from_bits((shifted & kFractionMask) + kLowest) - T{1}};
}

template <Real T>
inline constexpr T kSmallestNormal = by_width<T>(0x1p-126F, 0x1p-1022);

// For a positive finite x.
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE LogParts<V> split_positive(V x) {
  const auto subnormal = x < kSmallestNormal<T>;
  const LogParts<V> parts = split_normal(select(subnormal, x * kIntegerLimit<T>, x));
  return {select(subnormal, parts.exponent - T{kFractionBits<T>}, parts.exponent), parts.fraction};
}

// `logarithm` where x is positive and finite, and C's special values elsewhere.
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V with_log_special_values(V x, V logarithm) {
  const V outside = select(x == T{0}, -kInfinity<T>, kNan<T>);
  return select(x > T{0}, select(x == kInfinity<T>, x, logarithm), outside);
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V log_of_parts(const LogParts<V>& parts) {
  const V f = parts.fraction;
  return fma(parts.exponent, Coefficients<T>::kLn2[0], fma(polynomial<Coefficients<T>::kLog>(f) * f, f, f));
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V log(V x) {
  // Both paths give a normal number the same bits.
  if (all(x >= kSmallestNormal<T> && x < kInfinity<T>)) return log_of_parts(split_normal(x));
  return with_log_special_values(x, log_of_parts(split_positive(x)));
}

// log(2^extra_exponent x), for a positive normal x.
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V log_of_wide(const Wide<V>& x, V extra_exponent) {
  using C = Coefficients<T>;
  const LogParts<V> parts = split_normal(x.high);
  const V f = parts.fraction;
  const V exponent = parts.exponent + extra_exponent;
  const V small = fma(exponent, C::kLn2[1], x.low / x.high);
  return fma(exponent, C::kLn2[0], f + fma(polynomial<C::kLog>(f) * f, f, small));
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V log1p(V x) {
  const V sum = x + T{1};
  // The low word is exact until x is too large for it to matter.
  const V logarithm = log_of_wide(Wide<V>{sum, x - (sum - T{1})}, V(T{0}));
  return with_log_special_values(sum, copysign(logarithm, x));
}

// log(x) with about ten bits to spare, for a positive finite x: 2 atanh(f / (2 + f)) in double words.
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE Wide<V> wide_log(V x) {
  using C = Coefficients<T>;
  const V zero(T{0});
  const LogParts<V> parts = split_positive(x);
  const Wide<V> s = wide_divide(Wide<V>{parts.fraction, zero}, ordered_sum(V(T{2}), parts.fraction));
  const Wide<V> square = wide_multiply(s, s);
  const Wide<V> series =
      wide_add(wide_constant<V>(C::kThird), Wide<V>{polynomial<C::kLogWide>(square.high) * square.high, zero});
  const Wide<V> half = wide_add(s, wide_multiply(wide_multiply(s, square), series));
  const Wide<V> sum = wide_add(wide_multiply(Wide<V>{parts.exponent, zero}, wide_constant<V>(C::kLn2)),
                               Wide<V>{half.high + half.high, half.low + half.low});
  return ordered_sum(sum.high, sum.low);
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V log2(V x) {
  return with_log_special_values(x, narrow(wide_multiply(wide_log(x), wide_constant<V>(Coefficients<T>::kLog2E))));
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V log10(V x) {
  return with_log_special_values(x, narrow(wide_multiply(wide_log(x), wide_constant<V>(Coefficients<T>::kLog10E))));
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
