#include "samebits/trace/summary.h"

#include <gtest/gtest.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "samebits/core/array_ref.h"
#include "samebits/trace/summary_elements.h"

namespace samebits::trace {
namespace {

using ElementBytes = std::vector<std::uint8_t>;

// docs/reference/trace.md, word for word, over canonical row-major bytes.
Hash hash_by_definition(ElementType type, const ElementBytes& bytes) {
  ElementBytes top{static_cast<std::uint8_t>(type)};
  for (std::size_t at = 0; at < bytes.size(); at += 16384) {
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits(&bytes[at], std::min<std::size_t>(16384, bytes.size() - at)));
    top.insert(top.end(), std::begin(digest.digest), std::end(digest.digest));
  }
  const XXH128_hash_t hash = XXH3_128bits(top.data(), top.size());
  return {hash.high64, hash.low64};
}

// Finds NaNs by their exponent and fraction fields.
void canonicalize_by_definition(ElementType type, ElementBytes& bytes) {
  if (type == ElementType::Bool) {
    for (std::uint8_t& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  if (type < ElementType::Float16) return;
  const std::size_t width = info(type).size / (type >= ElementType::Complex64 ? 2 : 1);
  const int fraction_bits = width == 8 ? 52 : width == 4 ? 23 : type == ElementType::Float16 ? 10 : 7;
  const std::uint64_t fraction = (std::uint64_t{1} << fraction_bits) - 1;
  const std::uint64_t exponent = ((std::uint64_t{1} << (8 * width - 1)) - 1) & ~fraction;
  for (std::size_t at = 0; at < bytes.size(); at += width) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[at], width);
    if ((bits & exponent) == exponent && (bits & fraction) != 0) bits = exponent | (fraction + 1) / 2;
    std::memcpy(&bytes[at], &bits, width);
  }
}

template <class T>
Summary summary_of_values(const std::vector<T>& values, ElementType type = ElementType::Float32) {
  const auto count = static_cast<std::int64_t>(values.size());
  return summarize({reinterpret_cast<const std::byte*>(values.data()), type, {count}, {sizeof(T)}}, 1);
}

struct SurveyedLayout {
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;
};

TEST(Summary, EqualsItsDefinitionForEveryTypeLayoutThreadCountAndInstructionSet) {
  const SurveyedLayout layouts[] = {
      {{}, {}},
      {{3, 0}, {1, 1}},
      {{7}, {1}},
      {{16384}, {1}},
      {{70001}, {1}},
      {{301, 233}, {1, 301}},                      // transposed
      {{3, 37, 50}, {2000, 1, 40}},                // a batch of transposed slices
      {{2, 4, 33, 64}, {25344, 64, 768, 1}, 256},  // attention's heads
      {{5000}, {-3}, 15000},                       // reversed
      {{40000}, {0}},                              // one element, expanded
      {{150, 384}, {0, 1}},                        // repeated rows
      {{9, 2, 5, 1001}, {0, 0, 1, 5}},             // repeated matrices
      {{300, 100}, {1, 0}},                        // repeated columns
  };
  std::mt19937 random(1);
  ElementBytes memory(16 * 71000);
  // Many bytes of all ones make NaNs of every kind.
  for (std::uint8_t& byte : memory) byte = random() % 8 == 0 ? 0xff : static_cast<std::uint8_t>(random() % 256);
  std::transform(memory.begin(), memory.begin() + 40000, memory.begin(), [](std::uint8_t byte) { return byte & 0x3f; });

  for (std::size_t number = 0; number < std::size(kElementTypes); ++number) {
    const auto type = static_cast<ElementType>(number);
    const auto width = static_cast<std::int64_t>(info(type).size);
    for (const SurveyedLayout& layout : layouts) {
      const auto& [shape, strides, offset] = layout;
      const std::uint8_t* first = memory.data() + offset * width + (shape.size() == 3 ? 1 : 0);  // one is misaligned
      ElementBytes expected;
      for_each_offset(shape, strides, [&](std::int64_t at) {
        expected.insert(expected.end(), first + at * width, first + (at + 1) * width);
      });
      canonicalize_by_definition(type, expected);
      Array array{reinterpret_cast<const std::byte*>(first), type, shape, strides};
      for (std::int64_t& stride : array.strides) stride *= width;
      SCOPED_TRACE(std::string(info(type).name) + samebits::to_string(shape));

      ElementBytes copied(expected.size());
      copy_canonical(array, std::as_writable_bytes(std::span(copied)));
      EXPECT_TRUE(copied == expected);
      const Statistics plain =
          summarize({reinterpret_cast<const std::byte*>(expected.data()), type, {numel(shape)}, {width}}, 1).statistics;
      int threads = 1;
      for (const cpu::Surveyor& surveyor : surveyors()) {
        const Summary summary = summarize(array, threads++, surveyor);
        EXPECT_EQ(summary.hash, hash_by_definition(type, expected));
        const Statistics& found = summary.statistics;
        EXPECT_EQ(std::tie(found.min, found.max, found.mean, found.not_finite),
                  std::tie(plain.min, plain.max, plain.mean, plain.not_finite));
      }
    }
  }
}

TEST(Summary, NoPermutationOrSignFlipKeepsTheHash) {
  std::vector<float> values(3 * 4096);
  std::iota(values.begin(), values.end(), 0.0F);
  std::vector<std::vector<float>> others(4, values);
  std::swap(others[0][1], others[0][33]);
  std::rotate(others[1].begin(), others[1].begin() + 4096, others[1].end());  // whole blocks
  others[2][5] = -others[2][5];
  others[2][4101] = -others[2][4101];
  others[3][0] = -0.0F;
  for (const auto& other : others) EXPECT_NE(summary_of_values(other).hash, summary_of_values(values).hash);
  EXPECT_NE(summary_of_values(values, ElementType::Int32).hash, summary_of_values(values).hash);
}

TEST(Summary, StatisticsAreOfTheFiniteElements) {
  const auto expect = [](const Summary& summary, float min, float max, float mean, std::uint64_t not_finite) {
    const Statistics& found = summary.statistics;
    EXPECT_EQ(std::tie(found.min, found.max, found.not_finite), std::tie(min, max, not_finite));
    EXPECT_NEAR(found.mean, mean, 1e-6 * std::abs(mean));
  };
  std::vector<float> values(5003);
  std::iota(values.begin(), values.end(), -1000.0F);
  expect(summary_of_values(values), -1000, 4002, 1501, 0);
  values.front() = -INFINITY;
  values.back() = NAN;
  expect(summary_of_values(values), -999, 4001, 1501, 2);
  expect(summary_of_values(std::vector(64, 3e38F)), 3e38F, 3e38F, 3e38F, 0);
  expect(summary_of_values(std::vector(3, NAN)), 0, 0, 0, 3);
  expect(summary_of_values<double>({-2, 5, NAN}, ElementType::Float64), -2, 5, 1.5, 1);
  expect(summary_of_values<std::uint16_t>({0xc000, 0x0001, 0x7c00}, ElementType::Float16), -2, 0x1p-24F, -1, 1);
  expect(summary_of_values<std::uint16_t>({0x3f80, 0x4040, 0xffc1}, ElementType::BFloat16), 1, 3, 2, 1);
  expect(summary_of_values<std::int8_t>({-128, 127, 4}, ElementType::Int8), -128, 127, 1, 0);
  expect(summary_of_values<std::uint8_t>({0, 7, 0, 0}, ElementType::Bool), 0, 1, 0.25, 0);
}

TEST(Summary, LeavesTheFloatingPointFlags) {
  const std::vector<float> values(100, std::bit_cast<float>(0x7f800001U));  // signalling
  std::feclearexcept(FE_ALL_EXCEPT);
  summary_of_values(values);
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
}

}  // namespace
}  // namespace samebits::trace
