#pragma once

// Values between the host and the GPUs. A copy is made at the call, and is no part of any graph.

#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "samebits/graph/node.h"

namespace samebits::runtime {

namespace detail {
extern constinit std::atomic<bool> gpu_in_use;
}
// Until it is, every value is on the CPU and nothing need ask.
inline bool is_gpu_in_use() { return detail::gpu_in_use.load(std::memory_order_relaxed); }
// `device` itself, but for "cuda" the thread's current GPU. Throws, saying what is missing, if there is no such GPU.
// It takes none of that GPU's memory.
Device find_device(std::string_view op, Device device);
// The same, before a value is made there. It also throws if the GPU fails its self-test.
Device use_device(std::string_view op, Device device);
// Waits for the work that is queued on a GPU, or on all that are in use.
void wait_for_gpu(Device gpu);
void wait_for_gpus();

// A new node with the same elements on `device`, which use_device gave. Evaluates `node`. Between two GPUs the elements
// pass through the host.
graph::NodePtr copy_to_device(const graph::NodePtr& node, Device device);
// The nodes that are on the CPU, and copies there of the others. Evaluates them together, and waits for a GPU once for
// each bucket of its copies.
std::vector<graph::NodePtr> gather_on_host(std::span<const graph::NodePtr> nodes);

// A node on the CPU with the same integers, if they follow in a few steps from ones that the host still has. Otherwise
// null. Checking labels this way does not wait for the GPU.
graph::NodePtr host_twin(const graph::NodePtr& node);

// Bytes that the host can read.
struct HostBytes {
  const std::byte* data = nullptr;
  BufferPtr copy;  // holds them, unless the node does
};
// Part of an evaluated node, downloaded if need be.
HostBytes host_bytes(const graph::Node& node, std::size_t offset, std::size_t size);

}  // namespace samebits::runtime
