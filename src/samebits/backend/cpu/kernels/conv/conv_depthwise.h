// Convolutions whose groups have one input and one output channel. Each lane takes a group.
#pragma once

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// For Conv or either gradient. Empty unless the call is such a convolution, with enough groups to fill the lanes.
Kernel depthwise_conv_kernel(const KernelCall& call);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
