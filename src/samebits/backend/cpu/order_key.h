#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace samebits::cpu {

// An integer that orders elements as graph::ordered_before does, and compares without a branch.
template <class T>
std::uint64_t order_key(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    constexpr int kSignBit = 8 * sizeof(T) - 1;
    const auto bits = std::bit_cast<Bits>(value);
    const Bits flip = (Bits{0} - (bits >> kSignBit)) | (Bits{1} << kSignBit);
    return (bits ^ flip) | (Bits{0} - Bits{value != value});
  } else {
    return static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(std::numeric_limits<T>::lowest());
  }
}

}  // namespace samebits::cpu
