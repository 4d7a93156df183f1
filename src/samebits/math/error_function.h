// erf and erfc.
#pragma once

#include "samebits/math/exponential.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V erf(V x) {
  using C = Coefficients<T>;
  constexpr T kBiasedRounder = kRounder<T> + kExponentBias<T>;
  const V a = lesser(V(by_width<T>(4, 6)), abs(x));
  const V near = fma(polynomial<C::kErf>(a * a), a, a);
  const V logarithm = polynomial<C::kErfTail>(a - T{1});
  const V rounded = logarithm + kBiasedRounder;
  const V far = fnma(exp2_reduced(logarithm - (rounded - kBiasedRounder)), from_exponent(to_bits(rounded)), T{1});
  return copysign(select(a < T{1}, near, far), x);
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V erfc(V x) {
  using C = Coefficients<T>;
  const V one(T{1});
  const V a = lesser(V(by_width<T>(11, 28)), abs(x));
  const Wide<V> complement = ordered_sum(one, -x);
  const V near = complement.high + fnma(polynomial<C::kErf>(a * a), x, complement.low);

  const ExpParts<V> gaussian = exp_parts(exact_product(-a, a));
  const Wide<V> scaled = ordered_sum(one, polynomial<C::kErfc>((a - T{2}) / (a + T{2})));
  const Wide<V> ratio = wide_divide(wide_multiply(scaled, exp_significand(gaussian, one)), ordered_sum(a + a, one));
  const V far = times_power_of_two(narrow(ratio), gaussian.exponent);
  return select(a < T{0.5}, near, select(x < T{0}, T{2} - far, far));
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
