// Takes whole quarter turns out of an angle.
#pragma once

#include <cstdint>

#include "samebits/math/polynomial.h"
#include "samebits/math/wide.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::math {
inline namespace SAMEBITS_ISA {

// The angle quadrant pi/2 + rest, with |rest| at most a little over pi/4. Only the quadrant's low two bits count.
template <class V>
struct ReducedAngle {
  BitsOf<V> quadrant;
  Wide<V> rest;
};

// Up to here, three words of pi/2 are enough.
template <Real T>
inline constexpr T kLargeAngle = by_width<T>(0x1p18F, 0x1p40);

// Cody and Waite's reduction, for |x| <= kLargeAngle. Unless kWide, the rest may be off by half an ULP.
template <bool kWide, class V, class T = ElementOf<V>>
SAMEBITS_INLINE ReducedAngle<V> reduce_angle(V x) {
  using C = Coefficients<T>;
  const V rounded = fma(x, C::kTwoOverPi[0], kRounder<T>);
  const V n = rounded - kRounder<T>;
  const V first = fnma(n, C::kHalfPi[0], x);  // exact
  if constexpr (kWide) {
    const Wide<V> second = exact_product(n, V(-C::kHalfPi[1]));
    const Wide<V> rest = ordered_sum(first, second.high);
    return {to_bits(rounded), {rest.high, rest.low + fnma(n, C::kHalfPi[2], second.low)}};
  } else {
    return {to_bits(rounded), {fnma(n, C::kHalfPi[1], first), n * -C::kHalfPi[2]}};
  }
}

// Payne and Hanek's reduction, for a finite x >= 2^18: the significand times the 192 bits of 2/pi that matter mod 4.
inline ReducedAngle<double> reduce_large_angle(double x) {
  constexpr int kLimbs = 6;
  constexpr std::uint64_t kImplicitBit = std::uint64_t{1} << 52;
  const std::uint64_t significand = (to_bits(x) & (kImplicitBit - 1)) | kImplicitBit;
  const int exponent = static_cast<int>(to_bits(x) >> 52) - 1075;
  const int first_bit = exponent + 62;  // the bit of the table that has weight 2 once scaled by 2^exponent

  std::uint32_t window[kLimbs];  // least significant first, like the product
  for (int i = 0; i < kLimbs; ++i) {
    const int word = first_bit / 32 + kLimbs - 1 - i;
    const std::uint64_t both = (std::uint64_t{kTwoOverPiBits[word]} << 32) | kTwoOverPiBits[word + 1];
    window[i] = static_cast<std::uint32_t>(both >> (32 - first_bit % 32));
  }
  std::uint32_t product[kLimbs] = {};
  for (int half = 0; half < 2; ++half) {
    const std::uint64_t factor = static_cast<std::uint32_t>(significand >> (32 * half));
    std::uint64_t carry = 0;
    for (int i = half; i < kLimbs; ++i) {
      carry += factor * window[i - half] + product[i];
      product[i] = static_cast<std::uint32_t>(carry);
      carry >>= 32;
    }
  }

  // The top two bits are the quadrant. What follows, read as a signed fraction, is the distance to the nearest one.
  const std::uint32_t top = product[kLimbs - 1];
  Wide<double> fraction{static_cast<std::int32_t>(top << 2) * 0x1p-32, 0.0};
  double weight = 0x1p-30;
  for (int i = kLimbs - 2; i >= 0; --i) {
    weight *= 0x1p-32;
    fraction = wide_add(fraction, Wide<double>{product[i] * weight, 0.0});
  }
  return {(top + (1U << 29)) >> 30, wide_multiply(fraction, wide_constant<double>(Coefficients<double>::kHalfPi))};
}

// kFunction of a scalar angle above kLargeAngle.
template <auto kFunction, Real T>
SAMEBITS_NOINLINE T of_large_angle(T x) {
  if (x == kInfinity<T>) return kNan<T>;
  const ReducedAngle<double> angle = reduce_large_angle(x);
  const T high = static_cast<T>(angle.rest.high);
  const T low = static_cast<T>((angle.rest.high - high) + angle.rest.low);
  return kFunction(ReducedAngle<T>{static_cast<BitsOf<T>>(angle.quadrant), {high, low}});
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
