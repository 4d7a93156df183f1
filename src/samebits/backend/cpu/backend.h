#pragma once

#include <span>

#include "samebits/backend/backend.h"

namespace samebits::cpu {

// One back end for each instruction set that this build and this processor have, slowest first. Their names are
// "portable", "avx2", "avx512" and "neon".
std::span<const backend::Backend* const> backends();

}  // namespace samebits::cpu
