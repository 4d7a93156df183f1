#include "samebits/graph/node.h"

#include <utility>

#include "samebits/core/release.h"
#include "samebits/core/thread_state.h"

namespace samebits::graph {
namespace {
std::atomic<std::uint64_t> next_sequence{0};

Device device_for(Op op, const std::vector<NodePtr>& operands) {
  if (op == Op::Input || op == Op::Scalar) return Device::Cpu;
  Device found;
  for (const NodePtr& operand : operands) {
    if (!operand->device.is_cuda()) continue;
    if (found.is_cuda() && found != operand->device) refuse_mixed_devices(info(op).name, found, operand->device);
    found = operand->device;
  }
  if (found.is_cuda()) return found;
  return operands.empty() || thread_modes().inside_op ? get_default_device() : Device::Cpu;
}

}  // namespace

Node::Node(Op op, DType dtype, Shape shape, std::vector<NodePtr> operands, Attrs attrs, Args args)
    : op(op),
      dtype(dtype),
      device(device_for(op, operands)),
      shape(std::move(shape)),
      attrs(std::move(attrs)),
      args(args),
      sequence(next_sequence.fetch_add(1, std::memory_order_relaxed)),
      operands_(std::move(operands)),
      evaluated_(op == Op::Scalar) {}

Node::~Node() { release_without_recursion(operands_); }

const std::byte* Node::data() const {
  return op == Op::Scalar ? reinterpret_cast<const std::byte*>(args.data()) : buffer_->data();
}

std::vector<NodePtr> Node::resolve(BufferPtr buffer) {
  buffer_ = std::move(buffer);
  evaluated_.store(true, std::memory_order_release);
  return std::exchange(operands_, {});
}

}  // namespace samebits::graph
