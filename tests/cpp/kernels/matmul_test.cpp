#include <tuple>

#include "kernels/matmul_harness.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {
namespace {

using graph::NodePtr;
using graph::Op;

NodePtr product(RandomOperands& operands, std::int64_t m, std::int64_t k, std::int64_t n,
                MatrixLayout a = MatrixLayout::RowMajor, MatrixLayout b = MatrixLayout::RowMajor) {
  return graph::make(Op::Matmul, {operands.make({m, k}, a), operands.make({k, n}, b)});
}

TEST(Matmul, EveryTileShape) {
  for (const DType dtype : kFloatTypes) {
    RandomOperands operands{dtype};
    for (std::int64_t m = 1; m <= 14; ++m) {
      for (const std::int64_t n : {1, 2, 4, 7, 8, 10, 16, 24, 32, 33, 48, 63, 64, 81}) {
        ASSERT_TRUE(kernels_match_reference(product(operands, m, 19, n), {1}));
        ASSERT_TRUE(kernels_match_reference(
            product(operands, m, 35, n, MatrixLayout::RowMajor, MatrixLayout::Transposed), {1}));
      }
    }
  }
}

TEST(Matmul, EveryPairOfLayouts) {
  for (const DType dtype : kFloatTypes) {
    RandomOperands operands{dtype};
    for (const MatrixLayout a : kMatrixLayouts) {
      for (const MatrixLayout b : kMatrixLayouts) {
        ASSERT_TRUE(kernels_match_reference(product(operands, 53, 21, 70, a, b)));
        ASSERT_TRUE(kernels_match_reference(product(operands, 3, 270, 37, a, b)));
        ASSERT_TRUE(kernels_match_reference(product(operands, 37, 270, 1, a, b)));
      }
    }
  }
}

TEST(Matmul, ChunkBoundaries) {
  for (const DType dtype : kFloatTypes) {
    RandomOperands operands{dtype};
    for (const std::int64_t k : {0, 1, 255, 256, 257, 512, 513, 800}) {
      ASSERT_TRUE(kernels_match_reference(product(operands, 13, k, 19)));
      ASSERT_TRUE(
          kernels_match_reference(product(operands, 2, k, 19, MatrixLayout::RowMajor, MatrixLayout::Transposed)));
      ASSERT_TRUE(kernels_match_reference(product(operands, 1, k, 1)));
    }
  }
}

TEST(Matmul, ThreadsShareRowsColumnsAndChunks) {
  const std::vector<int> threads{1, 2, 3, 7};
  for (const DType dtype : kFloatTypes) {
    RandomOperands operands{dtype};
    EXPECT_TRUE(kernels_match_reference(product(operands, 110, 260, 140, MatrixLayout::Transposed), threads));
    EXPECT_TRUE(kernels_match_reference(product(operands, 1100, 30, 40), threads));
    EXPECT_TRUE(kernels_match_reference(product(operands, 14, 30, 2100), threads));
    EXPECT_TRUE(kernels_match_reference(
        product(operands, 1, 300, 1100, MatrixLayout::RowMajor, MatrixLayout::Transposed), threads));
    EXPECT_TRUE(kernels_match_reference(product(operands, 7, 12000, 10), threads));
  }
}

// Uneven column blocks, a ragged panel and a short last chunk, with more threads than rectangles can keep in step.
TEST(Matmul, ThreadsTakeOverRows) {
  RandomOperands operands{DType::Float32};
  EXPECT_TRUE(kernels_match_reference(product(operands, 151, 270, 277), {2, 3, 7}));
  EXPECT_TRUE(kernels_match_reference(
      product(operands, 601, 520, 17, MatrixLayout::Transposed, MatrixLayout::Transposed), {2, 3, 7}));
}

// Right operands of more than a mebibyte, whose chunks do and do not divide among the threads.
TEST(Matmul, FewRowsStreamALargeMatrix) {
  const std::vector<int> threads{1, 2, 3, 7};
  RandomOperands floats{DType::Float32, 1e-5};
  EXPECT_TRUE(kernels_match_reference(product(floats, 1, 768, 384), threads));
  EXPECT_TRUE(kernels_match_reference(product(floats, 5, 67, 3919, MatrixLayout::Flipped), threads));
  EXPECT_TRUE(kernels_match_reference(product(floats, 131, 2061, 1, MatrixLayout::Transposed), threads));
  RandomOperands doubles{DType::Float64};
  EXPECT_TRUE(
      kernels_match_reference(product(doubles, 12, 515, 259, MatrixLayout::Transposed, MatrixLayout::Sliced), threads));
}

TEST(Matmul, FewRowsTimesATransposedMatrix) {
  for (const DType dtype : kFloatTypes) {
    RandomOperands operands{dtype};
    for (const auto& [m, k, n] :
         {std::tuple{1, 512, 128}, {2, 64, 129}, {3, 257, 143}, {4, 531, 200}, {7, 65, 130}, {8, 300, 145}}) {
      EXPECT_TRUE(kernels_match_reference(product(operands, m, k, n, operands.any_layout(), MatrixLayout::Transposed),
                                          {1, 2, 7}));
    }
  }
}

TEST(MatmulSum, AddsItsProductsInOrder) {
  for (const DType dtype : kFloatTypes) {
    RandomOperands operands{dtype};
    for (const auto& [t, m, k, n] : {std::tuple{1, 5, 3, 7},
                                     {9, 200, 32, 70},
                                     {40, 3, 256, 2},
                                     {3, 60, 1, 300},
                                     {30, 13, 20, 130},
                                     {90, 4, 7, 9}}) {
      const NodePtr a = operands.make({t, m, k}, operands.any_layout());
      const NodePtr b = operands.make({t, k, n}, operands.any_layout());
      EXPECT_TRUE(kernels_match_reference(graph::make(Op::MatmulSum, dtype, {m, n}, {a, b}), {1, 2, 7}));
    }
  }
}

TEST(Matmul, ChunksInSeveralWaves) {
  RandomOperands operands{DType::Float32};
  EXPECT_TRUE(kernels_match_reference(product(operands, 1, 1100000, 1), {3}));
}

TEST(Matmul, BatchesWithAnyStrides) {
  for (int i = 0; i < 200; ++i) {
    RandomOperands operands{kFloatTypes[i % 2], 0, std::mt19937_64(i)};
    const std::int64_t outer = operands.between(1, 3);
    const std::int64_t inner = operands.between(1, 3);
    const std::int64_t k = operands.between(0, 20);
    const std::int64_t n = operands.between(1, 20);
    const NodePtr a = operands.make({outer, inner, operands.between(1, 8), k}, operands.any_layout());
    const NodePtr b =
        i % 3 == 0 ? graph::broadcast_to(random_input({k, n}, operands.dtype, operands.random), {outer, inner, k, n})
                   : operands.make({outer, inner, k, n}, operands.any_layout());
    ASSERT_TRUE(kernels_match_reference(graph::make(Op::Matmul, {a, b})));
  }
}

TEST(Matmul, SpecialValues) {
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t k : {1, 3, 300}) {
      RandomOperands operands{dtype, 0.5 / static_cast<double>(k)};
      EXPECT_TRUE(kernels_match_reference(product(operands, 20, k, 37)));
      EXPECT_TRUE(
          kernels_match_reference(product(operands, 4, k, 37, MatrixLayout::RowMajor, MatrixLayout::Transposed)));
    }
  }
}

