// MaxPool and MaxPoolGrad with channels in the lanes, for any window, layout and stored type.
#pragma once

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// `dtype` is the one that it computes in.
Kernel pool_kernel_with_channel_lanes(DType dtype);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
