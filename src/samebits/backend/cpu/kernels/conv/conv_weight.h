// ConvWeightGrad with the output's channels in the lanes.
#pragma once

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// For a ConvShape that allows it. `dtype` is the one that it computes in.
Kernel direct_weight_kernel(DType dtype);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
