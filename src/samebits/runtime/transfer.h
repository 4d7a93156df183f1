#pragma once

// Values between the host and the GPU. A copy is made at the call, and is no part of any graph.

#include <atomic>
#include <cstddef>
#include <string_view>

#include "samebits/graph/node.h"

namespace samebits::runtime {

namespace detail {
extern constinit std::atomic<bool> gpu_in_use;
}
// Until it is, every value is on the CPU and nothing need ask.
inline bool is_gpu_in_use() { return detail::gpu_in_use.load(std::memory_order_relaxed); }
// Comes before the first value on the GPU is made. Throws, saying what is missing, if the process cannot use one.
void use_gpu(std::string_view op);
// Waits for the work that is queued, if the GPU is in use.
void wait_for_gpu();

// A new node with the same elements on `device`. Evaluates `node`.
graph::NodePtr copy_to_device(const graph::NodePtr& node, Device device);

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
