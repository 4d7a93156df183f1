#include "kernels/matmul_harness.h"

namespace samebits::testing {
namespace {

using graph::NodePtr;
using graph::Op;

enum class Masking { None, Bool, Additive };
constexpr Masking kMaskings[] = {Masking::None, Masking::Bool, Masking::Additive};

struct Case {
  std::int64_t heads = 2;
  std::int64_t queries = 5;
  std::int64_t keys = 7;
  std::int64_t key_width = 8;
  std::int64_t value_width = 16;
  bool causal = false;
  Masking masking = Masking::None;
  bool dropout = false;
  bool any_layout = false;
  double scale = 0.3;
};

// [1, heads, rows, columns] of `element(row, column)`, in either float type.
template <class Element>
NodePtr table(const Shape& shape, DType dtype, const Element& element) {
  const auto at = [&](std::int64_t i) { return element(i / shape[3] % shape[2], i % shape[3]); };
  return dtype == DType::Float32 ? make_input<float>(shape, at) : make_input<double>(shape, at);
}

// The operands of the gradient node; the last is the result's gradient.
std::vector<NodePtr> operands_of(const Case& c, RandomOperands& random) {
  const auto make = [&](std::int64_t rows, std::int64_t columns, DType dtype) {
    return random.make({1, c.heads, rows, columns}, c.any_layout ? random.any_layout() : MatrixLayout::RowMajor, dtype);
  };
  const DType dtype = random.dtype;
  std::vector<NodePtr> operands{make(c.queries, c.key_width, dtype), make(c.keys, c.key_width, dtype),
                                make(c.keys, c.value_width, dtype), graph::scalar(c.scale, dtype)};
  if (c.masking != Masking::None) {
    operands.push_back(make(c.queries, c.keys, c.masking == Masking::Bool ? DType::Bool : dtype));
  }
  if (c.dropout) operands.insert(operands.end(), {make(c.queries, c.keys, DType::Bool), graph::scalar(1.7, dtype)});
  operands.push_back(make(c.queries, c.value_width, dtype));
  return operands;
}

void check(const Case& c, std::vector<NodePtr> operands, const std::vector<int>& threads = {1}) {
  const DType dtype = operands[0]->dtype;
  const graph::Attrs attrs = graph::AttentionOptions{c.causal, c.masking != Masking::None, c.dropout}.attrs();
  const std::int64_t gradients = c.heads * ((c.queries + c.keys) * c.key_width + c.keys * c.value_width);
  if (gradients != 0) {
    EXPECT_TRUE(kernels_match_reference(graph::make(Op::AttentionGrad, dtype, {gradients}, operands, attrs), threads));
  }
  operands.pop_back();
  const Shape result{1, c.heads, c.queries, c.value_width};
  if (numel(result) != 0) {
    EXPECT_TRUE(kernels_match_reference(graph::make(Op::Attention, dtype, result, operands, attrs), threads));
  }
}

void check(const Case& c, const std::vector<int>& threads = {1}) {
  for (const DType dtype : kFloatTypes) {
    RandomOperands random{dtype};
    check(c, operands_of(c, random), threads);
  }
}

TEST(Attention, RandomOptionsAndLayouts) {
  for (int i = 0; i < 180 && !HasFailure(); ++i) {
    RandomOperands random{kFloatTypes[i % 2], i % 5 == 0 ? 0.004 : 0, std::mt19937_64(i)};
    const Case c{.heads = random.between(1, 2),
                 .queries = random.between(1, i % 7 < 3 ? 5 : 45),
                 .keys = random.between(1, 45),
                 .key_width = random.between(1, 18),
                 .value_width = random.between(1, 18),
                 .causal = random.between(0, 1) == 1,
                 .masking = kMaskings[i % 3],
                 .dropout = random.between(0, 2) == 0,
                 .any_layout = random.between(0, 2) != 0};
    check(c, operands_of(c, random));
  }
}

TEST(Attention, WidthsAndKeysAreChunked) {
  check({.heads = 1, .queries = 7, .keys = 18, .key_width = 270, .value_width = 300});
  check({.heads = 1, .queries = 1, .keys = 18, .key_width = 270, .value_width = 272});
  check({.heads = 1, .queries = 70, .keys = 530, .key_width = 3, .value_width = 2});
  check({.heads = 1, .queries = 300, .keys = 5, .causal = true});
  check({.queries = 1, .keys = 600, .key_width = 16, .masking = Masking::Bool});
}

// Masks, dropout and weights that underflow end each row's chunks at other steps.
TEST(Attention, RowsEndTheirOwnChunks) {
  check({.heads = 1, .queries = 13, .keys = 1100, .key_width = 3, .masking = Masking::Bool});
  check({.heads = 1, .queries = 7, .keys = 700, .key_width = 3, .value_width = 70, .dropout = true, .scale = 20});
  check({.heads = 1, .queries = 1100, .keys = 19, .value_width = 3, .masking = Masking::Bool}, {1, 3});
  check({.heads = 2, .queries = 400, .keys = 110, .key_width = 2, .value_width = 2, .causal = true}, {1, 7});
}

// A few elements are NaN or infinite, which takes the loops that leave hidden steps out.
TEST(Attention, SlidingWindowsAndQueriesWithoutAGradient) {
  for (const double special_share : {0.0, 0.0005}) {
    RandomOperands random{DType::Float32, special_share};
    const Case c{.heads = 1, .queries = 380, .keys = 380, .key_width = 2, .value_width = 3, .masking = Masking::Bool};
    std::vector<NodePtr> operands = operands_of(c, random);
    NodePtr& mask = operands[graph::AttentionOptions::kMask];
    mask = make_input<bool>(mask->shape, [&](std::int64_t at) {
      const std::int64_t distance = at / c.keys - at % c.keys;
      return distance >= 0 && distance < 300;
    });
    operands.back() = table(operands.back()->shape, random.dtype, [&](std::int64_t query, std::int64_t column) {
      return query % 20 == 3 || column == query % 3 ? 0 : static_cast<double>(random.between(-99, 99)) / 70;
    });
    check(c, operands);
  }
}

TEST(Attention, ThreadsShareHeadsAndBlocks) {
  check({.heads = 1, .queries = 170, .keys = 150, .causal = true}, {1, 2, 3, 7});
  check({.heads = 1, .queries = 90, .keys = 200, .masking = Masking::Bool, .dropout = true}, {2, 7});
  check({.heads = 6, .queries = 66, .keys = 66, .causal = true}, {2, 3, 7});
}

TEST(Attention, EmptyOperands) {
  for (const Masking masking : kMaskings) {
    check({.keys = 0, .masking = masking, .dropout = true});
    check({.queries = 0, .masking = masking, .scale = -1});
    check({.key_width = 0, .masking = masking});
    check({.value_width = 0, .masking = masking});
  }
}

// Every third key is hidden from all queries and every fifth query sees no key. All that they hold is NaN or infinite.
TEST(Attention, HiddenKeysAndQueriesMayHoldAnything) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t queries : {2, 40}) {
      RandomOperands random{dtype};
      const Case c{.queries = queries, .keys = 37, .causal = queries == 40, .masking = Masking::Additive};
      std::vector<NodePtr> operands = operands_of(c, random);
      const auto spoil = [&](std::size_t operand, std::int64_t period) {
        operands[operand] = table(operands[operand]->shape, dtype, [&](std::int64_t row, std::int64_t column) {
          const double special = column % 2 == 0 ? kInfinity : std::numeric_limits<double>::quiet_NaN();
          return row % period == 1 ? special : static_cast<double>(random.between(-99, 99)) / 70;
        });
      };
      spoil(graph::AttentionOptions::kKey, 3);
      spoil(graph::AttentionOptions::kValue, 3);
      spoil(graph::AttentionOptions::kQuery, 5);
      spoil(operands.size() - 1, 5);
      NodePtr& mask = operands[graph::AttentionOptions::kMask];
      mask = table(mask->shape, dtype, [](std::int64_t query, std::int64_t key) {
        return query % 5 == 1 || key % 3 == 1 ? -kInfinity : 0.25;
      });
      check(c, operands);
    }
  }
}

