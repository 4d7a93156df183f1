#include <bit>

#include "kernels/layouts.h"
#include "math/guarded_page.h"
#include "samebits/backend/cpu/program/jit/loop.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {
namespace {

using graph::make;
using graph::NodePtr;
using graph::Op;

class CompiledLoop : public LayoutTest {
 protected:
  NodePtr random_op(const NodePtr& a, const NodePtr& b, const NodePtr& c, const NodePtr& flags) {
    constexpr Op kUnary[] = {Op::Neg, Op::Abs, Op::Sqrt, Op::Exp, Op::Erf, Op::Tanh, Op::Floor};
    constexpr Op kBinary[] = {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Maximum, Op::Minimum};
    switch (below(6)) {
      case 0:
        return make(any_of(kUnary), {a});
      case 1:
        return make(Op::Fma, {a, b, c});
      case 2:
        return graph::where(flags, a, b);
      case 3:
        return a + graph::cast(flags, DType::Float32);
      default:
        return make(any_of(kBinary), {a, b});
    }
  }

  // Over operands of the shape, and rows, columns and scalars that broadcast to it.
  std::vector<NodePtr> random_program(const NodePtr& first, int length) {
    constexpr Op kComparisons[] = {Op::Less, Op::LessEqual, Op::Equal, Op::NotEqual};
    const Shape& shape = first->shape;
    const Shape shapes[] = {shape, shape, {shape[2]}, {shape[1], 1}, {shape[0], 1, shape[2]}, {}};
    std::vector<NodePtr> values{first};
    for (int i = 0; i < 4; ++i) {
      const Layout layout = below(4) == 0 ? any_of(kLayouts) : Layout::Contiguous;
      values.push_back(graph::broadcast_to(input(any_of(shapes), DType::Float32, layout, 0.05), shape));
    }
    std::vector<NodePtr> flags{graph::broadcast_to(input(any_of(shapes), DType::Bool), shape)};
    const auto pick = [&](const std::vector<NodePtr>& from) { return from[below(std::ssize(from))]; };
    std::vector<NodePtr> roots;
    for (int i = 0; i < length; ++i) {
      if (below(4) == 0) flags.push_back(make(any_of(kComparisons), {values.back(), pick(values)}));
      values.push_back(random_op(i == 0 ? first : values.back(), pick(values), pick(values), pick(flags)));
      if (below(5) == 0) roots.push_back(values.back());
    }
    if (flags.size() > 1) roots.push_back(flags.back());
    roots.push_back(values.back());
    return roots;
  }
};

TEST_F(CompiledLoop, RunsRandomProgramsOverRowsOfAnyLength) {
  for (int trial = 0; trial < 150; ++trial) {
    const std::int64_t length = 3 + below(trial % 2 == 0 ? 40 : 300);
    const Shape shape{3, 700 / length + 1 + below(3), length};
    const auto roots = random_program(input(shape, DType::Float32, Layout::Contiguous, 0.05), 1 + trial % 50);
    ASSERT_TRUE(matches_reference(roots, {1})) << "trial " << trial;
  }
}

TEST_F(CompiledLoop, ReadsRoundsAndWritesBFloat16) {
  const auto wide = [](const NodePtr& x) { return graph::cast(x, DType::Float32); };
  const auto narrow = [](const NodePtr& x) { return graph::cast(x, DType::BFloat16); };
  for (int trial = 0; trial < 60; ++trial) {
    const std::int64_t length = 16 + trial;
    const Shape shape{3, 700 / length + 1, length};
    const Shape shapes[] = {shape, {shape[2]}, {shape[1], 1}, {}};
    const NodePtr x = input(shape, DType::BFloat16, Layout::Contiguous, 0.1);
    const NodePtr y = input(any_of(shapes), DType::BFloat16, Layout::Contiguous, 0.1);
    const NodePtr rounded = narrow(wide(x) + wide(y));  // such sums often tie
    const NodePtr other = narrow(input(shape, DType::Float32, Layout::Contiguous, 0.3));
    const NodePtr chosen = graph::where(make(Op::Less, {wide(rounded), wide(other)}), x, y);
    ASSERT_TRUE(matches_reference({rounded, other, chosen, wide(chosen) * wide(rounded)}, {1})) << "trial " << trial;
  }
}

TEST_F(CompiledLoop, RunsAsAnEpilogueAndBeforeASum) {
  for (int trial = 0; trial < 12; ++trial) {
    const std::int64_t columns = trial % 2 == 0 ? 1100 : 53;
    const auto product = [&] { return make(Op::Matmul, {input({2, 31, 70}), input({2, 70, columns})}); };
    const auto roots = random_program(product(), 2 + trial / 2);
    ASSERT_TRUE(matches_reference(roots, {1, 3})) << "trial " << trial;
    const Shape axes[] = {{0, 1}, {2}, {0, 2}, {0, 1, 2}};
    const NodePtr total = make(Op::Sum, {input({9, 31, columns}) * input({columns}) + input({31, 1})}, any_of(axes));
    ASSERT_TRUE(matches_reference({total}, {1, 3})) << "trial " << trial;
  }
}

TEST_F(CompiledLoop, GivesTheElementaryFunctionsBitsAtEveryExponent) {
  const auto spread = [](std::int64_t i) { return std::bit_cast<float>(static_cast<std::uint32_t>(i * 42943)); };
  const NodePtr x = make_input<float>({100003}, spread);
  for (const Op op : {Op::Exp, Op::Erf, Op::Tanh, Op::Sqrt}) {
    const NodePtr result = make(op, {make(Op::Neg, {x})});
    EXPECT_TRUE(matches_reference({result}, {1}));
  }
}

TEST_F(CompiledLoop, OrdersZerosAndKeepsNaNs) {
  const auto special = [&] { return input({4099}, DType::Float32, Layout::Contiguous, 0.9); };
  for (const Op op : {Op::Maximum, Op::Minimum, Op::Less, Op::LessEqual, Op::Equal, Op::NotEqual}) {
    const NodePtr result = make(op, {make(Op::Neg, {special()}), special()});
    EXPECT_TRUE(matches_reference({result}, {1}));
  }
}

TEST_F(CompiledLoop, SplitsWhatNeedsTooManyRegisters) {
  std::vector<NodePtr> inputs(15);
  for (NodePtr& x : inputs) x = input({2500});
  NodePtr result = inputs[0];
  for (int round = 0; round < 4; ++round) {
    for (const NodePtr& x : inputs) result = make(Op::Fma, {result, x, graph::constant(0.25, x)});
  }
  EXPECT_TRUE(matches_reference({result}, {1}));
}

TEST_F(CompiledLoop, OverwritesALargeWeightPastTheCache) {
  for (const bool by_rows : {false, true}) {  // rows of odd length start at every alignment
    std::vector<NodePtr> roots;
    {
      const NodePtr weight = input({601, 701});
      const NodePtr product = make(Op::Matmul, {input({1, 601}), weight});
      const NodePtr step = by_rows ? product : make(Op::Sum, {product}, {1});
      roots = {weight * graph::constant(0.5, weight) - step};
    }
    ASSERT_TRUE(matches_reference(roots));
  }
}

TEST_F(CompiledLoop, IsMadeOnceAndTouchesNothingPastARow) {
  const cpu::jit::Operand x{0, DType::Float32, false};
  const cpu::jit::Operand flags{1, DType::Bool, false};
  const cpu::jit::Operand ones{2, DType::Float32, false};
  const cpu::jit::Operand less{3, DType::Bool, false};
  const cpu::jit::Statement statements[] = {{Op::Cast, {flags}, ones, true}, {Op::Less, {x, ones}, less, true}};
  const test::GuardedPage pages[4];
  for (const backend::Backend* backend : cpu::backends()) {
    if (!cpu::jit::has_generator(backend->name())) continue;
    const auto code = cpu::jit::compile(statements, backend->name());
    ASSERT_NE(code, nullptr);
    EXPECT_EQ(cpu::jit::compile(statements, backend->name()), code);
    for (std::size_t count = 1; count < 40; ++count) {
      std::fill_n(pages[0].last<float>(count), count, 0.5F);
      for (std::size_t i = 0; i < count; ++i) pages[1].last<bool>(count)[i] = i % 3 == 0;
      std::byte* values[] = {pages[0].last<std::byte>(4 * count), pages[1].last<std::byte>(count),
                             pages[2].last<std::byte>(4 * count), pages[3].last<std::byte>(count)};
      code->loop(values, static_cast<std::int64_t>(count), 1, nullptr);
      for (std::size_t i = 0; i < count; ++i) {
        ASSERT_EQ(pages[2].last<float>(count)[i], i % 3 == 0 ? 1 : 0);
        ASSERT_EQ(pages[3].last<std::uint8_t>(count)[i], i % 3 == 0 ? 1 : 0);
      }
    }
  }
}

}  // namespace
}  // namespace samebits::testing
