#pragma once

// What each elementwise primitive means for one element. The reference back end runs exactly this, and every tuned
// kernel gives its bits.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "samebits/graph/op.h"
#include "samebits/math/functions.h"

namespace samebits::graph {

// Whether `a` comes strictly before `b` in the order of max, min and sort: -0 below +0, and NaN above everything.
template <class T>
bool ordered_before(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a) || std::isnan(b)) return !std::isnan(a);
    if (a == b) return std::signbit(a) && !std::signbit(b);
  }
  return a < b;
}

// Whether `candidate`, met later, replaces `best` as the maximum or minimum. The first NaN wins either.
template <bool Largest, class T>
bool supersedes(T candidate, T best) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(candidate) || std::isnan(best)) return !std::isnan(best);
  }
  return Largest ? ordered_before(best, candidate) : ordered_before(candidate, best);
}

namespace detail {

// A negative exponent gives the truncated quotient: 0, unless the base is 1 or -1.
template <class T>
T integer_power(T base, T exponent) {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? T{1} : base) : T{0};
  }
  std::uint64_t result = 1;
  auto square = static_cast<std::uint64_t>(base);
  for (auto rest = static_cast<std::uint64_t>(exponent); rest != 0; rest /= 2, square *= square) {
    if (rest % 2 == 1) result *= square;
  }
  return static_cast<T>(result);
}

// Integers wrap, and nothing traps: a zero divisor, which the ops refuse at the call, gives 0.
template <Op kOp, class T>
T apply_integer(T a, [[maybe_unused]] T b) {
  using Unsigned = std::make_unsigned_t<T>;
  [[maybe_unused]] const auto x = static_cast<Unsigned>(a);
  [[maybe_unused]] const auto y = static_cast<Unsigned>(b);
  [[maybe_unused]] const bool by_minus_one = std::is_signed_v<T> && b == static_cast<T>(-1);
  [[maybe_unused]] const bool negative = std::is_signed_v<T> && x >> (8 * sizeof(T) - 1) != 0;
  if constexpr (kOp == Op::Neg) return static_cast<T>(0 - x);
  if constexpr (kOp == Op::Abs) return negative ? static_cast<T>(0 - x) : a;
  if constexpr (kOp == Op::Not) return static_cast<T>(~x);
  if constexpr (kOp == Op::Add) return static_cast<T>(x + y);
  if constexpr (kOp == Op::Sub) return static_cast<T>(x - y);
  if constexpr (kOp == Op::Mul) return static_cast<T>(x * y);
  if constexpr (kOp == Op::Div) return static_cast<T>(b == 0 ? 0 : by_minus_one ? 0 - x : a / b);
  if constexpr (kOp == Op::Fmod) return static_cast<T>(b == 0 || by_minus_one ? 0 : a % b);
  if constexpr (kOp == Op::Pow) return integer_power(a, b);
  if constexpr (kOp == Op::ShiftLeft) return y < 8 * sizeof(T) ? static_cast<T>(x << y) : T{0};
  if constexpr (kOp == Op::ShiftRight) return static_cast<T>(y < 8 * sizeof(T) ? a >> y : (negative ? -1 : 0));
}

template <Op kOp, class T>
T apply_float(T a, [[maybe_unused]] T b, [[maybe_unused]] T c) {
  if constexpr (kOp == Op::Neg) return -a;
  if constexpr (kOp == Op::Abs) return std::fabs(a);
  if constexpr (kOp == Op::Floor) return std::floor(a);
  if constexpr (kOp == Op::Ceil) return std::ceil(a);
  if constexpr (kOp == Op::Trunc) return std::trunc(a);
  if constexpr (kOp == Op::Round) return std::nearbyint(a);
  if constexpr (kOp == Op::Add) return a + b;
  if constexpr (kOp == Op::Sub) return a - b;
  if constexpr (kOp == Op::Mul) return a * b;
  if constexpr (kOp == Op::Div) return a / b;
  if constexpr (kOp == Op::Fmod) return math::fmod(a, b);
  if constexpr (kOp == Op::Pow) return math::pow(a, b);
  if constexpr (kOp == Op::Atan2) return math::atan2(a, b);
  if constexpr (kOp == Op::Fma) return std::fma(a, b, c);
#define SAMEBITS_APPLY(Enumerator, function) \
  if constexpr (kOp == Op::Enumerator) return math::function(a);
  SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_APPLY)
#undef SAMEBITS_APPLY
}

}  // namespace detail

// Any elementwise op that accepts T, but for the two whose operands differ in type: Cast is convert<To>(a) from
// core/convert.h, and Where is `a ? b : c`. Operands beyond the op's arity are ignored.
template <Op kOp, class T>
auto apply(T a, [[maybe_unused]] T b = T{}, [[maybe_unused]] T c = T{}) {
  static_assert(accepts(kOp, dtype_of<T>()) && kOp != Op::Cast && kOp != Op::Where);
  if constexpr (kOp == Op::Equal) {
    return a == b;
  } else if constexpr (kOp == Op::NotEqual) {
    return a != b;
  } else if constexpr (kOp == Op::Less) {
    return a < b;
  } else if constexpr (kOp == Op::LessEqual) {
    return a <= b;
  } else if constexpr (kOp == Op::Maximum || kOp == Op::Minimum) {
    return supersedes<kOp == Op::Maximum>(b, a) ? b : a;
  } else if constexpr (kOp == Op::And) {
    return static_cast<T>(a & b);
  } else if constexpr (kOp == Op::Or) {
    return static_cast<T>(a | b);
  } else if constexpr (kOp == Op::Xor) {
    return static_cast<T>(a ^ b);
  } else if constexpr (std::is_same_v<T, bool>) {
    static_assert(kOp == Op::Not);
    return !a;
  } else if constexpr (std::is_integral_v<T>) {
    return detail::apply_integer<kOp>(a, b);
  } else {
    return detail::apply_float<kOp>(a, b, c);
  }
}

}  // namespace samebits::graph
