#include "kernels/layouts.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {
namespace {

using graph::make;
using graph::NodePtr;
using graph::Op;
using graph::Window;

const Window kHalving{.size = {2, 2}, .stride = {2, 2}};

class Pool : public LayoutTest {
 protected:
  std::vector<NodePtr> pool_and_gradient(const NodePtr& x, const Window& window, Window::Pair output) {
    const Shape shape{x->shape[0], x->shape[1], output[0], output[1]};
    const NodePtr gradient = input(shape, x->dtype, any_of(kLayouts), 0.2);
    return {make(Op::MaxPool, x->dtype, shape, {x}, window.attrs()),
            make(Op::MaxPoolGrad, x->dtype, x->shape, {gradient, x}, window.attrs())};
  }
};

TEST_F(Pool, HalvesPlanesOfAnySize) {
  for (const std::int64_t width : {2, 3, 7, 8, 14, 16, 17, 28, 32, 33, 34, 67}) {
    for (const std::int64_t height : {2, 5, 6}) {
      for (const double special_share : {0.0, 0.8}) {
        const NodePtr x = input({2, 3, height, width}, any_of(kFloatTypes), any_of(kLayouts), special_share);
        ASSERT_TRUE(matches_reference(pool_and_gradient(x, kHalving, {height / 2, width / 2}), {1}));
      }
    }
  }
}

TEST_F(Pool, TakesAnyWindow) {
  for (int trial = 0; trial < 300; ++trial) {
    Window window;
    Shape shape{2, 2, 0, 0};
    Window::Pair output{};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      window.size[axis] = 1 + below(4);
      window.stride[axis] = 1 + below(3);
      window.dilation[axis] = 1 + below(2);
      window.padding[axis] = below(window.size[axis] / 2 + 1);
      const std::int64_t size = shape[2 + axis] = window.extent(axis) + below(axis == 0 ? 8 : 40);
      const std::int64_t span = size + 2 * window.padding[axis] - window.extent(axis);
      output[axis] = span / window.stride[axis] + 1;
      const bool may_overhang = output[axis] * window.stride[axis] < size + window.padding[axis];
      if (may_overhang && span % window.stride[axis] != 0) output[axis] += below(2);
    }
    const NodePtr x = input(shape, any_of(kFloatTypes), any_of(kLayouts), trial % 2 == 0 ? 0.8 : 0);
    ASSERT_TRUE(matches_reference(pool_and_gradient(x, window, output), {1})) << to_string(window.attrs());
  }
}

TEST_F(Pool, TakesAStrideBeyond32Bits) {
  const Window window{.size = {2, 3}, .stride = {1, std::int64_t{1} << 33}, .padding = {1, 1}, .dilation = {1, 2}};
  const NodePtr x = input({2, 9, 4, 5}, DType::Float32, Layout::Contiguous, 0.5);
  EXPECT_TRUE(matches_reference(pool_and_gradient(x, window, {5, 1})));
}

TEST_F(Pool, SharesPlanesBetweenThreadsWithAnEpilogue) {
  const Window overlapping{.size = {3, 3}, .stride = {2, 2}, .padding = {1, 1}};
  for (const Window& window : {kHalving, overlapping}) {
    std::vector<NodePtr> roots = pool_and_gradient(input({23, 25, 14, 14}), window, {7, 7});
    roots[1] = roots[1] * input({25, 1, 1});
    ASSERT_TRUE(matches_reference(roots, kThreadCounts));
  }
}

}  // namespace
}  // namespace samebits::testing
