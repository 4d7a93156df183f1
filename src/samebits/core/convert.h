#pragma once

#include <limits>
#include <type_traits>

namespace samebits {

// The contract's conversion between element types: integers wrap, float to integer truncates and saturates with NaN
// giving 0, and to bool tests for non-zero.
template <class To, class From>
constexpr To convert(From value) {
  if constexpr (std::is_same_v<To, bool>) {
    return value != From{0};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To kLowest = std::numeric_limits<To>::lowest();
    constexpr To kHighest = std::numeric_limits<To>::max();
    if (value >= static_cast<From>(kHighest)) return kHighest;
    if (value > static_cast<From>(kLowest)) return static_cast<To>(value);
    return value <= static_cast<From>(kLowest) ? kLowest : To{0};
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace samebits
