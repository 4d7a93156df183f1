#include "kernels/layouts.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {
namespace {

using graph::make;
using graph::NodePtr;
using graph::Op;

class Interpreter : public LayoutTest {};

TEST_F(Interpreter, ReadsEveryLayoutOfEveryWidth) {
  const Shape shapes[] = {{}, {1}, {67}, {5, 3}, {3, 131}, {37, 70}, {2, 3, 2, 3, 2, 3, 5}, {3, 40, 33}, {2, 2500}};
  for (const Shape& shape : shapes) {
    for (const DType dtype : {DType::UInt8, DType::Float32, DType::Int64}) {
      for (const Layout layout : kLayouts) {
        const NodePtr result = input(shape, dtype, layout, 0.1) * input(shape, dtype, any_of(kLayouts));
        ASSERT_TRUE(matches_reference({result}, {1}));
      }
    }
  }
}

TEST_F(Interpreter, SharesLargeProgramsBetweenThreads) {
  for (const Shape& shape : {Shape{301, 403}, Shape{21, 5003}, Shape{9, 61, 197}}) {
    for (const Layout layout : kLayouts) {
      const NodePtr result = input(shape, DType::Float32, layout) / input(shape);
      ASSERT_TRUE(matches_reference({result}, kThreadCounts));
    }
  }
}

TEST_F(Interpreter, CopiesOverlappingWindows) {
  for (const DType dtype : {DType::Bool, DType::Float32, DType::Int64}) {
    const NodePtr windows = graph::view(input({7, 30, 31}, dtype), {7, 14, 29, 3, 3}, {930, 62, 1, 31, 1});
    ASSERT_TRUE(matches_reference({windows}, kThreadCounts));
  }
}

TEST_F(Interpreter, KeepsMoreTransposedLoadsThanItHasPanels) {
  NodePtr total = input({50, 70});
  for (int i = 0; i < 7; ++i) total = total - input({50, 70}, DType::Float32, Layout::Transposed);
  EXPECT_TRUE(matches_reference({total}));
}

TEST_F(Interpreter, ComputesAndStoresUniformValues) {
  for (const std::int64_t area : {1, 7, 196, 3000}) {
    const Shape shape{3, 5, area};
    const NodePtr constant = make(Op::Sqrt, {graph::full(shape, 3, DType::Float32)});
    const NodePtr per_channel = graph::broadcast_to(input({5, 1}), shape) * constant;
    const NodePtr per_row = graph::broadcast_to(input({3, 5, 1}), shape) - per_channel;
    const NodePtr result = input(shape) * per_row + input({area});
    ASSERT_TRUE(matches_reference({constant, per_channel, result}));
  }
}

TEST_F(Interpreter, RunsRandomProgramsOfMixedWidths) {
  for (int trial = 0; trial < 60; ++trial) {
    const Shape shape{1 + below(4), 1 + below(6), 1 + below(300)};
    std::vector<NodePtr> values{graph::cast(graph::iota(shape), DType::Float32),
                                graph::cast(graph::random_bits(shape, DType::Int32, 5, trial), DType::Float32)};
    for (int i = 0; i < 4; ++i) values.push_back(input(shape, DType::Float32, any_of(kLayouts), 0.02));
    const auto pick = [&] { return values[below(std::ssize(values))]; };
    for (int i = 0; i < 25; ++i) {
      const NodePtr a = pick();
      const NodePtr b = pick();
      const NodePtr choices[] = {a - b, a * b, graph::where(make(Op::Less, {a, b}), b, pick()),
                                 graph::cast(graph::cast(a, any_of(kAllTypes)), DType::Float32)};
      values.push_back(any_of(choices) + graph::constant(i, a));
    }
    const std::vector<NodePtr> roots{values.back(), values[12], values[20]};
    values.clear();
    ASSERT_TRUE(matches_reference(roots, {1})) << "trial " << trial;
  }
}

TEST_F(Interpreter, RunsALongProgramWithManyLiveValues) {
  std::vector<NodePtr> terms{input({333})};
  for (int i = 0; i < 1000; ++i) terms.push_back(terms.back() + graph::constant(0.37 * i, terms.back()));
  NodePtr total = terms.back();
  for (; !terms.empty(); terms.pop_back()) total = terms.back() - total;
  EXPECT_TRUE(matches_reference({total}));
}

TEST_F(Interpreter, UpdatesInputsInPlace) {
  for (const std::int64_t size : {1, 100, 50001}) {
    std::vector<NodePtr> roots;
    {
      const NodePtr gradient = input({size});
      const NodePtr mean = input({size}) * graph::constant(0.9, gradient) + gradient;
      const NodePtr square = input({size}) + gradient * gradient * graph::constant(99, gradient);
      roots = {mean, square, input({size}) - mean / make(Op::Sqrt, {square})};
    }
    ASSERT_TRUE(matches_reference(roots, kThreadCounts));
  }
}

TEST_F(Interpreter, RunsAsTheEpilogueOfAProduct) {
  for (const Shape& shape : {Shape{1, 1}, Shape{33, 10}, Shape{70, 1100}}) {
    NodePtr result = make(Op::Matmul, {input({shape[0], 9}), input({9, shape[1]})});
    result = result + input({shape[1]});
    result = result * input({shape[0], 1}) - input(shape, DType::Float32, Layout::Transposed);
    ASSERT_TRUE(matches_reference({result}, kThreadCounts));
  }
}

TEST_F(Interpreter, GivesEmptyResults) {
  EXPECT_TRUE(matches_reference({input({0, 3}) + input({3}), input({2}) + input({2})}));
}

}  // namespace
}  // namespace samebits::testing
