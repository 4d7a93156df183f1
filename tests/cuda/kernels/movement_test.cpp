#include <algorithm>
#include <utility>

#include "cuda/kernels/fixture.h"

namespace samebits::testing {
namespace {

class Movement : public CudaTest {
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
  for (int trial = 0; trial < 24; ++trial) {
    const std::int64_t rank = 1 + below(4);
    const DType dtype = trial % 3 == 0 ? DType::Bool : DType::Float32;
    check(every_op(small_shape(rank, rank < 3 ? 12 : 3), below(rank), trial % 2 == 0 ? below(5) : 33, dtype));
  }
  check(every_op({2, 3, 2, 2, 2, 3}, 1, 2, DType::Int64), kWideIndices);
}

TEST_F(Movement, CrossesBlocksAndRuns) {
  check(every_op({257, 2}, 0, 129, DType::Float32));
  check(every_op({1, 530}, 1, 600, DType::Float32));
  check({make(Op::Cumsum, {input({2, 2600})}, {1}), make(Op::Cumsum, {graph::full({300}, -0.0, DType::Float32)}, {0})});
}

TEST_F(Movement, SortsAnEmbeddingsIndicesOnceForAllColumns) {
  NodePtr index = graph::broadcast_to(random_indices({200, 1}, 9, random_), {200, 21});
  const NodePtr gradient =
      make(Op::ScatterAdd, {graph::full({12, 21}, 0, DType::Float32), std::move(index), input({200, 21})}, {0});
  const cuda::Launches work = launches_of({gradient});
  const auto sorts = [&](const cuda::Launch& each) {
    return work.sources[each.source].find("sort_runs") != std::string::npos;
  };
  EXPECT_EQ(std::count_if(work.launches.begin(), work.launches.end(), sorts), 2);
  for (const cuda::Launch& each : work.launches) EXPECT_TRUE(!sorts(each) || each.blocks == 1);
  check({gradient});
}

TEST_F(Movement, SortsTiesAndSpecialValuesStably) {
  for (const DType dtype : {DType::UInt8, DType::Float64}) {
    const NodePtr x = input({2, 150}, dtype, Layout::Contiguous, 0.5);
    check({make(Op::ArgSort, {x}, {1, 0}), make(Op::ArgSort, {x}, {1, 1})});
  }
}

}  // namespace
}  // namespace samebits::testing
