#include "samebits/core/device.h"

#include "samebits/core/check.h"

namespace samebits {

Device::Device(std::string_view name) {
  if (name == "cpu" || name == "cpu:0") return;
  type_ = Cuda;
  if (name == "cuda" || name == "cuda:0") return;
  constexpr std::string_view kPrefix = "cuda:";
  const bool is_other_gpu = name.starts_with(kPrefix) && name.size() > kPrefix.size() &&
                            name.find_first_not_of("0123456789", kPrefix.size()) == std::string_view::npos;
  SAMEBITS_CHECK(is_other_gpu, "device: expected 'cpu' or 'cuda', got '{}'", name);
  fail("device: a process uses one GPU, 'cuda:0', but got '{}'; choose which with CUDA_VISIBLE_DEVICES={}", name,
       name.substr(kPrefix.size()));
}

}  // namespace samebits
