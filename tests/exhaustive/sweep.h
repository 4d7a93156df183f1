#pragma once

#include <cstdint>

#include "math/accuracy.h"

namespace samebits::test {

// The worst of all 2^32 float32 inputs to a one-argument function, or of every `stride`th block of them.
// It stops at the first block that is over the bound.
WorstCase sweep_float32(const Function& function, std::uint32_t stride);

}  // namespace samebits::test
