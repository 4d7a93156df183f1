// fmod, which is exact.
#pragma once

#include "samebits/math/polynomial.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

// a mod b for positive a and b whose quotient is below kIntegerLimit. The rounded quotient is at most one too large,
// and either remainder is representable.
template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V short_remainder(V a, V b) {
  const V rest = fnma(trunc(a / b), b, a);
  return select(a < b, a, select(rest < T{0}, rest + b, rest));
}

// Long division, for any positive finite a and b.
template <Real T>
SAMEBITS_NOINLINE T long_remainder(T a, T b) {
  constexpr T kRadix = kIntegerLimit<T> / 2;
  T divisor = b;
  while (a / divisor >= kIntegerLimit<T>) divisor *= kRadix;
  while (divisor > b) {
    a = short_remainder(a, divisor);
    divisor /= kRadix;
  }
  return short_remainder(a, b);
}

template <class V, class T = ElementOf<V>>
SAMEBITS_INLINE V fmod(V x, V y) {
  const V a = abs(x);
  const V b = abs(y);
  const auto long_quotient = a / b >= kIntegerLimit<T> && a < kInfinity<T> && b > T{0};
  return copysign(patch_lanes<long_remainder<T>>(long_quotient, short_remainder(a, b), a, b), x);
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
