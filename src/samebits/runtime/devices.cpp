#include "samebits/runtime/devices.h"

#include "samebits/backend/device.h"

namespace samebits::cuda {

bool is_available() { return backend::gpu().why_unavailable().empty(); }

std::string status() {
  const std::string missing = backend::gpu().why_unavailable();
  return missing.empty() ? backend::gpu().description() : "none: " + missing;
}

}  // namespace samebits::cuda
