// pow.
#pragma once

#include "samebits/math/exponential.h"
#include "samebits/math/logarithm.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V pow(V x, V y) {
  const V base = abs(x);
  // Any base but 1 has long overflowed or underflowed by here, and the product below stays finite.
  constexpr T kHuge = T{0x1p70};
  const Wide<V> product = wide_multiply(wide_log(base), Wide<V>{clamp(y, -kHuge, kHuge), V(T{0})});
  const V bounded = clamp(product.high, kExpUnderflow<T>, kExpOverflow<T>);
  const ExpParts<V> parts = exp_parts(Wide<V>{bounded, select(bounded == product.high, product.low, T{0})});
  V result = times_power_of_two(exp_significand(parts, V(T{1})).high, parts.exponent);

  result = select(base == T{0}, select(y < T{0}, kInfinity<T>, T{0}), result);
  result = select(base == kInfinity<T>, select(y < T{0}, T{0}, kInfinity<T>), result);
  const auto integer = trunc(y) == y;
  const auto odd = integer && trunc(y * T{0.5}) * T{2} != y;
  result = select(odd, copysign(result, x), result);
  const auto undefined = (x < T{0} && base != kInfinity<T> && !integer) || is_nan(x) || is_nan(y);
  return select(y == T{0} || x == T{1}, T{1}, select(undefined, kNan<T>, result));
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
