#include "kernels/layouts.h"
#include "samebits/graph/composite.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {
namespace {

using graph::AfterNorm;
using graph::make;
using graph::NodePtr;
using graph::Op;

class BatchNorm : public LayoutTest {
 protected:
  // Every composite on `x`, with operands in `layout`.
  std::vector<NodePtr> composites(const NodePtr& x, Layout layout = Layout::Contiguous, double special_share = 0) {
    const Shape& shape = x->shape;
    const Shape pooled{shape[0], shape[1], shape[2] / 2, shape[3] / 2};
    const auto per_channel = [&] { return input({1, shape[1], 1, 1}, x->dtype, layout); };
    std::vector<NodePtr> roots{make(Op::BatchMoments, DType::Float64, {2, shape[1]}, {x})};
    for (const AfterNorm after : {AfterNorm::Nothing, AfterNorm::Relu, AfterNorm::ReluAndPool}) {
      if (after == AfterNorm::ReluAndPool && numel(pooled) == 0) return roots;
      std::vector<NodePtr> operands{
          input(after == AfterNorm::ReluAndPool ? pooled : shape, x->dtype, layout, special_share), x};
      while (operands.size() < (after == AfterNorm::Nothing ? 5U : 8U)) operands.push_back(per_channel());
      roots.push_back(make(Op::BatchNormGrad, x->dtype, {numel(shape) + 3 * shape[1]}, operands,
                           {static_cast<std::int64_t>(after), shape[0], shape[1]}));
    }
    roots.push_back(make(Op::NormReluPool, x->dtype, pooled, {x, per_channel(), per_channel(), per_channel()}));
    return roots;
  }

  // Few distinct values, so that windows hold ties.
  NodePtr coarse_input(const Shape& shape) {
    return make_input<float>(shape, [&](std::int64_t) { return static_cast<float>(below(5) - 2); });
  }
};

TEST_F(BatchNorm, TakesPlanesOfAnySizeAndLayout) {
  for (const std::int64_t width : {1, 2, 3, 7, 8, 14, 16, 17, 28, 32, 33, 67}) {
    for (const std::int64_t height : {1, 2, 5}) {
      const Shape shape{3, 4, height, width};
      const Layout layout = any_of(kLayouts);
      ASSERT_TRUE(matches_reference(composites(input(shape, any_of(kFloatTypes), layout), layout), {1}))
          << to_string(shape);
      ASSERT_TRUE(matches_reference(composites(coarse_input(shape)), {1})) << to_string(shape);
    }
  }
}

// One special value spoils its channel's sums, so the channels are many and short.
TEST_F(BatchNorm, PassesSpecialValuesOn) {
  for (const DType dtype : kFloatTypes) {
    const NodePtr x = input({1, 400, 2, 5}, dtype, Layout::Contiguous, 0.15);
    EXPECT_TRUE(matches_reference(composites(x, Layout::Contiguous, 0.05), {1}));
  }
}

TEST_F(BatchNorm, BlocksEndWithinRowsAndPlanes) {
  for (const Shape& shape :
       {Shape{22, 2, 14, 14}, Shape{100, 1, 7, 13}, Shape{1, 2, 67, 129}, Shape{2, 1, 3, 4099}, Shape{8, 2, 32, 16}}) {
    ASSERT_TRUE(matches_reference(composites(input(shape, any_of(kFloatTypes))), {1})) << to_string(shape);
  }
}

TEST_F(BatchNorm, ThreadsShareChannelsOrTheirBlocks) {
  for (const Shape& shape : {Shape{150, 1, 27, 27}, Shape{25, 14, 14, 14}}) {
    ASSERT_TRUE(matches_reference(composites(input(shape)), {2, 3, 7})) << to_string(shape);
  }
}

}  // namespace
}  // namespace samebits::testing
