#include "kernels/layouts.h"

namespace samebits::testing {
namespace {

using graph::make;
using graph::NodePtr;
using graph::Op;

class Movement : public LayoutTest {
 protected:
  // Each of the ops along `axis`, on operands that only the graph holds, so that they may be overwritten.
  std::vector<NodePtr> every_op(const Shape& shape, std::int64_t axis, std::int64_t other_length, DType dtype) {
    Shape other = shape;
    other[axis] = other_length;
    const auto operand = [&](const Shape& size) { return input(size, dtype, any_of(kLayouts), 0.01); };
    const auto index = [&] { return indices(other, shape[axis], any_of(kLayouts)); };
    std::vector<NodePtr> roots{make(Op::Concat, {operand(shape), operand(other), operand(shape)}, {axis}),
                               make(Op::Gather, {operand(shape), index()}, {axis}),
                               make(Op::Scatter, {operand(shape), index(), operand(other)}, {axis}),
                               make(Op::ArgSort, {operand(shape)}, {axis, below(2)})};
    if (dtype != DType::Bool) {
      roots.push_back(make(Op::ScatterAdd, {operand(shape), index(), operand(other)}, {axis}));
      const auto combiner = static_cast<std::int64_t>(std::array{Op::Mul, Op::Maximum, Op::Minimum}[below(3)]);
      roots.push_back(make(Op::ScatterReduce, {operand(shape), index(), operand(other)}, {axis, combiner}));
      roots.push_back(make(Op::Cumsum, {input(shape, dtype, any_of(kLayouts))}, {axis}));
    }
    // Every second element along the axis, from the last one backwards.
    Shape strides = contiguous_strides(shape);
    const std::int64_t offset = (shape[axis] - 1) * strides[axis];
    strides[axis] *= -2;
    other[axis] = ceil_div(shape[axis], 2);
    roots.push_back(graph::update(operand(shape), operand(other), strides, offset));
    return roots;
  }
};

TEST_F(Movement, TakesAnyAxisTypeAndLayout) {
  for (int trial = 0; trial < 400; ++trial) {
    const std::int64_t rank = 1 + below(6);
    const Shape shape = small_shape(rank, rank < 3 ? 40 : 4);
    ASSERT_TRUE(matches_reference(every_op(shape, below(rank), below(9), any_of(kAllTypes)), {1})) << trial;
  }
}

TEST_F(Movement, SharesLargeArraysBetweenThreads) {
  const std::pair<Shape, std::int64_t> cases[] = {{{270, 261}, 0}, {{130, 513}, 1}, {{5, 300, 45}, 1}, {{70001}, 0}};
  for (const auto& [shape, axis] : cases) {
    ASSERT_TRUE(matches_reference(every_op(shape, axis, shape[axis] + 3, any_of(kFloatTypes)), {2, 7}));
  }
}

TEST_F(Movement, MovesWholeRowsForAnEmbeddingAndItsGradient) {
  const NodePtr index = graph::broadcast_to(random_indices({600, 1}, 50, random_), {600, 201});
  const NodePtr zeros = graph::full({50, 201}, 0, DType::Float32);
  EXPECT_TRUE(matches_reference(
      {make(Op::Gather, {input({50, 201}), index}, {0}), make(Op::ScatterAdd, {zeros, index, input({600, 201})}, {0})},
      kThreadCounts));
}

TEST_F(Movement, SortsTiesAndSpecialValuesStably) {
  for (const DType dtype : kAllTypes) {
    for (const std::int64_t length : {40, 700}) {
      const NodePtr x = input({3, length}, dtype, Layout::Contiguous, 0.5);
      ASSERT_TRUE(matches_reference({make(Op::ArgSort, {x}, {1, 0}), make(Op::ArgSort, {x}, {1, 1})}, {1}));
      for (const std::int64_t k : {1, 3, 40}) {
        const auto top = [&](std::int64_t descending) {
          return make(Op::TopK, DType::Int64, {3, k}, {x}, {1, descending});
        };
        ASSERT_TRUE(matches_reference({top(0), top(1)}, {1}));
      }
    }
  }
}

TEST_F(Movement, ScansNegativeZerosToPositiveZero) {
  EXPECT_TRUE(matches_reference({make(Op::Cumsum, {graph::full({300}, -0.0, DType::Float32)}, {0})}));
}

}  // namespace
}  // namespace samebits::testing
