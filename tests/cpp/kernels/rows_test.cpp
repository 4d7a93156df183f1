#include "kernels/layouts.h"
#include "samebits/graph/composite.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {
namespace {

using graph::make;
using graph::NodePtr;
using graph::Op;

class Rows : public LayoutTest {
 protected:
  static std::vector<NodePtr> every_op(const NodePtr& x, const NodePtr& gradient) {
    std::vector<NodePtr> roots{make(Op::Softmax, {x}), make(Op::LogSoftmax, {x}), make(Op::SoftmaxGrad, {gradient, x}),
                               make(Op::LogSoftmaxGrad, {gradient, x})};
    for (const std::int64_t centered : {0, 1}) {
      roots.push_back(make(Op::Normalize, {x, graph::constant(1e-5, x)}, {centered}));
      roots.push_back(make(Op::NormalizeGrad, {gradient, x, graph::constant(1e-5, x)}, {centered}));
    }
    return roots;
  }
};

TEST_F(Rows, EqualTheirDecompositionsAtAnyLength) {
  for (const std::int64_t length : {1, 2, 7, 10, 16, 31, 32, 33, 63, 100, 256, 4096, 4097, 9001}) {
    for (const DType dtype : kFloatTypes) {
      const Shape shape{length < 1000 ? 11 : 2, length};
      ASSERT_TRUE(matches_reference(every_op(input(shape, dtype), input(shape, dtype)), {1}));
    }
  }
}

TEST_F(Rows, TakeAnyLayoutAndSpecialValues) {
  for (const Layout layout : kLayouts) {
    for (const auto& [shape, share] : {std::pair{Shape{3, 30, 37}, 0.02}, std::pair{Shape{300, 2}, 0.9}}) {
      const DType dtype = any_of(kFloatTypes);
      const NodePtr x = input(shape, dtype, layout, share);
      ASSERT_TRUE(matches_reference(every_op(x, input(shape, dtype, any_of(kLayouts), share)), {1}));
    }
  }
}

TEST_F(Rows, ShareRowsBetweenThreads) {
  const Shape shape{500, 67};
  EXPECT_TRUE(matches_reference(every_op(input(shape, DType::Float32, Layout::Sliced), input(shape)), kThreadCounts));
}

TEST_F(Rows, GiveTheirStatisticsAlone) {
  const graph::Attrs attrs{1, graph::kOnlyRowStatistics};
  for (const Shape& shape : {Shape{1, 1}, Shape{700, 3}, Shape{17, 32}, Shape{500, 41}, Shape{3, 4100}}) {
    for (const Layout layout : kLayouts) {
      const DType dtype = any_of(kFloatTypes);
      const NodePtr x = input(shape, dtype, layout, 0.002);
      const NodePtr scales = input({shape[0], 1}, dtype, layout);
      ASSERT_TRUE(matches_reference(
          {make(Op::Normalize, dtype, {shape[0], 3}, {x, graph::constant(1e-5, x)}, attrs),
           make(Op::NormalizeGrad, dtype, {shape[0], 4}, {input(shape, dtype), x, scales}, attrs) * scales}));
    }
  }
}

TEST_F(Rows, FuseALayerNormsWeightAndBias) {
  for (const std::int64_t length : {5, 256}) {
    NodePtr result = make(Op::Normalize, {input({301, length}), graph::scalar(1e-5, DType::Float32)}, {1});
    result = result * input({length}) + input({length});
    ASSERT_TRUE(matches_reference({result}, kThreadCounts));
  }
}

}  // namespace
}  // namespace samebits::testing
