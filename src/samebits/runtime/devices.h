#pragma once

// What a program asks about the GPUs, and its choice among them.

#include <string>

#include "samebits/core/device.h"
#include "samebits/core/thread_state.h"

namespace samebits::cuda {

// These three do not throw.
// Whether any GPU can be used.
bool is_available();
// How many CUDA_VISIBLE_DEVICES leaves, or 0 if none can be used.
int device_count();
// Each GPU in a few words, or what is missing.
std::string status();

// The index that "cuda" stands for on this thread. Until it is set, that is the process's rank on its machine modulo
// the number of GPUs, and so 0 without a launcher.
int current_device();
// Throws if there is no such GPU. As in PyTorch, a negative index changes nothing.
void set_device(int index);

// The same for a scope.
class CurrentDeviceGuard : CurrentGpuGuard {
 public:
  explicit CurrentDeviceGuard(int index) : CurrentGpuGuard(Device::Cpu) { set_device(index); }
};

}  // namespace samebits::cuda
