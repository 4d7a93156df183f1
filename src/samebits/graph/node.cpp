#include "samebits/graph/node.h"

#include <utility>

namespace samebits::graph {
namespace {
std::atomic<std::uint64_t> next_sequence{0};

// Operands whose release an outer destructor on this thread has taken over.
constinit thread_local std::vector<NodePtr>* orphans = nullptr;
}  // namespace

Node::Node(Op op, DType dtype, Shape shape, std::vector<NodePtr> operands, Attrs attrs, Args args)
    : op(op),
      dtype(dtype),
      shape(std::move(shape)),
      attrs(std::move(attrs)),
      args(args),
      sequence(next_sequence.fetch_add(1, std::memory_order_relaxed)),
      operands_(std::move(operands)),
      evaluated_(op == Op::Scalar) {}

// A loop, not recursion: a chain may be millions of nodes long.
Node::~Node() {
  if (operands_.empty()) return;
  if (orphans != nullptr) {
    for (NodePtr& operand : operands_) orphans->push_back(std::move(operand));
    return;
  }
  orphans = &operands_;
  while (!operands_.empty()) {
    const NodePtr last = std::move(operands_.back());
    operands_.pop_back();
  }
  orphans = nullptr;
}

const std::byte* Node::data() const {
  return op == Op::Scalar ? reinterpret_cast<const std::byte*>(args.data()) : buffer_->data();
}

std::vector<NodePtr> Node::resolve(BufferPtr buffer) {
  buffer_ = std::move(buffer);
  evaluated_.store(true, std::memory_order_release);
  return std::exchange(operands_, {});
}

}  // namespace samebits::graph
