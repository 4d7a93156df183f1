// ConvWeightGrad with the output's channels in the lanes. It reads the input where it is and leaves out the padding,
// unless the input has too few channels for the rows of a tile.
#pragma once

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

Kernel direct_weight_kernel(DType dtype);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
