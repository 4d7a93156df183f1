#pragma once

// float16 and bfloat16 to and from wider types. Rounding is to nearest even, keeps subnormals, and gives every NaN the
// canonical bits. The functions have no branches, so that loops over them vectorise.

#include <bit>
#include <cstdint>
#include <type_traits>

#include "samebits/core/dtype.h"

namespace samebits::half {

[[gnu::always_inline]] constexpr std::uint32_t choose(bool condition, std::uint32_t yes, std::uint32_t no) {
  const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

inline constexpr std::int32_t kFloatInfinity = 0x7f800000;
// The difference between the exponent biases of float32 and float16, in float32's exponent field.
inline constexpr std::int32_t kRebias = (127 - 15) << 23;

template <Half T>
[[gnu::always_inline]] constexpr bool is_nan(T value) {
  return (value.bits & 0x7fff) > T::kInfinityBits;
}

[[gnu::always_inline]] constexpr float widen(BFloat16 value) {
  return std::bit_cast<float>(std::uint32_t{value.bits} << 16);
}

[[gnu::always_inline]] constexpr float widen(Float16 value) {
  const std::int32_t magnitude = value.bits & 0x7fff;
  const std::uint32_t normal = (magnitude << 13) + choose(magnitude >= Float16::kInfinityBits, 2 * kRebias, kRebias);
  const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>((value.bits & 0x8000U) << 16 | choose(magnitude < 0x400, subnormal, normal));
}

template <Half T>
[[gnu::always_inline]] constexpr T narrow(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffffU;
  const auto order = static_cast<std::int32_t>(magnitude);
  std::uint32_t rounded = 0;
  if constexpr (std::is_same_v<T, BFloat16>) {
    rounded = (magnitude + 0x7fff + (magnitude >> 16 & 1)) >> 16;
  } else {
    const std::uint32_t normal = (magnitude - kRebias + 0xfff + (magnitude >> 13 & 1)) >> 13;
    // Floats next to 0.5 are as far apart as float16's subnormals, so the addition does the rounding.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
    rounded = choose(order < std::bit_cast<std::int32_t>(0x1p-14F), subnormal, normal);
    rounded = choose(order >= std::bit_cast<std::int32_t>(0x1p16F), T::kInfinityBits, rounded);
  }
  return {static_cast<std::uint16_t>(choose(order > kFloatInfinity, T::kNanBits, (bits >> 16 & 0x8000U) | rounded))};
}

// Truncates, and sets the last bit if that lost anything. Rounding the result to a type that is at least two bits
// shorter gives what rounding the argument would.
[[gnu::always_inline]] constexpr float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const std::uint64_t exact = std::bit_cast<std::uint64_t>(value) << 1;
  const std::uint64_t kept = std::bit_cast<std::uint64_t>(static_cast<double>(nearest)) << 1;
  const std::uint32_t truncated = std::bit_cast<std::uint32_t>(nearest) - static_cast<std::uint32_t>(kept > exact);
  return std::bit_cast<float>(truncated | static_cast<std::uint32_t>(kept != exact));
}

[[gnu::always_inline]] constexpr float round_to_odd(std::int64_t value) {
  constexpr std::int64_t kExact = std::int64_t{1} << 53;
  constexpr std::int64_t kLowBits = 0x7ff;
  const std::int64_t shortened = (value | ((value & kLowBits) + kLowBits)) & ~kLowBits;
  return round_to_odd(static_cast<double>(value >= -kExact && value <= kExact ? value : shortened));
}

}  // namespace samebits::half
