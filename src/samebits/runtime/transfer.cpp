#include "samebits/runtime/transfer.h"

#include <utility>
#include <vector>

#include "samebits/backend/device.h"
#include "samebits/core/check.h"
#include "samebits/core/thread_state.h"
#include "samebits/runtime/evaluate.h"
#include "samebits/runtime/host.h"
#include "samebits/runtime/shared_state.h"

namespace samebits::runtime {

constinit std::atomic<bool> detail::gpu_in_use{false};

namespace {

constexpr int kMostTwinNodes = 32;

// Copies are made without graph::make, since they are nothing that a watcher of ops should see.
graph::NodePtr holding(const graph::Node& like, BufferPtr buffer) {
  auto node = std::make_shared<graph::Node>(graph::Op::Input, like.dtype, like.shape, std::vector<graph::NodePtr>{},
                                            graph::Attrs{}, graph::Args{});
  node->resolve(std::move(buffer));
  return node;
}

graph::NodePtr same_op(const graph::Node& like, std::vector<graph::NodePtr> operands) {
  return std::make_shared<graph::Node>(like.op, like.dtype, like.shape, std::move(operands), like.attrs, like.args);
}

// Null if the elements of this evaluated node are only on the GPU.
const BufferPtr& buffer_on_host(const graph::Node& node) {
  return node.buffer()->is_on_gpu() ? node.host_copy : node.buffer();
}

BufferPtr download_blocking(const Buffer& gpu) {
  BufferPtr copy;
  host().run_blocking([&] { copy = backend::gpu().download(gpu); });
  return copy;
}

// Needs the runtime's lock. `budget` bounds the nodes, and so the depth.
graph::NodePtr find_twin(const graph::NodePtr& node, int& budget) {
  if (node->op == graph::Op::Scalar) return same_op(*node, {});
  if (--budget < 0 || is_floating(node->dtype)) return nullptr;
  if (node->is_evaluated()) return buffer_on_host(*node) != nullptr ? holding(*node, buffer_on_host(*node)) : nullptr;
  std::vector<graph::NodePtr> operands;
  for (const graph::NodePtr& operand : node->operands()) {
    if (operands.emplace_back(find_twin(operand, budget)) == nullptr) return nullptr;
  }
  return same_op(*node, std::move(operands));
}

}  // namespace

void use_gpu(std::string_view op) {
  const std::string missing = backend::gpu().why_unavailable();
  SAMEBITS_CHECK(missing.empty(), "{}: cannot use the device 'cuda': {}", op, missing);
  detail::gpu_in_use = true;
}

void wait_for_gpu() {
  if (is_gpu_in_use()) host().run_blocking([] { backend::gpu().synchronize(); });
}

graph::NodePtr copy_to_device(const graph::NodePtr& node, Device device) {
  evaluate({&node, 1});
  graph::NodePtr copy;
  if (node->op == graph::Op::Scalar) {
    copy = same_op(*node, {});
  } else if (!device.is_cuda()) {
    const BufferPtr& known = buffer_on_host(*node);
    copy = holding(*node, known != nullptr ? known : download_blocking(*node->buffer()));
  } else if (const BufferPtr& source = node->buffer(); source->is_on_gpu()) {
    copy = holding(*node, source);
  } else {
    BufferPtr uploaded;
    host().run_blocking([&] { uploaded = backend::gpu().upload(*source); });
    copy = holding(*node, std::move(uploaded));
    const bool may_be_indices = node->dtype == DType::Int64 || node->dtype == DType::Int32;
    if (may_be_indices && !source->is_borrowed()) copy->host_copy = source;
  }
  copy->device = device;
  return copy;
}

graph::NodePtr host_twin(const graph::NodePtr& node) {
  const DeviceGuard placed(Device::Cpu);
  const std::lock_guard lock(shared_state().mutex);
  int budget = kMostTwinNodes;
  return find_twin(node, budget);
}

HostBytes host_bytes(const graph::Node& node, std::size_t offset, std::size_t size) {
  if (node.op == graph::Op::Scalar) return {node.data() + offset, nullptr};
  if (const BufferPtr& known = buffer_on_host(node)) return {known->data() + offset, nullptr};
  const Buffer part(node.buffer()->data() + offset, size, [](std::byte*, std::size_t) noexcept {});
  BufferPtr copy = download_blocking(part);
  return {copy->data(), std::move(copy)};
}

}  // namespace samebits::runtime
