// Inputs that find the weak spots of elementwise code.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <random>
#include <type_traits>
#include <vector>

#include "samebits/math/lanes.h"

namespace samebits::test {

// Equal bits, with all NaNs as one value.
template <class T>
bool same_value(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return math::to_bits(a) == math::to_bits(b) || (std::isnan(a) && std::isnan(b));
  } else {
    return a == b;
  }
}

template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  if constexpr (std::is_floating_point_v<T>) {
    const T odd_limit = 2 / Limits::epsilon();
    const T nan_with_payload = math::from_bits(math::to_bits(Limits::infinity()) | 0x1FF);
    for (const T x : {T{0},
                      T{0.5},
                      T{1},
                      T{1.5},
                      T{2},
                      T{2.5},
                      T{3},
                      T{255},
                      T{256},
                      T{0x1p31},
                      T{0x1p63},
                      1 - Limits::epsilon() / 2,
                      1 + Limits::epsilon(),
                      odd_limit - 1,
                      odd_limit,
                      Limits::denorm_min(),
                      Limits::min() - Limits::denorm_min(),
                      Limits::min(),
                      Limits::max(),
                      Limits::infinity(),
                      Limits::quiet_NaN(),
                      nan_with_payload}) {
      values.insert(values.end(), {x, -x});
    }
  } else {
    values = {Limits::lowest(), Limits::max()};
    for (const int x : {0, 1, -1, 2, -2, 3, 7, 8, 31, 32, 63, 64, 128, 256, 16777217})
      values.push_back(static_cast<T>(x));
  }
  return values;
}

// Draws from a mix of raw bit patterns, the ranges where formulas change, and the edges of overflow and cancellation.
template <class T>
T sample(std::mt19937_64& random) {
  if constexpr (std::is_floating_point_v<T>) {
    using Limits = std::numeric_limits<T>;
    const double unit = static_cast<double>(random() >> 11) * 0x1p-52 - 1;
    const auto shift = static_cast<int>(random() % (Limits::digits + 4));
    const double values[] = {
        unit,
        unit * 1.25,
        unit * 6.5,
        unit * 30,
        unit * (Limits::max_exponent + 60),
        std::ldexp(unit, shift),
        std::ldexp(unit, -shift),
        std::ldexp(unit, Limits::min_exponent - shift),
        std::copysign(1.0, unit) + std::ldexp(random() % 2 == 0 ? unit : -unit, -shift),
        std::round(std::ldexp(unit, shift)) * (std::numbers::pi / 2),
    };
    const std::size_t choice = random() % (std::size(values) + 2);
    if (choice < std::size(values)) return static_cast<T>(values[choice]);
    return math::from_bits(static_cast<math::BitsOf<T>>(random()));
  } else if constexpr (std::is_same_v<T, bool>) {
    return random() % 2 == 0;
  } else {
    const auto bits = static_cast<T>(random());
    return static_cast<T>(bits >> (random() % (8 * sizeof(T))));
  }
}

// The first (0) or second (1) arguments at which the functions' bits are both checked against MPFR and pinned.
template <class T>
std::vector<T> pinned_arguments(unsigned position) {
  std::mt19937_64 random(position);
  std::vector<T> values(4000);
  for (T& value : values) value = sample<T>(random);
  return values;
}

}  // namespace samebits::test