// The forward kernel skips the keys before and after those that the mask leaves to a head, or to a block of queries.
TEST(Attention, MasksWithHiddenMargins) {
  for (int i = 0; i < 72 && !HasFailure(); ++i) {
    RandomOperands random{kFloatTypes[i % 2], 0, std::mt19937_64(i)};
    const Case c{.queries = i % 3 == 0 ? random.between(33, 70) : random.between(1, 4),
                 .keys = random.between(1, 70),
                 .key_width = 4,
                 .value_width = i % 5 == 0 ? 3 : 16,
                 .causal = random.between(0, 2) == 0,
                 .masking = i % 4 < 2 ? Masking::Bool : Masking::Additive,
                 .dropout = random.between(0, 3) == 0,
                 .any_layout = random.between(0, 1) == 0};
    const std::int64_t first = random.between(0, c.keys);
    const std::int64_t count = random.between(-3, 25);
    const auto sees = [&](std::int64_t at) {
      const std::int64_t key = at % c.keys - at / (c.keys * c.queries) * 5;
      return key >= first && key < first + count + at / c.keys % c.queries / 2 && key % 7 != 3;
    };
    const auto added = [&](std::int64_t at) { return sees(at) ? 0.0 : -std::numeric_limits<double>::infinity(); };
    const Shape shape{1, c.heads, c.queries, c.keys};
    std::vector<NodePtr> operands = operands_of(c, random);
    operands[graph::AttentionOptions::kMask] = c.masking == Masking::Bool       ? make_input<bool>(shape, sees)
                                               : random.dtype == DType::Float32 ? make_input<float>(shape, added)
                                                                                : make_input<double>(shape, added);
    check(c, operands);
  }
}

TEST(Attention, WeightsUnderflow) { check({.queries = 20, .keys = 40, .causal = true, .scale = 90}); }

}  // namespace
}  // namespace samebits::testing
