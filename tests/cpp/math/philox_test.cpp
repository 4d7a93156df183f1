#include "samebits/math/philox.h"

#include <Random123/philox.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <random>

#include "math/guarded_page.h"
#include "math/instruction_sets.h"

namespace samebits::test {
namespace {

std::uint32_t oracle_word(std::uint64_t key, std::uint64_t draw, std::uint64_t index) {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto high = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); };
  return r123::Philox4x32()({{low(index / 4), high(index / 4), low(draw), high(draw)}}, {{low(key), high(key)}})
      .v[index % 4];
}

TEST(Philox, MatchesRandom123) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 10000; ++i) {
    const std::uint64_t key = random();
    const std::uint64_t draw = random() >> (i % 64);
    const std::uint64_t index = random() >> (i % 61);
    ASSERT_EQ(math::philox_word(key, draw, index), oracle_word(key, draw, index));
  }
}

// `expected` gives the element at a position. The far starts cross a carry into the counter's second word.
template <class T, class Expected>
void expect_source(graph::Op op, const graph::Args& args, Expected expected) {
  const GuardedPage page;
  for (const InstructionSet& set : instruction_sets()) {
    for (const std::int64_t begin : {0LL, 1LL, 2LL, 3LL, 1001LL, (1LL << 33) - 9, (1LL << 34) - 21}) {
      for (const std::int64_t count : {0, 1, 2, 5, 31, 32, 63, 64, 65, 301}) {
        T* out = page.last<T>(count);
        out[-1] = 77;
        set.source_function(op, dtype_of<T>())(out, args, begin, count);
        ASSERT_EQ(out[-1], 77);
        for (std::int64_t i = 0; i < count; ++i) {
          ASSERT_EQ(out[i], static_cast<T>(expected(begin + i))) << set.name << " from " << begin << " at " << i;
        }
      }
    }
  }
}

TEST(Sources, RandomBitsMatchRandom123) {
  const graph::Args args{0x0123456789ABCDEF, 0xFEDCBA9876543210};
  const auto word = [&](std::uint64_t index) -> std::uint64_t { return oracle_word(args[0], args[1], index); };
  expect_source<std::int32_t>(graph::Op::RandomBits, args, word);
  expect_source<std::int64_t>(graph::Op::RandomBits, args,
                              [&](std::uint64_t i) { return word(2 * i) | word(2 * i + 1) << 32; });
}

TEST(Sources, IotaCountsPositions) {
  expect_source<std::int64_t>(graph::Op::Iota, {}, [](std::int64_t i) { return i; });
}

}  // namespace
}  // namespace samebits::test
