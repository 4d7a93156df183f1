#include "samebits/runtime/devices.h"

#include <fmt/format.h>

#include "samebits/backend/device.h"
#include "samebits/runtime/transfer.h"

namespace samebits::cuda {

bool is_available() {
  for (int gpu = 0; gpu < backend::gpu_count(); ++gpu) {
    if (backend::gpu(gpu).why_unavailable().empty()) return true;
  }
  return false;
}

int device_count() { return is_available() ? backend::gpu_count() : 0; }

std::string status() {
  if (!is_available()) return "none: " + backend::gpu(0).why_unavailable();
  if (device_count() == 1) return backend::gpu(0).description();
  std::string text;
  for (int gpu = 0; gpu < device_count(); ++gpu) {
    const std::string missing = backend::gpu(gpu).why_unavailable();
    text += fmt::format("{}cuda:{} {}", gpu == 0 ? "" : "; ", gpu,
                        missing.empty() ? backend::gpu(gpu).description() : "is unusable: " + missing);
  }
  return text;
}

int current_device() { return runtime::find_device("current_device", Device::Cuda).index(); }

void set_device(int index) {
  if (index >= 0)
    samebits::detail::thread_modes.current_gpu = runtime::find_device("set_device", {Device::Cuda, index});
}

}  // namespace samebits::cuda
