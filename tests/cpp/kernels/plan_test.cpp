// The planner's rewrites of a graph: each must save what it is for, and change no bit.

#include "samebits/plan/plan.h"

#include "kernels/layouts.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {
namespace {

using graph::make;
using graph::NodePtr;
using graph::Op;

plan::Plan plan_of(const std::vector<NodePtr>& roots, bool recomputes) {
  const graph::Capture capture = graph::capture(roots);
  const plan::Target target{.has_kernel = [](const graph::Graph&, const graph::Value&) { return true; },
                            .has_epilogue = [](Op op, DType) { return op == Op::Matmul || op == Op::Normalize; },
                            .recomputes = recomputes};
  return plan::make_plan(reorder(decode(capture.key), capture.creation_order()), target);
}

class Planner : public LayoutTest {
 protected:
  static constexpr std::int64_t kRows = 512;
  static constexpr std::int64_t kWidth = 128;
  static constexpr std::size_t kActivationBytes = kRows * kWidth * sizeof(float);

  // The weight gradients of five layers, each a norm, an activation and a product. Without `reads_inputs`, nothing
  // but the activations is read again on the way back.
  std::vector<NodePtr> weight_gradients(bool reads_inputs) {
    std::vector<NodePtr> inputs{input({kRows, kWidth})};
    std::vector<NodePtr> activations;
    const NodePtr epsilon = graph::scalar(1e-5, DType::Float32);
    for (int layer = 0; layer < 5; ++layer) {
      activations.push_back(make(Op::Tanh, {make(Op::Normalize, {inputs.back(), epsilon}, {1}) * input({kWidth})}));
      inputs.push_back(make(Op::Matmul, {activations.back(), input({kWidth, kWidth})}));
    }
    std::vector<NodePtr> roots;
    NodePtr gradient = inputs.back();
    for (std::size_t layer = activations.size(); layer-- > 0;) {
      roots.push_back(make(Op::Matmul, {graph::permute(activations[layer], {1, 0}), gradient}));
      if (reads_inputs && layer > 0) gradient = make(Op::NormalizeGrad, {gradient, inputs[layer], epsilon}, {1});
    }
    return roots;
  }

  // Heads that are transposed, merged and joined along `axis`, and then read.
  std::vector<NodePtr> joined_heads(std::int64_t axis, const Shape& heads, const Shape& widths) {
    std::vector<NodePtr> parts;
    for (std::size_t i = 0; i < heads.size(); ++i) {
      const NodePtr transposed = graph::permute(input({2, heads[i], 5, widths[i]}), {0, 2, 1, 3});
      parts.push_back(graph::reshape(transposed, {2, 5, heads[i] * widths[i]}));
    }
    return {make(Op::Cumsum, {make(Op::Concat, parts, {axis})}, {2})};
  }
};

TEST_F(Planner, RecomputesActivationsFromWhatIsKeptAnyway) {
  const std::vector<NodePtr> roots = weight_gradients(true);
  EXPECT_LE(plan_of(roots, true).arena_bytes + 2 * kActivationBytes, plan_of(roots, false).arena_bytes);
  EXPECT_TRUE(matches_reference(roots, {2}));
}

TEST_F(Planner, KeepsNothingMoreInOrderToRecompute) {
  const std::vector<NodePtr> roots = weight_gradients(false);
  // Only the first layer's input is at hand.
  EXPECT_EQ(plan_of(roots, true).steps.size(), plan_of(roots, false).steps.size() + 1);
}

TEST_F(Planner, SumsTheSquaresOfAKeptProductWithoutStoringThem) {
  const NodePtr product = make(Op::Matmul, {input({40, 9}), input({9, 70})});
  const NodePtr total = make(Op::Sum, {product * product}, {0, 1});
  EXPECT_EQ(plan_of({product, total}, false).arena_bytes, 0);
  EXPECT_TRUE(matches_reference({product, total}));
}

TEST_F(Planner, JoinsReshapedViewsInOneCopy) {
  for (const auto& [axis, heads] :
       {std::pair{2, Shape{4, 1, 3}}, std::pair{0, Shape{4, 4}}, std::pair{1, Shape{3, 3}}}) {
    const std::vector<NodePtr> roots = joined_heads(axis, heads, Shape(heads.size(), 7));
    if (heads[1] > 1) {
      EXPECT_EQ(plan_of(roots, false).steps.size(), 2);
    }
    EXPECT_TRUE(matches_reference(roots));
  }
  EXPECT_TRUE(matches_reference(joined_heads(2, {4, 2}, {3, 5})));
  EXPECT_TRUE(matches_reference(joined_heads(1, {4, 2}, {3, 6})));
}

}  // namespace
}  // namespace samebits::testing
