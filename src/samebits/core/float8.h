#pragma once

// The float8 kinds to and from float32, without branches. Rounding is to nearest even and keeps subnormals.
//
//   kind      bias  largest  NaN              beyond the largest
//   e4m3fn    7     448      0x7f, 0xff       448
//   e4m3fnuz  8     240      0x80, so no -0   NaN
//   e5m2      15    57344    above 0x7c       infinity
//   e5m2fnuz  16    57344    0x80, so no -0   NaN
//   e8m0fnu   127   2^127    0xff             NaN. It has only powers of two: no sign, no zero, and ties round up

#include <bit>
#include <cstdint>

#include "samebits/core/half.h"

namespace samebits::float8 {

using half::choose;

inline constexpr std::uint32_t kFloatNan = 0x7fc00000;

template <DType kKind>
struct Format {
  static constexpr bool kHasOneZero = kKind == DType::Float8E4M3FNUZ || kKind == DType::Float8E5M2FNUZ;
  static constexpr int kFractionBits = kKind == DType::Float8E4M3FN || kKind == DType::Float8E4M3FNUZ ? 3 : 2;
  static constexpr int kBias = (kFractionBits == 3 ? 7 : 15) + (kHasOneZero ? 1 : 0);
  static constexpr int kDroppedBits = 23 - kFractionBits;
  static constexpr std::int32_t kLargest = kHasOneZero ? 0x7f : (kKind == DType::Float8E4M3FN ? 0x7e : 0x7b);
  // These are bits of a float32.
  static constexpr std::uint32_t kRebias = (127 - kBias) << 23;
  static constexpr std::int32_t kSmallestNormal = (128 - kBias) << 23;
  static constexpr std::uint32_t kSmallest = (128 - kBias - kFractionBits) << 23;
  // The floats next to this one are as far apart as the subnormals.
  static constexpr std::uint32_t kRounder = kSmallest + (23 << 23);
};

template <DType kKind>
[[gnu::always_inline]] constexpr float widen(Float8<kKind> value) {
  const std::uint32_t bits = value.bits;
  if constexpr (kKind == DType::Float8E8M0FNU) {
    return std::bit_cast<float>(choose(bits == 0xff, kFloatNan, choose(bits == 0, 1U << 22, bits << 23)));
  } else {
    using F = Format<kKind>;
    const auto magnitude = static_cast<std::int32_t>(bits & 0x7f);
    const std::uint32_t normal = (magnitude << F::kDroppedBits) + F::kRebias;
    const auto subnormal =
        std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * std::bit_cast<float>(+F::kSmallest));
    std::uint32_t wide = choose(magnitude < (1 << F::kFractionBits), subnormal, normal);
    wide = choose(F::kHasOneZero ? bits == 0x80 : magnitude > F::kLargest, kFloatNan, wide);
    if constexpr (kKind == DType::Float8E5M2) wide = choose(magnitude == F::kLargest + 1, half::kFloatInfinity, wide);
    return std::bit_cast<float>((bits & 0x80) << 24 | wide);
  }
}

template <DType kKind>
[[gnu::always_inline]] constexpr Float8<kKind> narrow(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffffU;
  const auto order = static_cast<std::int32_t>(magnitude);
  if constexpr (kKind == DType::Float8E8M0FNU) {
    const std::uint32_t rounded = choose(order < 3 << 21, 0, (magnitude + (1U << 22)) >> 23);
    return {static_cast<std::uint8_t>(choose(order >= half::kFloatInfinity, 0xff, rounded))};
  } else {
    using F = Format<kKind>;
    const std::uint32_t below_half = (1U << (F::kDroppedBits - 1)) - 1;
    const std::uint32_t normal =
        (magnitude - F::kRebias + below_half + (magnitude >> F::kDroppedBits & 1)) >> F::kDroppedBits;
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + std::bit_cast<float>(+F::kRounder)) -
        F::kRounder;
    const std::uint32_t rounded = choose(order < F::kSmallestNormal, subnormal, normal);
    const bool overflows = static_cast<std::int32_t>(rounded) > F::kLargest;
    const std::uint32_t sign = bits >> 24 & 0x80;
    if constexpr (F::kHasOneZero) {
      return {static_cast<std::uint8_t>(choose(overflows, 0x80, choose(rounded == 0, 0, sign | rounded)))};
    } else {
      const std::uint32_t beyond = F::kLargest + (kKind == DType::Float8E5M2 ? 1 : 0);
      return {static_cast<std::uint8_t>(
          choose(order > half::kFloatInfinity, 0x7f, sign | choose(overflows, beyond, rounded)))};
    }
  }
}

}  // namespace samebits::float8
