#include "samebits/tensor/device.h"

#include <utility>

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/runtime/evaluate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

// Without the widening that node_of does.
Tensor stored_contiguously(const Tensor& tensor) {
  const DeviceGuard placed(tensor.device());
  const Layout& layout = tensor.impl().layout;
  return wrap(graph::view(tensor.impl().storage->value(), layout.shape, layout.strides, layout.offset));
}

}  // namespace

Device device_of(const OpCall& call) {
  Device gpu;
  for (const Tensor& input : call.inputs) {
    if (!input.defined() || !input.is_cuda()) continue;
    if (gpu.is_cuda() && gpu != input.device()) refuse_mixed_devices(call.name, gpu, input.device());
    gpu = input.device();
  }
  if (!gpu.is_cuda()) {
    const bool takes_default = thread_modes().inside_op || call.inputs.empty();
    return takes_default ? runtime::use_device(call.name, get_default_device()) : Device::Cpu;
  }
  if (thread_modes().inside_op) return gpu;
  for (const Tensor& input : call.inputs) {
    if (!input.defined() || input.is_cuda()) continue;
    const graph::NodePtr& value = input.impl().storage->value();
    // The library expands numbers before it calls the gate.
    if (input.dim() > 0 && !value->shape.empty()) refuse_mixed_devices(call.name, gpu, Device::Cpu);
    runtime::evaluate({&value, 1});  // or the GPU would take over the work behind it
  }
  return gpu;
}

Tensor placed_on(const Tensor& tensor, Device device) {
  if (tensor.device() != device) device = runtime::use_device("to", device);
  if (tensor.device() == device) return tensor;
  const bool skips_elements = tensor.numel() < numel(tensor.impl().storage->value()->shape);
  const Tensor source = skips_elements ? stored_contiguously(tensor) : tensor;
  Tensor copy = wrap(runtime::copy_to_device(source.impl().storage->value(), device), source.impl().layout);
  if (tracing::is_on()) tracing::moved(tensor, copy);
  return copy;
}

// A trace has no record of this op, so a run on the GPU lists the same ones as on the CPU.
Tensor Tensor::to(Device device) const {
  if (device != this->device()) device = runtime::use_device("to", device);
  if (device == this->device()) return *this;
  run_as_one_op("to", [] {});
  Tensor copy = placed_on(*this, device);
  if (copy.impl().layout.overlaps_itself()) {
    copy = stored_contiguously(copy);
    if (tracing::is_on()) tracing::moved(*this, copy);
  }
  if (is_inexact(dtype()) && is_recorded({this, 1})) {
    autograd_layer().record({"to", {this, 1}, BetweenDevices{}}, {&copy, 1});
  }
  return copy;
}

runtime::HostBytes host_elements(const graph::Node& node, const Layout& layout) {
  std::int64_t span = 1;
  for (std::size_t d = 0; d < layout.shape.size(); ++d) span += (layout.shape[d] - 1) * layout.strides[d];
  const std::size_t width = size_of(node.dtype);
  return runtime::host_bytes(node, static_cast<std::size_t>(layout.offset) * width,
                             static_cast<std::size_t>(span) * width);
}

}  // namespace samebits
