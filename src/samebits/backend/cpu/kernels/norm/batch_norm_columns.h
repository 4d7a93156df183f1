// BatchMoments and the sums of BatchNormGrad for images with their channels last. Each lane takes a channel.
#pragma once

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Empty unless the call is one of those, and its images are matrices [position, channel] whose rows are runs.
Kernel batch_norm_kernel_by_columns(const KernelCall& call);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
