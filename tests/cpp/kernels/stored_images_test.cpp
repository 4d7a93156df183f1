// Kernels that read images as bfloat16 or with their channels last, and that store their results so.

#include "kernels/matmul_harness.h"
#include "samebits/backend/cpu/kernels/shared/stored_forms.h"
#include "samebits/core/half.h"
#include "samebits/graph/composite.h"
#include "samebits/graph/expression.h"
#include "samebits/plan/plan.h"

namespace samebits::testing {
namespace {

using graph::make;
using graph::NodePtr;
using graph::Op;
using graph::Window;

struct StoredForm {
  bool is_half;
  bool channels_last;
};
constexpr StoredForm kStoredForms[] = {{false, false}, {false, true}, {true, false}, {true, true}};

class StoredImages : public ::testing::Test {
 protected:
  // Values as an op sees them: widened from bfloat16 if `is_half`, and times 2^`exponent`.
  NodePtr operand(const Shape& shape, bool is_half, MatrixLayout layout, int exponent = 0) {
    NodePtr wide = operands_.make(shape, layout);
    if (!is_half) return wide;
    const bool is_view = wide->op == Op::View;
    const graph::Node& base = is_view ? *wide->operands()[0] : *wide;
    const NodePtr widened =
        graph::cast(make_input<BFloat16>(base.shape,
                                         [&](std::int64_t i) {
                                           const float value = reinterpret_cast<const float*>(base.data())[i];
                                           return half::narrow<BFloat16>(std::ldexp(value, exponent));
                                         }),
                    DType::Float32);
    return is_view ? graph::view(widened, shape, wide->attrs, static_cast<std::int64_t>(wide->args[0])) : widened;
  }
  NodePtr operand(const Shape& shape, StoredForm form, int exponent = 0) {
    const MatrixLayout usual = form.channels_last ? MatrixLayout::SecondLast : MatrixLayout::RowMajor;
    return operand(shape, form.is_half, any_layout_ ? operands_.any_layout() : usual, exponent);
  }

  // A rounded result is widened again, to be compared.
  static NodePtr stored(NodePtr result, StoredForm form) {
    if (form.channels_last) result = graph::permute(result, {0, 2, 3, 1});
    if (form.is_half) result = graph::cast(result, DType::BFloat16);
    return make(Op::Cast, compute_type(result->dtype), result->shape, {result});
  }

  static Shape slid(const Shape& input, std::int64_t channels, const Window& window) {
    const auto size = [&](std::size_t axis) {
      return (input[2 + axis] + 2 * window.padding[axis] - window.extent(axis)) / window.stride[axis] + 1;
    };
    return {input[0], channels, size(0), size(1)};
  }

  // With a bias, and both gradients. Their operands are of `form`, and their results of `wanted`.
  std::vector<NodePtr> convolutions(const Shape& input, std::int64_t outputs, const Window& window, StoredForm form,
                                    StoredForm wanted, std::array<int, 2> exponents = {}) {
    const Shape weight{outputs, input[1] / window.groups, window.size[0], window.size[1]};
    const Shape output = slid(input, outputs, window);
    const auto node = [&](Op op, const Shape& result, const Shape& first, const Shape& second) {
      const StoredForm second_form{form.is_half,
                                   op == Op::ConvWeightGrad ? form.channels_last : operands_.between(0, 1) == 0};
      return make(op, operands_.dtype, result,
                  {operand(first, form, exponents[0]), operand(second, second_form, exponents[1])}, window.attrs());
    };
    NodePtr forward = node(Op::Conv, output, input, weight);
    if (exponents == std::array{0, 0}) forward = forward + operands_.make({outputs, 1, 1}, MatrixLayout::Flipped);
    return {stored(forward, wanted), stored(node(Op::ConvInputGrad, input, output, weight), wanted),
            stored(node(Op::ConvWeightGrad, weight, output, input), wanted)};
  }

  // Chains are compared before they are rounded, which would hide a wrong order.
  void check_convolutions(const Shape& input, std::int64_t outputs, const Window& window) {
    for (const StoredForm form : {kStoredForms[1], kStoredForms[2], kStoredForms[3]}) {
      EXPECT_TRUE(matches_reference(convolutions(input, outputs, window, form, {false, form.channels_last}), {1, 3}))
          << to_string(input) << " to " << outputs << " by " << to_string(window.attrs());
    }
  }

