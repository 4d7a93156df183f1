#include "samebits/runtime/transfer.h"

#include <array>
#include <map>
#include <utility>
#include <vector>

#include "samebits/backend/device.h"
#include "samebits/core/check.h"
#include "samebits/core/launcher.h"
#include "samebits/core/thread_state.h"
#include "samebits/runtime/evaluate.h"
#include "samebits/runtime/host.h"
#include "samebits/runtime/shared_state.h"

namespace samebits::runtime {

constinit std::atomic<bool> detail::gpu_in_use{false};

namespace {

constexpr int kMostTwinNodes = 32;

// Those that have passed their self-test.
constinit std::array<std::atomic<bool>, Device::kMostGpus> gpus_in_use{};

// The remainder serves ranks that share a GPU, and launchers that show each rank only its own.
Device gpu_of_process() {
  const int count = backend::gpu_count();
  if (count <= 1) return {Device::Cuda, 0};
  static const int local_rank = current_launch().local_rank;
  return {Device::Cuda, local_rank % count};
}

void check_usable(std::string_view op, Device device, const std::string& objection) {
  SAMEBITS_CHECK(objection.empty(), "{}: cannot use the device '{}': {}", op, to_string(device), objection);
}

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
  host().run_blocking([&] { copy = backend::gpu(gpu.gpu()).download(gpu); });
  return copy;
}

BufferPtr bring_to_host(const graph::Node& node) {
  const BufferPtr& known = buffer_on_host(node);
  return known != nullptr ? known : download_blocking(*node.buffer());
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

Device find_device(std::string_view op, Device device) {
  if (!device.is_cuda()) return device;
  Device gpu = device.has_index() ? device : thread_modes().current_gpu;
  if (!gpu.has_index()) gpu = gpu_of_process();
  check_usable(op, backend::gpu_count() > 0 ? gpu : Device::Cuda, backend::gpu(gpu.index()).why_unavailable());
  return gpu;
}

Device use_device(std::string_view op, Device device) {
  const Device found = find_device(op, device);
  if (!found.is_cuda() || gpus_in_use[found.index()]) return found;
  std::string refusal;
  host().run_blocking([&] { refusal = backend::gpu(found.index()).why_refused(); });
  check_usable(op, found, refusal);
  detail::gpu_in_use = true;
  gpus_in_use[found.index()] = true;
  return found;
}

void wait_for_gpu(Device gpu) {
  if (gpus_in_use.at(gpu.index())) host().run_blocking([&] { backend::gpu(gpu.index()).synchronize(); });
}

void wait_for_gpus() {
  for (int gpu = 0; is_gpu_in_use() && gpu < Device::kMostGpus; ++gpu) wait_for_gpu({Device::Cuda, gpu});
}

graph::NodePtr copy_to_device(const graph::NodePtr& node, Device device) {
  evaluate({&node, 1});
  graph::NodePtr copy;
  if (node->op == graph::Op::Scalar) {
    copy = same_op(*node, {});
  } else if (!device.is_cuda()) {
    copy = holding(*node, bring_to_host(*node));
  } else if (node->buffer()->gpu() == device.index()) {
    copy = holding(*node, node->buffer());
  } else {
    const BufferPtr source = bring_to_host(*node);
    BufferPtr uploaded;
    host().run_blocking([&] { uploaded = backend::gpu(device.index()).upload(*source); });
    copy = holding(*node, std::move(uploaded));
    const bool may_be_indices = node->dtype == DType::Int64 || node->dtype == DType::Int32;
    if (may_be_indices && !source->is_borrowed()) copy->host_copy = source;
  }
  copy->device = device;
  return copy;
}

std::vector<graph::NodePtr> gather_on_host(std::span<const graph::NodePtr> nodes) {
  evaluate(nodes);
  std::vector<graph::NodePtr> gathered(nodes.begin(), nodes.end());
  std::map<int, std::vector<std::size_t>> positions_by_gpu;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i]->op != graph::Op::Scalar && buffer_on_host(*nodes[i]) == nullptr) {
      positions_by_gpu[nodes[i]->buffer()->gpu()].push_back(i);
    } else if (nodes[i]->device.is_cuda()) {
      gathered[i] = copy_to_device(nodes[i], Device::Cpu);
    }
  }
  for (const auto& entry : positions_by_gpu) {
    const std::vector<std::size_t>& positions = entry.second;
    std::vector<BufferPtr> buffers;
    buffers.reserve(positions.size());
    for (const std::size_t i : positions) buffers.push_back(nodes[i]->buffer());
    host().run_blocking([&] { buffers = backend::gpu(entry.first).download(buffers); });
    for (std::size_t k = 0; k < positions.size(); ++k)
      gathered[positions[k]] = holding(*nodes[positions[k]], buffers[k]);
  }
  return gathered;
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
  const Buffer& whole = *node.buffer();
  const Buffer part(whole.gpu(), whole.data() + offset, size, [](int, std::byte*, std::size_t) noexcept {});
  BufferPtr copy = download_blocking(part);
  return {copy->data(), std::move(copy)};
}

}  // namespace samebits::runtime