// Each product underflows, so each chain is -0 and the total is +0.
TEST(Matmul, NegativeZeroChains) {
  for (const std::int64_t m : {1, 20}) {
    const NodePtr a = make_input<float>({m, 300}, [](std::int64_t) { return -1e-30F; });
    const NodePtr b = make_input<float>({300, 3}, [](std::int64_t) { return 1e-30F; });
    EXPECT_TRUE(kernels_match_reference(graph::make(Op::Matmul, {a, b})));
  }
  const NodePtr row = make_input<float>({1, 250}, [](std::int64_t) { return -1e-30F; });
  const NodePtr large = make_input<float>({250, 1100}, [](std::int64_t) { return 1e-30F; });
  EXPECT_TRUE(kernels_match_reference(graph::make(Op::Matmul, {row, large})));
}

TEST(Matmul, FusedBiasAndActivation) {
  RandomOperands operands{DType::Float32};
  for (const std::int64_t n : {10, 300}) {
    const NodePtr biased = product(operands, 60, 260, n) + operands.make({1, n});
    EXPECT_TRUE(matches_reference({graph::make(Op::Maximum, {biased, constant(0, biased)})}));
  }
}

TEST(Matmul, IntegersAreLeftToOtherLoops) {
  EXPECT_EQ(cpu::portable::matmul_kernel(Op::Matmul, DType::Int64).run, nullptr);
}

TEST(MaskedChain, SkipsWhatIsNotKept) {
  for (int i = 0; i < 60; ++i) {
    RandomOperands operands{kFloatTypes[i % 2], i % 3 == 0 ? 0.01 : 0, std::mt19937_64(i)};
    const Shape left{2, operands.between(1, 55), i < 2 ? 0 : operands.between(1, i % 10 == 1 ? 900 : 20)};
    const NodePtr b = operands.make({2, left[2], operands.between(1, 70)}, operands.any_layout());
    const NodePtr keep = operands.make(left, operands.any_layout(), DType::Bool);
    const NodePtr a = operands.make(left, operands.any_layout());
    for (const std::int64_t chunk : {graph::kChainChunk, graph::kUnchunked}) {
      ASSERT_TRUE(kernels_match_reference(graph::make(Op::MaskedChain, {a, b, keep}, {chunk})));
    }
  }
}

}  // namespace
}  // namespace samebits::testing
