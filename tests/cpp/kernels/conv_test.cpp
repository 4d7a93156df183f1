#include "kernels/matmul_harness.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {
namespace {

using graph::NodePtr;
using graph::Op;
using graph::Window;

struct Convolution {
  Shape input;
  std::int64_t outputs;
  Window window;

  Shape weight() const { return {outputs, input[1] / window.groups, window.size[0], window.size[1]}; }
  Shape output() const {
    const auto size = [&](std::size_t axis) {
      return (input[2 + axis] + 2 * window.padding[axis] - window.extent(axis)) / window.stride[axis] + 1;
    };
    return {input[0], outputs, size(0), size(1)};
  }
};

constexpr Window kSame3x3{.size = {3, 3}, .padding = {1, 1}};

// The convolution and both gradients.
void check(const Convolution& conv, RandomOperands& operands, bool any_layout = false,
           const std::vector<int>& threads = {1, 3}) {
  const auto make = [&](const Shape& shape) {
    return operands.make(shape, any_layout ? operands.any_layout() : MatrixLayout::RowMajor);
  };
  const auto check_op = [&](Op op, const Shape& result, const Shape& first, const Shape& second) {
    if (numel(result) == 0) return;
    const NodePtr node = graph::make(op, operands.dtype, result, {make(first), make(second)}, conv.window.attrs());
    EXPECT_TRUE(kernels_match_reference(node, threads));
  };
  check_op(Op::Conv, conv.output(), conv.input, conv.weight());
  check_op(Op::ConvInputGrad, conv.input, conv.output(), conv.weight());
  check_op(Op::ConvWeightGrad, conv.weight(), conv.output(), conv.input);
}

TEST(Conv, RandomWindowsAndLayouts) {
  for (int i = 0; i < 280 && !HasFailure(); ++i) {
    RandomOperands operands{kFloatTypes[i % 2], i % 5 == 0 ? 0.01 : 0, std::mt19937_64(i)};
    // Few channels and many are computed in different ways.
    const bool depthwise = i % 7 == 0;
    const auto channels = [&] {
      return depthwise ? 1 : operands.between(0, 2) == 0 ? operands.between(8, 17) : operands.between(1, 3);
    };
    Window window{.groups = depthwise ? operands.between(9, 20) : operands.between(1, 2)};
    Shape input{operands.between(1, 2), window.groups * channels()};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      window.size[axis] = operands.between(1, 3);
      window.stride[axis] = i % 4 < 2 ? 1 : operands.between(1, 3);
      window.padding[axis] = operands.between(0, 3);
      window.dilation[axis] = operands.between(1, 2);
      const std::int64_t least = std::max<std::int64_t>(window.extent(axis) - 2 * window.padding[axis], 1);
      input.push_back(least + operands.between(0, axis == 0 ? 6 : 20));
    }
    check({input, window.groups * channels(), window}, operands, i % 3 != 0, {1});
  }
}

TEST(Conv, ChunksEndWithinTapsAndImages) {
  for (const DType dtype : kFloatTypes) {
    RandomOperands operands{dtype};
    check({{3, 31, 9, 11}, 33, kSame3x3}, operands);
    check({{2, 270, 3, 2}, 5, Window{}}, operands, true);
    check({{5, 20, 8, 8}, 30, {.size = {3, 5}, .stride = {2, 2}, .padding = {1, 2}}}, operands, true);
  }
}

TEST(Conv, PlanesOfSeveralBlocks) {
  for (const DType dtype : kFloatTypes) {
    RandomOperands operands{dtype};
    check({{1, 2, 37, 41}, 3, kSame3x3}, operands);
    check({{1, 2, 37, 41}, 3, {.size = {3, 2}}}, operands);
    check({{1, 2, 70, 75}, 3, {.size = {3, 3}, .stride = {2, 2}, .padding = {1, 1}}}, operands);
    check({{1, 1, 1, 2500}, 2, {.size = {1, 5}, .padding = {0, 2}}}, operands);
    check({{1, 16, 18, 17}, 16, kSame3x3}, operands);
    check({{2, 9, 37, 31}, 9, {.size = {3, 3}, .padding = {1, 1}, .groups = 9}}, operands);
    check({{1, 9, 3, 1100}, 9, {.size = {2, 2}, .groups = 9}}, operands);
    check({{1, 16, 3, 531}, 16, {.size = {2, 2}, .stride = {2, 2}, .padding = {1, 1}}}, operands);
  }
}

TEST(Conv, ThreadsShareImagesGroupsAndChunks) {
  const std::vector<int> threads{1, 2, 3, 7};
  RandomOperands operands{DType::Float32};
  check({{8, 1, 28, 28}, 20, kSame3x3}, operands, false, threads);
  check({{4, 20, 20, 20}, 20, {.size = {3, 3}, .padding = {1, 1}, .groups = 20}}, operands, false, threads);
  check({{1, 64, 5, 5}, 70, kSame3x3}, operands, false, threads);
}

TEST(Conv, TilesSpanImagesAndPanelsAreUneven) {
  const std::vector<int> threads{1, 2, 7};
  RandomOperands operands{DType::Float32};
  check({{37, 7, 2, 2}, 74, kSame3x3}, operands, false, threads);
  check({{11, 37, 4, 3}, 17, kSame3x3}, operands, true, threads);
  check({{5, 32, 7, 7}, 32, {.size = {3, 3}, .stride = {2, 2}, .padding = {1, 1}, .groups = 2}}, operands, false,
        threads);
  check({{1, 16, 25, 23}, 16, {.size = {2, 3}, .padding = {1, 2}}}, operands, true);
  check({{1, 8, 1, 1100}, 16, {.size = {1, 5}, .stride = {1, 2}, .padding = {0, 4}}}, operands);
  check({{3, 4, 9, 10}, 270, {.size = {2, 2}, .padding = {1, 0}}}, operands);
}

TEST(Conv, PaddingIsMultipliedIn) {
  for (const DType dtype : kFloatTypes) {
    RandomOperands operands{dtype, 0.05};
    check({{2, 2, 4, 5}, 9, kSame3x3}, operands);
    check({{2, 9, 6, 7}, 2, {.size = {3, 3}, .stride = {2, 2}, .padding = {4, 4}}}, operands);
    RandomOperands few_specials{dtype, 0.002};
    check({{1, 16, 6, 7}, 16, {.size = {3, 3}, .stride = {2, 2}, .padding = {4, 4}}}, few_specials);
    RandomOperands some_specials{dtype, 0.01};
    check({{2, 5, 4, 5}, 64, kSame3x3}, some_specials);
  }
}

TEST(Conv, EmptyOperands) {
  RandomOperands operands{DType::Float32};
  check({{0, 2, 4, 4}, 3, kSame3x3}, operands);
  check({{2, 0, 4, 4}, 3, kSame3x3}, operands);
  check({{2, 2, 4, 4}, 0, kSame3x3}, operands);
}

TEST(Conv, FusedBias) {
  RandomOperands operands{DType::Float32};
  const Convolution conv{{2, 3, 35, 35}, 7, kSame3x3};
  EXPECT_TRUE(
      matches_reference({graph::make(Op::Conv, operands.dtype, conv.output(),
                                     {operands.make(conv.input), operands.make(conv.weight())}, conv.window.attrs()) +
                         operands.make({7, 1, 1})}));
}

}  // namespace
}  // namespace samebits::testing