  std::vector<NodePtr> pools(const Shape& input, const Window& window, StoredForm form, StoredForm wanted) {
    const Shape output = slid(input, input[1], window);
    const NodePtr x = operand(input, form);
    return {stored(make(Op::MaxPool, operands_.dtype, output, {x}, window.attrs()), wanted),
            stored(make(Op::MaxPoolGrad, operands_.dtype, input, {operand(output, form), x}, window.attrs()), wanted)};
  }

  std::vector<NodePtr> batch_norm_sums(const Shape& shape, StoredForm form) {
    const NodePtr x = operand(shape, form);
    const auto per_channel = [&] { return operands_.make({1, shape[1], 1, 1}, MatrixLayout::Flipped); };
    return {make(Op::BatchMoments, DType::Float64, {2, shape[1]}, {x}),
            make(Op::BatchNormGrad, operands_.dtype, {2 * shape[1]},
                 {operand(shape, form), x, per_channel(), per_channel(), per_channel()}, {0, shape[0], shape[1]})};
  }

  // Each trial has its own seed, and every fifth is of float64, which has no half form.
  StoredForm start_trial(int trial, double special_share) {
    operands_ = {trial % 5 == 4 ? DType::Float64 : DType::Float32, special_share, std::mt19937_64(trial)};
    any_layout_ = trial % 3 == 0;
    return any_form();
  }
  StoredForm any_form() {
    return {operands_.dtype == DType::Float32 && operands_.between(0, 2) != 0, operands_.between(0, 1) == 0};
  }

  RandomOperands operands_{DType::Float32};
  bool any_layout_ = false;
};

TEST_F(StoredImages, ConvolutionsOfRandomWindows) {
  for (int trial = 0; trial < 160 && !HasFailure(); ++trial) {
    const StoredForm form = start_trial(trial, trial % 8 == 0 ? 0.004 : 0);
    const bool is_depthwise = trial % 4 == 1;
    Window window{.groups = is_depthwise ? operands_.between(3, 35) : operands_.between(0, 3) / 3 + 1};
    const auto channels = [&] { return window.groups * (is_depthwise ? 1 : operands_.between(1, 26)); };
    Shape input{operands_.between(1, 2), channels()};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      window.size[axis] = operands_.between(1, 3);
      window.stride[axis] = trial % 7 < 3 ? 1 : operands_.between(1, 3);
      window.padding[axis] = operands_.between(0, 2);
      window.dilation[axis] = operands_.between(1, 2);
      const std::int64_t least = std::max<std::int64_t>(window.extent(axis) - 2 * window.padding[axis], 1);
      input.push_back(least + operands_.between(0, axis == 0 ? 3 : 18));
    }
    EXPECT_TRUE(matches_reference(convolutions(input, channels(), window, form, any_form()), {1})) << "trial " << trial;
  }
}

TEST_F(StoredImages, PairsEndWithChunksAndRows) {
  check_convolutions({7, 30, 7, 7}, 18, {.size = {3, 3}, .padding = {1, 1}});
  check_convolutions({1, 29, 5, 3}, 17, {.size = {3, 3}, .padding = {1, 1}});  // an odd channel in a second chunk
  check_convolutions({1, 3, 35, 37}, 20, {.size = {7, 7}, .stride = {2, 2}, .padding = {3, 3}});
  check_convolutions({2, 34, 3, 101}, 17, Window{});
  check_convolutions({1, 12, 2, 601}, 17, {.size = {1, 3}, .stride = {1, 2}, .padding = {0, 1}});
}

TEST_F(StoredImages, ThreadsShareBlocksPanelsAndWaves) {
  check_convolutions({1, 270, 2, 3}, 80, Window{});
  check_convolutions({3, 8, 27, 29}, 32, Window{});
  check_convolutions({1, 3, 32, 32}, 16, {.size = {16, 16}, .stride = {16, 16}});
  check_convolutions({2, 18, 35, 33}, 18, {.size = {3, 3}, .stride = {2, 2}, .padding = {1, 1}, .groups = 18});
  check_convolutions({25, 5, 7, 7}, 5, {.size = {7, 7}, .padding = {3, 3}, .groups = 5});
  check_convolutions({1, 4, 2, 1100}, 4, {.size = {2, 3}, .padding = {0, 1}, .groups = 4});
}

// An instruction that takes two steps at once flushes subnormals, so it must not be given these.
TEST_F(StoredImages, PairsKeepSubnormalsAndInfinities) {
  const Window window{.size = {3, 3}, .padding = {1, 1}};
  for (const std::array exponents : {std::array{-40, -40},
                                     {-48, -48},
                                     {-56, -56},
                                     {-62, -63},
                                     {-70, -70},
                                     {-126, 100},
                                     {100, -126},
                                     {60, 60},
                                     {63, 64}}) {
    EXPECT_TRUE(matches_reference(convolutions({1, 18, 3, 5}, 18, window, {true, false}, {}, exponents), {1}))
        << exponents[0] << " and " << exponents[1];
  }
}

TEST_F(StoredImages, PoolsOfRandomWindows) {
  for (int trial = 0; trial < 100 && !HasFailure(); ++trial) {
    const StoredForm form = start_trial(trial, trial % 2 == 0 ? 0.8 : 0);
    Window window;
    Shape input{operands_.between(1, 2), operands_.between(7, 20)};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      window.size[axis] = operands_.between(1, 4);
      window.stride[axis] = operands_.between(1, 3);
      window.dilation[axis] = operands_.between(1, 2);
      window.padding[axis] = operands_.between(0, window.size[axis] / 2);
      input.push_back(window.extent(axis) + operands_.between(0, axis == 0 ? 5 : 20));
    }
    EXPECT_TRUE(matches_reference(pools(input, window, form, any_form()), {1})) << "trial " << trial;
  }
}

