// What a program asks about devices, the default one, and the current GPU.

#include "samebits/runtime/devices.h"

#include <nanobind/stl/filesystem.h>

#include "registry.h"
#include "samebits/backend/device.h"
#include "samebits/runtime/transfer.h"
#include "thread_state.h"

namespace samebits::python {
namespace {

StateChange enter_default_device(nb::handle name) {
  const auto device = load<Device>(name);
  {
    const ModeGuard modes;
    runtime::find_device("set_default_device", device);
  }
  return StateChange::enter<DeviceGuard>(StateChange::kDevice, device);
}

// Absolute, since the program may change its folder before it uses a GPU.
std::vector<std::string> python_path() {
  std::vector<std::string> folders;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    std::filesystem::path folder;
    if (!nb::try_cast(entry, folder)) continue;
    std::error_code error;
    folder = std::filesystem::absolute(folder.empty() ? "." : folder, error);
    if (!error) folders.push_back(folder);
  }
  return folders;
}

}  // namespace

void bind_devices(Registry& registry) {
  backend::set_python_path(python_path());
  registry.define(kFunction, "get_default_device()",
                  [] { return runtime::find_device("get_default_device", get_default_device()); });
  registry.module().def("_enter_default_device", enter_default_device);
  registry.module().def("_enter_current_gpu", [](int index) {
    return StateChange::enter<cuda::CurrentDeviceGuard>(StateChange::kCurrentGpu, index);
  });
  registry.define(kFunction, "_parse_device(name) -> tuple[bool, int]", [](std::string_view name) -> nb::object {
    const Device device(name);
    return nb::make_tuple(device.is_cuda(), device.index());
  });
  registry.define(kFunction, "_find_device(op, device)", runtime::find_device);
  registry.define(kFunction, "_wait_for_gpu(gpu)", runtime::wait_for_gpu);
  registry.define(kFunction, "_gpu_count()", [] { return std::int64_t{cuda::device_count()}; });
  registry.define(kFunction, "_gpu_is_available()", cuda::is_available);
  registry.define(kFunction, "_gpu_status()", cuda::status);
  registry.define(kFunction, "_gpu_name(gpu)", [](Device gpu) { return backend::gpu(gpu.index()).name(); });
  registry.define(kFunction, "_gpu_allocated_bytes(gpu)",
                  [](Device gpu) { return static_cast<std::int64_t>(backend::gpu(gpu.index()).allocated_bytes()); });
  registry.define(kFunction, "_is_gpu_in_use()", runtime::is_gpu_in_use);
}

}  // namespace samebits::python
