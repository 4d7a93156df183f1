#include "samebits/core/device.h"

#include <charconv>
#include <utility>

#include "samebits/core/check.h"

namespace samebits {

Device::Device(Type type, int index) : type_(type) {
  SAMEBITS_CHECK(type == Cuda || index == 0, "device: expected the index 0 for the CPU, got {}", index);
  SAMEBITS_CHECK(index >= 0 && index < kMostGpus, "device: expected the index of a GPU, from 0 to {}, got {}",
                 kMostGpus - 1, index);
  if (type == Cuda) index_ = static_cast<std::int16_t>(index);
}

Device::Device(std::string_view name) {
  if (name == "cpu" || name == "cpu:0") return;
  type_ = Cuda;
  if (name == "cuda") return;
  constexpr std::string_view kPrefix = "cuda:";
  SAMEBITS_CHECK(name.starts_with(kPrefix), "device: expected 'cpu' or 'cuda', got '{}'", name);
  int index = kNoIndex;
  std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), index);
  SAMEBITS_CHECK(index >= 0 && name == fmt::format("{}{}", kPrefix, index),
                 "device: expected the index of a GPU, as in 'cuda:1', got '{}'", name);
  *this = Device(Cuda, index);
}

std::string to_string(Device device) {
  if (device.has_index()) return fmt::format("cuda:{}", device.index());
  return device.is_cuda() ? "cuda" : "cpu";
}

void refuse_mixed_devices(std::string_view op, Device first, Device second) {
  if (!first.is_cuda()) std::swap(first, second);
  fail("{}: Expected all tensors to be on the same device, but found at least two devices, {} and {}!", op,
       to_string(first), to_string(second));
}

}  // namespace samebits
