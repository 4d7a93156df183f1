#include "kernels/layouts.h"
#include "samebits/graph/expression.h"

namespace samebits::testing {
namespace {

using graph::make;
using graph::NodePtr;
using graph::Op;

class Executable : public LayoutTest {};

TEST_F(Executable, ListsThePortableBackEndFirst) { EXPECT_EQ(cpu::backends().front()->name(), "portable"); }

TEST_F(Executable, MultipliesIntegerMatrices) {
  const NodePtr a = input({2, 5, 7}, DType::Int32, Layout::Transposed);
  EXPECT_TRUE(matches_reference({make(Op::Matmul, {a, input({2, 7, 3}, DType::Int32)})}));
}

TEST_F(Executable, CanBeInterruptedOnlyUntilAnInputIsOverwritten) {
  // Three steps, of which the second overwrites the input.
  std::vector<NodePtr> roots{input({100})};
  const BufferPtr::weak_type storage = roots[0]->buffer();
  roots[0] = roots[0] / make(Op::Sum, {roots[0]}, {0});
  roots.push_back(make(Op::Cumsum, {roots[0]}, {0}));
  const graph::Capture capture = graph::capture(roots);
  const auto executable = cpu::backends().back()->compile(reorder(decode(capture.key), capture.creation_order()));
  ASSERT_EQ(executable->kernel_count(), 3);

  std::vector<backend::Argument> arguments;
  for (const NodePtr& node : capture.nodes) arguments.push_back({node->buffer(), node->args});
  const BufferPtr x = storage.lock();
  const std::vector<std::byte> before(x->data(), x->data() + x->size());
  const std::size_t live = live_bytes();
  for (const int patience : {0, 1, 2}) {
    int polls = 0;
    const bool finished = executable->run(arguments, {2, [&] { return polls++ == patience; }}).has_value();
    EXPECT_EQ(finished, patience == 2);
    EXPECT_EQ(std::equal(before.begin(), before.end(), x->data()), !finished);
    EXPECT_EQ(live_bytes(), live);
  }
}

}  // namespace
}  // namespace samebits::testing
