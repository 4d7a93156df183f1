#pragma once

#include <limits>
#include <type_traits>

#include "samebits/core/float8.h"
#include "samebits/core/half.h"

namespace samebits {

// The contract's conversion between element types: integers wrap, float to integer truncates and saturates with NaN
// giving 0, to bool tests for non-zero, and to a float type rounds once. As in PyTorch, a float8 kind is reached
// through float32.
template <class To, class From>
[[gnu::always_inline]] constexpr To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (AnyFloat8<From>) {
    return convert<To>(float8::widen(value));
  } else if constexpr (AnyFloat8<To>) {
    return float8::narrow<To::kFloat8Kind>(convert<float>(value));
  } else if constexpr (Half<From>) {
    return convert<To>(half::widen(value));
  } else if constexpr (Half<To> && (std::is_same_v<From, float> || sizeof(From) == 1)) {
    return half::narrow<To>(static_cast<float>(value));
  } else if constexpr (Half<To>) {
    using Exact = std::conditional_t<std::is_integral_v<From> && sizeof(From) == 8, std::int64_t, double>;
    return half::narrow<To>(half::round_to_odd(static_cast<Exact>(value)));
  } else if constexpr (std::is_same_v<To, bool>) {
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
