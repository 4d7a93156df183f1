// What the kernels that pool rows of a plane share.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "samebits/backend/cpu/simd/simd.h"
#include "samebits/core/array_ref.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Rows are often shorter than a vector, so loads run over a row's end as far as the array's `end` allows.
template <class T>
SAMEBITS_INLINE Vec<T> load_before(const T* from, const T* end) {
  const std::ptrdiff_t room = end - from;
  if (room >= std::ptrdiff_t{kLanes<T>}) [[likely]] {
    return load(from);
  }
  return load_partial(from, static_cast<std::size_t>(std::max<std::ptrdiff_t>(room, 0)));
}

// Flips all but the sign of a negative number, which undoes itself.
template <class Int>
SAMEBITS_INLINE Vec<Int> mirror_negatives(Vec<Int> bits) {
  return bits ^ (shift_right<8 * sizeof(Int) - 1>(bits) & std::numeric_limits<Int>::max());
}

// Integers that order as graph::ordered_before does, with all NaNs equal, and the way back.
template <class T>
SAMEBITS_INLINE auto order_of(Vec<T> x) {
  using Int = math::IntOf<T>;
  return select(is_nan(x), splat(std::numeric_limits<Int>::max()), mirror_negatives<Int>(bit_cast<Int>(x)));
}
template <class T>
SAMEBITS_INLINE Vec<T> value_of_order(Vec<math::IntOf<T>> order) {
  return bit_cast<T>(mirror_negatives<math::IntOf<T>>(order));
}

// Of an operand [1, C, 1, 1].
template <class T>
T channel_value(const ArrayRef& values, std::int64_t channel) {
  return values.as<const T>()[channel * values.strides[1]];
}

// One channel's BatchNorm and ReLU.
template <class T>
struct Rectifier {
  Rectifier() = default;
  // `norm` is three operands: the mean, the scale and the bias.
  Rectifier(const ArrayRef* norm, std::int64_t channel)
      : mean(channel_value<T>(norm[0], channel)),
        scale(channel_value<T>(norm[1], channel)),
        bias(channel_value<T>(norm[2], channel) + T{0}) {}

  SAMEBITS_INLINE Vec<T> normalized(Vec<T> x) const { return (x - mean) * scale + bias; }

  // The bits of the result, which order as it does. Arithmetic makes only quiet NaNs, and they become the least of
  // those.
  SAMEBITS_INLINE auto result_bits(Vec<T> x) const {
    constexpr auto kNan = std::bit_cast<math::BitsOf<T>>(std::numeric_limits<T>::quiet_NaN());
    return bit_cast<math::IntOf<T>>(lesser(to_bits(greater(zero<T>(), normalized(x))), kNan));
  }

  T mean{};
  T scale{};
  T bias{};  // never -0, so neither is a normalized value. The ReLU hides the difference
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
