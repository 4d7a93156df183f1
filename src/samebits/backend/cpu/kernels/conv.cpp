#include "samebits/backend/cpu/kernel.h"
#include "samebits/math/target.h"

namespace samebits::cpu::SAMEBITS_ISA {

Kernel conv_kernel(graph::Op /*op*/, DType /*dtype*/) { return {}; }

}  // namespace samebits::cpu::SAMEBITS_ISA
