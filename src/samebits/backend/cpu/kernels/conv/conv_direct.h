// Conv and ConvInputGrad with the result's channels in the lanes. This needs no patch matrix, wastes no lanes on small
// planes and skips the zeros that a stride puts into a gradient, but it needs enough channels.
#pragma once

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// For a ConvShape that allows it. `dtype` is the one that it computes in.
Kernel direct_conv_kernel(DType dtype);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
