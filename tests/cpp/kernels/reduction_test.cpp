#include <bit>

#include "kernels/layouts.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {
namespace {

using graph::make;
using graph::NodePtr;
using graph::Op;

constexpr Op kReductions[] = {Op::Sum, Op::Prod, Op::Max, Op::Min, Op::ArgMax, Op::ArgMin};

class Reduction : public LayoutTest {
 protected:
  // Factors near 1 keep a long product away from 0 and infinity, where any order would give the same bits.
  static NodePtr reduce(Op op, NodePtr x, const Shape& axes) {
    if (op == Op::Prod && is_floating(x->dtype)) x = x * graph::constant(0.01, x) + graph::constant(1, x);
    return make(op, {std::move(x)}, axes);
  }
};

TEST_F(Reduction, GivesTheKnownSums) {
  for (const auto& [count, bits] : {std::pair{100, 0x3f406f64U}, std::pair{5000, 0x4003e27dU}}) {
    const NodePtr x = make_input<float>(
        {count}, [](std::int64_t i) { return (i % 3 == 0 ? -1.0F : 1.0F) / static_cast<float>(i + 1); });
    const std::vector<NodePtr> roots{make(Op::Sum, {x}, {0})};
    for (const backend::Backend* backend : cpu::backends()) {
      const BufferPtr sum = run_capture(graph::capture(roots), *backend, 2)[0];
      EXPECT_EQ(std::bit_cast<std::uint32_t>(*reinterpret_cast<float*>(sum->data())), bits) << backend->name();
    }
  }
}

TEST_F(Reduction, TakesAnyAxesOfAnyTypeAndLayout) {
  for (int trial = 0; trial < 1500; ++trial) {
    const Op op = any_of(kReductions);
    const DType dtype = any_of(kAllTypes);
    if (!accepts(op, dtype)) continue;
    const std::int64_t rank = below(6);
    const Shape shape = small_shape(rank, rank < 3 ? 70 : 6);
    Shape axes;
    for (std::int64_t d = 0; d < rank; ++d) {
      if (below(2) == 0) axes.push_back(d);
    }
    const NodePtr result = reduce(op, input(shape, dtype, any_of(kLayouts), trial % 3 == 0 ? 0.1 : 0), axes);
    ASSERT_TRUE(matches_reference({result}, {1})) << to_string(shape) << " over " << to_string(axes);
  }
}

TEST_F(Reduction, KeepsTheOrderAcrossBlocksAndThreads) {
  const std::pair<Shape, Shape> cases[] = {
      {{4095}, {0}},
      {{4096}, {0}},
      {{4097}, {0}},
      {{140001}, {0}},
      {{9000, 10}, {1}},
      {{11, 8200}, {1}},
      {{45, 9, 196}, {0, 2}},
      {{9000, 10}, {0}},
      {{4097, 3}, {0}},
      {{300, 300}, {0}},
      {{70, 2100}, {0}},
      {{40, 50, 60}, {1}},
      {{90, 2, 50, 9}, {0, 2}},
      {{4200, 70}, {0}},
  };
  for (const auto& [shape, axes] : cases) {
    const NodePtr x = input(shape, any_of(kFloatTypes));
    std::vector<NodePtr> roots;
    for (const Op op : kReductions) roots.push_back(reduce(op, x, axes));
    ASSERT_TRUE(matches_reference(roots, kThreadCounts)) << to_string(shape) << " over " << to_string(axes);
  }
}

TEST_F(Reduction, SumsStoredColumnsOfAnyHeight) {
  for (const Shape& shape : {Shape{31, 17}, Shape{33, 17}, Shape{127, 1030}, Shape{128, 5}, Shape{161, 1025},
                             Shape{513, 2049}, Shape{515, 4100}}) {
    ASSERT_TRUE(matches_reference({make(Op::Sum, {input(shape)}, {0})}, {1, 3})) << to_string(shape);
  }
}

TEST_F(Reduction, RunsEachPositionOfAStoringProgramOnce) {
  for (const Shape& axes : {Shape{0}, Shape{2}, Shape{0, 2}, Shape{0, 1}, Shape{0, 1, 2}}) {
    const NodePtr overwritten = input({40, 13, 200}) + input({13, 1});
    const NodePtr total = make(Op::Sum, {overwritten * input({200})}, axes);
    ASSERT_TRUE(matches_reference({overwritten, total}, kThreadCounts)) << to_string(axes);
  }
}

TEST_F(Reduction, SumsMoreBlocksThanABlockHolds) {
  const NodePtr x = graph::broadcast_to(input({4099}), {4097, 4099});
  EXPECT_TRUE(matches_reference({make(Op::Sum, {x}, {0, 1})}, {3}));
}

TEST_F(Reduction, OrdersZerosAndFindsTheFirstNan) {
  for (const Shape& shape : {Shape{3, 9000}, Shape{9000, 3}, Shape{300, 4}}) {
    const NodePtr zeros = input(shape) * graph::scalar(0, DType::Float32);
    const NodePtr negative_zeros = graph::full(shape, -0.0, DType::Float32);
    for (const NodePtr& x : {zeros, negative_zeros, input(shape, DType::Float64, Layout::Contiguous, 0.002)}) {
      std::vector<NodePtr> roots;
      for (const Op op : kReductions) {
        for (const std::int64_t axis : {0, 1}) roots.push_back(make(op, {x}, {axis}));
      }
      ASSERT_TRUE(matches_reference(roots, {2}));
    }
  }
}

TEST_F(Reduction, OfNothingIsTheIdentity) {
  for (const DType dtype : {DType::Int32, DType::Float64}) {
    const NodePtr x = input({3, 0, 2}, dtype);
    EXPECT_TRUE(matches_reference({make(Op::Sum, {x}, {1}), make(Op::Prod, {x + x}, {0, 1})}));
  }
}

}  // namespace
}  // namespace samebits::testing
