#pragma once

// Which device an op runs on, and how tensors get there. A tensor's device is its node's.

#include "samebits/core/thread_state.h"
#include "samebits/runtime/transfer.h"
#include "samebits/tensor/gate.h"

namespace samebits {

// If not, the gate has nothing to decide.
inline bool may_involve_gpu() { return runtime::is_gpu_in_use() || get_default_device().is_cuda(); }

// The GPU that any input is on, and the default device if there are no inputs. As in PyTorch, tensors of another GPU
// may not take part, and those of the CPU only if they have no dimensions.
Device device_of(const OpCall& call);

// `tensor` itself if it is on `device`, or else its present elements there, outside autograd. An expanded tensor stays
// expanded, and a view that skips elements becomes contiguous.
Tensor placed_on(const Tensor& tensor, Device device);

// The elements that `layout` picks from an evaluated node, from the first on. It must pick at least one.
runtime::HostBytes host_elements(const graph::Node& node, const Layout& layout);

}  // namespace samebits
