#include "samebits/runtime/devices.h"

#include <fmt/format.h>

#include "samebits/backend/cuda/driver/gpu.h"

namespace samebits::cuda {

bool is_available() { return why_unavailable().empty(); }

std::string status() {
  if (const std::string missing = why_unavailable(); !missing.empty()) return "none: " + missing;
  const GpuInfo& gpu = gpu_info();
  return fmt::format("{} (sm_{}, CUDA {}, {})", gpu.name, gpu.architecture, gpu.cuda_version, gpu.compiler);
}

}  // namespace samebits::cuda
