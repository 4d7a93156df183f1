// What a program asks about devices, and the default one.

#include "samebits/runtime/devices.h"

#include "registry.h"
#include "samebits/backend/device.h"
#include "samebits/runtime/transfer.h"
#include "thread_state.h"

namespace samebits::python {
namespace {

StateChange enter_default_device(nb::handle name) {
  const auto device = load<Device>(name);
  if (device.is_cuda()) runtime::use_gpu("set_default_device");
  return StateChange::enter<DeviceGuard>(StateChange::kDevice, device);
}

}  // namespace

void bind_devices(Registry& registry) {
  registry.define(kFunction, "get_default_device()", get_default_device);
  registry.module().def("_enter_default_device", enter_default_device);
  registry.define(kFunction, "_is_cuda_device(name)", [](std::string_view name) { return Device(name).is_cuda(); });
  registry.define(kFunction, "_use_gpu(op)", runtime::use_gpu);
  registry.define(kFunction, "_gpu_is_available()", cuda::is_available);
  registry.define(kFunction, "_gpu_status()", cuda::status);
  registry.define(kFunction, "_gpu_name()", [] { return backend::gpu().name(); });
  registry.define(kFunction, "_gpu_allocated_bytes()",
                  [] { return static_cast<std::int64_t>(backend::gpu().allocated_bytes()); });
}

}  // namespace samebits::python