TEST_F(StoredImages, PoolsShareWindowsBetweenBlocks) {
  const Window overlapping{.size = {3, 3}, .stride = {2, 2}, .padding = {1, 1}};
  EXPECT_TRUE(matches_reference(pools({1, 8, 51, 90}, overlapping, {true, false}, {true, false})));
  EXPECT_TRUE(matches_reference(pools({1, 8, 11, 530}, overlapping, {false, true}, {false, true})));
  EXPECT_TRUE(matches_reference(pools({1, 8, 3, 1100}, {.size = {2, 2}, .stride = {3, 700}}, {}, {})));
}

TEST_F(StoredImages, BatchNormSums) {
  for (int trial = 0; trial < 40 && !HasFailure(); ++trial) {
    const StoredForm form = start_trial(trial, trial % 4 == 0 ? 0.01 : 0);
    const Shape shape{operands_.between(1, 4), operands_.between(1, 40), operands_.between(1, 7),
                      operands_.between(2, 17)};
    EXPECT_TRUE(matches_reference(batch_norm_sums(shape, form), {1})) << "trial " << trial;
  }
  operands_ = {DType::Float32};
  any_layout_ = false;
  for (const StoredForm form : kStoredForms) {
    EXPECT_TRUE(matches_reference(batch_norm_sums({3, 9, 53, 54}, form)));
    EXPECT_TRUE(matches_reference(batch_norm_sums({2, 270, 7, 5}, form)));
  }
}

TEST_F(StoredImages, TakeNoPassOfTheirOwn) {
  const plan::Target target{.has_kernel = [](const graph::Graph&, const graph::Value&) { return true; },
                            .has_epilogue = [](Op, DType) { return true; },
                            .half_operands = cpu::half_operands,
                            .extras_of = cpu::extras_of};
  const StoredForm both{true, true};
  std::vector<NodePtr> roots = convolutions({2, 8, 5, 5}, 8, {.size = {3, 3}}, both, both);
  for (const NodePtr& root : pools({2, 8, 5, 5}, {.size = {3, 3}}, both, both)) roots.push_back(root);
  const graph::Capture capture = graph::capture(roots);
  const plan::Plan plan = plan::make_plan(reorder(decode(capture.key), capture.creation_order()), target);
  ASSERT_EQ(plan.steps.size(), roots.size());
  for (const plan::Step& step : plan.steps) {
    EXPECT_EQ(step.call->inputs[0].dtype, DType::BFloat16);
    EXPECT_EQ(step.call->output.dtype, DType::BFloat16);
  }
}

}  // namespace
}  // namespace samebits::testing
