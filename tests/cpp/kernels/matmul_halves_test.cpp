// Products whose operands are stored as float16 or bfloat16, against the reference's product of their float32 values.

#include <cmath>
#include <tuple>

#include "kernels/matmul_harness.h"
#include "samebits/core/convert.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {
namespace {

using graph::NodePtr;
using graph::Op;

constexpr DType kHalfTypes[] = {DType::BFloat16, DType::Float16};

NodePtr widened_product(const NodePtr& a, const NodePtr& b) {
  return graph::make(Op::Matmul, {graph::cast(a, DType::Float32), graph::cast(b, DType::Float32)});
}

::testing::AssertionResult matches_widened(const NodePtr& a, const NodePtr& b, const std::vector<int>& threads = {1}) {
  const NodePtr wide = widened_product(a, b);
  const BufferPtr expected = run_capture(graph::capture(std::vector{wide}), reference::backend(), 1).back();
  const DirectCall direct(*wide, {a, b});
  for (const backend::Backend* backend : cpu::backends()) {
    for (const int count : threads) {
      auto same =
          kernel_gives(product_kernel(backend->name(), Op::Matmul, a->dtype), direct, count, *wide, expected->data());
      if (same) continue;
      return same << " in " << to_string(a->dtype) << to_string(a->shape) << " by " << to_string(b->shape) << " on "
                  << backend->name() << " with " << count << " threads";
    }
  }
  return ::testing::AssertionSuccess();
}

// Random signs and digits, with exponents from `least` to `least + 2`, and a tenth zeros.
NodePtr bfloat16_matrix(std::int64_t rows, std::int64_t columns, int least, bool is_transposed,
                        std::mt19937_64& random) {
  auto buffer = std::make_shared<Buffer>(static_cast<std::size_t>(rows * columns) * sizeof(BFloat16));
  auto* values = reinterpret_cast<BFloat16*>(buffer->data());
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    const double digits = (random() % 2 == 0 ? 1 : -1) * (1 + static_cast<double>(random() % 128) / 128);
    values[i] =
        convert<BFloat16>(random() % 10 == 0 ? 0.0 : std::ldexp(digits, least + static_cast<int>(random() % 3)));
  }
  const NodePtr flat = graph::input(DType::BFloat16, {rows * columns}, buffer);
  return graph::view(flat, {rows, columns}, is_transposed ? Shape{1, rows} : Shape{columns, 1});
}

TEST(HalfMatmul, EveryPairOfLayouts) {
  for (const DType dtype : kHalfTypes) {
    RandomOperands operands{dtype};
    for (const MatrixLayout a : kMatrixLayouts) {
      for (const MatrixLayout b : kMatrixLayouts) {
        for (const auto& [m, k, n] : {std::tuple{53, 21, 70}, {3, 270, 37}, {37, 33, 1}, {7, 0, 5}}) {
          ASSERT_TRUE(matches_widened(operands.make({m, k}, a), operands.make({k, n}, b)));
        }
      }
    }
  }
}

TEST(HalfMatmul, OddAndEvenDepthsAroundChunks) {
  std::mt19937_64 random(2);
  for (const std::int64_t k : {1, 2, 31, 32, 33, 255, 256, 257, 514}) {
    for (int layouts = 0; layouts < 4; ++layouts) {
      ASSERT_TRUE(matches_widened(bfloat16_matrix(17, k, -3, layouts % 2 == 1, random),
                                  bfloat16_matrix(k, 19, -3, layouts / 2 == 1, random)));
    }
  }
}

TEST(HalfMatmul, ThreadsShareRowsColumnsAndChunks) {
  std::mt19937_64 random(3);
  for (const auto& [m, k, n] : {std::tuple{151, 270, 277}, {601, 40, 17}, {7, 12000, 10}}) {
    EXPECT_TRUE(matches_widened(bfloat16_matrix(m, k, 0, m == 601, random), bfloat16_matrix(k, n, 0, false, random),
                                {2, 3, 7}));
  }
}

TEST(HalfMatmul, FewRowsTimesATransposedMatrix) {
  for (const DType dtype : kHalfTypes) {
    RandomOperands operands{dtype};
    for (const auto& [m, k, n] : {std::tuple{1, 512, 128}, {2, 64, 129}, {5, 257, 143}, {8, 531, 200}, {9, 65, 130}}) {
      EXPECT_TRUE(matches_widened(operands.make({m, k}, operands.any_layout()),
                                  operands.make({k, n}, MatrixLayout::Transposed), {1, 3}));
    }
  }
}

