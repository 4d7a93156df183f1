// Each instruction set's conversions to and from the storage types, against the formats' definitions.

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "math/instruction_sets.h"
#include "samebits/core/dtype.h"

namespace samebits::test {
namespace {

template <Half T>
double magnitude_of(int bits) {
  constexpr int kFraction = std::is_same_v<T, Float16> ? 10 : 7;
  constexpr int kBias = std::is_same_v<T, Float16> ? 15 : 127;
  const int exponent = bits >> kFraction;
  const int significand = bits % (1 << kFraction) + (exponent > 0 ? 1 << kFraction : 0);
  return std::ldexp(significand, (exponent > 0 ? exponent : 1) - kBias - kFraction);
}

template <class To, class From>
std::vector<To> cast_all(const InstructionSet& set, const std::vector<From>& values) {
  std::vector<To> results(values.size());
  set.tile_function(graph::Op::Cast, dtype_of<From>(), dtype_of<To>())(results.data(), {{values.data()}, 0},
                                                                       static_cast<std::int64_t>(values.size()));
  return results;
}

template <Half T, class Wide>
void check_both_ways() {
  constexpr Wide kInfinity = std::numeric_limits<Wide>::infinity();
  std::vector<Wide> given{std::numeric_limits<Wide>::quiet_NaN(), -std::numeric_limits<Wide>::quiet_NaN()};
  std::vector<int> rounded{T::kNanBits, T::kNanBits};
  const auto expect = [&](Wide value, int bits) {
    given.insert(given.end(), {value, -value});
    rounded.insert(rounded.end(), {bits, bits | 0x8000});
  };
  std::vector<T> stored;
  for (int bits = 0; bits < T::kInfinityBits; ++bits) {
    const auto tie = static_cast<Wide>((magnitude_of<T>(bits) + magnitude_of<T>(bits + 1)) / 2);
    expect(std::nextafter(tie, Wide{0}), bits);
    expect(tie, bits + bits % 2);
    expect(std::nextafter(tie, kInfinity), bits + 1);
    stored.push_back({static_cast<std::uint16_t>(bits | 0x8000)});
  }
  expect(std::numeric_limits<Wide>::max(), T::kInfinityBits);
  expect(kInfinity, T::kInfinityBits);

  for (const InstructionSet& set : instruction_sets()) {
    const std::vector<T> narrowed = cast_all<T>(set, given);
    for (std::size_t i = 0; i < given.size(); ++i) ASSERT_EQ(narrowed[i].bits, rounded[i]) << set.name << given[i];
    const std::vector<Wide> widened = cast_all<Wide>(set, stored);
    for (int bits = 0; bits < T::kInfinityBits; ++bits) ASSERT_EQ(widened[bits], -magnitude_of<T>(bits)) << set.name;
    const std::vector<Wide> special = cast_all<Wide, T>(set, {{T::kInfinityBits}, {T::kInfinityBits + 1}});
    EXPECT_TRUE(special[0] == kInfinity && std::isnan(special[1])) << set.name;
  }
}

TEST(Half, Float16RoundsOnceToEven) {
  check_both_ways<Float16, float>();
  check_both_ways<Float16, double>();
}

TEST(Half, BFloat16RoundsOnceToEven) {
  check_both_ways<BFloat16, float>();
  check_both_ways<BFloat16, double>();
}

}  // namespace
}  // namespace samebits::test
