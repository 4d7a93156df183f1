#pragma once

// What a program asks about the GPU. None of these throws.

#include <string>

namespace samebits::cuda {

bool is_available();
// 1 or 0: a process uses the first GPU that CUDA_VISIBLE_DEVICES leaves it.
inline int device_count() { return is_available() ? 1 : 0; }
// The GPU in a few words, or what is missing.
std::string status();

}  // namespace samebits::cuda