TEST(HalfMatmul, FewRowsTakePairs) {
  std::mt19937_64 random(6);
  for (const auto& [m, k, n] : {std::tuple{2, 64, 128}, {3, 288, 150}, {7, 256, 160}, {8, 544, 700}}) {
    EXPECT_TRUE(
        matches_widened(bfloat16_matrix(m, k, -3, false, random), bfloat16_matrix(k, n, -3, true, random), {1, 3}));
  }
  for (const int left : {-130, -60, 61}) {
    for (const int sum : {-135, -126, -120, -113, -112, 0}) {
      EXPECT_TRUE(matches_widened(bfloat16_matrix(4, 64, left, false, random),
                                  bfloat16_matrix(64, 128, std::min(sum - left, 120), true, random)))
          << "exponents " << left << " and " << sum - left;
    }
  }
}

// The instruction for pairs flushes subnormal numbers. Short chains of these products cancel into that range, from
// well above the least exponents that it may be used for to well below, and with subnormal operands.
TEST(HalfMatmul, AroundTheSubnormalEdge) {
  std::mt19937_64 random(4);
  for (const int left : {-130, -127, -126, -60, 5}) {
    for (int sum = -135; sum <= -105; ++sum) {
      for (const std::int64_t k : {2, 5}) {
        ASSERT_TRUE(matches_widened(bfloat16_matrix(50, k, left, sum % 2 == 0, random),
                                    bfloat16_matrix(k, 33, sum - left, sum % 3 == 0, random)))
            << "exponents " << left << " and " << sum - left;
      }
    }
  }
}

// (1 + 2^-7)^2 - (1 + 2^-6) is 2^-14, the least that two products can leave.
TEST(HalfMatmul, TheLeastDifferenceOfTwoProducts) {
  const auto matrix = [](const Shape& shape, double first, double second, int exponent) {
    auto buffer = std::make_shared<Buffer>(2 * sizeof(BFloat16));
    auto* values = reinterpret_cast<BFloat16*>(buffer->data());
    values[0] = convert<BFloat16>(std::ldexp(first, exponent));
    values[1] = convert<BFloat16>(std::ldexp(second, exponent));
    return graph::input(DType::BFloat16, shape, buffer);
  };
  for (int sum = -115; sum <= -110; ++sum) {
    EXPECT_TRUE(matches_widened(matrix({1, 2}, 1 + 0x1p-7, -1, -50), matrix({2, 1}, 1 + 0x1p-7, 1 + 0x1p-6, sum + 50)))
        << sum;
  }
}

TEST(HalfMatmul, SpecialValuesAndOverflow) {
  for (const DType dtype : kHalfTypes) {
    RandomOperands operands{dtype, 0.02};
    for (const std::int64_t k : {1, 3, 300}) {
      ASSERT_TRUE(matches_widened(operands.make({2, 60, k}), operands.make({2, k, 40}, operands.any_layout())));
    }
  }
  std::mt19937_64 random(5);
  EXPECT_TRUE(matches_widened(bfloat16_matrix(20, 9, 61, false, random), bfloat16_matrix(9, 20, 62, false, random)));
}

TEST(HalfMatmul, ASumOfProducts) {
  for (const DType dtype : kHalfTypes) {
    RandomOperands operands{dtype};
    const NodePtr a = operands.make({9, 70, 5}, MatrixLayout::Transposed);
    const NodePtr b = operands.make({9, 5, 33});
    const NodePtr sum = graph::make(Op::MatmulSum, DType::Float32, {70, 33},
                                    {graph::cast(a, DType::Float32), graph::cast(b, DType::Float32)});
    const BufferPtr expected = run_capture(graph::capture(std::vector{sum}), reference::backend(), 1).back();
    for (const backend::Backend* backend : cpu::backends()) {
      EXPECT_TRUE(kernel_gives(product_kernel(backend->name(), Op::MatmulSum, dtype), DirectCall(*sum, {a, b}), 2, *sum,
                               expected->data()));
    }
  }
}

TEST(HalfMatmul, APlanWidensNothingBeforehand) {
  RandomOperands operands{DType::BFloat16};
  const auto product = [&] {
    const NodePtr a = graph::permute(graph::cast(operands.make({40, 30}), DType::Float32), {1, 0});
    const NodePtr b = graph::cast(operands.make({40, 20}, MatrixLayout::Transposed), DType::Float32);
    return std::vector{graph::make(Op::Matmul, {a, b})};
  }();
  const graph::Capture capture = graph::capture(product);
  const backend::Backend& tuned = *cpu::backends().back();
  EXPECT_EQ(tuned.compile(decode(capture.key))->kernel_count(), 1U);
}

}  // namespace
}  // namespace samebits::testing
