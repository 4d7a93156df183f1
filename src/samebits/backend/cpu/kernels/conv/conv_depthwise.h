// Convolutions whose groups have one input and one output channel. Each lane takes a group.
#pragma once

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// For a ConvShape that is depthwise. `dtype` is the one that they compute in.
Kernel depthwise_conv_kernel(DType dtype);
Kernel depthwise_weight_kernel(DType dtype);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
