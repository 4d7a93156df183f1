// Compiled with and without fused multiply-add instructions. Without them the C library's exact `fma` stands in.
#include "libm/functions.h"

#include "libm/kernels/complex.h"
#include "libm/kernels/special.h"

namespace samebits::libm::SAMEBITS_ISA {

const Functions* prepare() {
  fill_exponential_tables();
  fill_trigonometric_tables();
#define SAMEBITS_ADDRESS(name) name,
  static constexpr Functions kFunctions{SAMEBITS_UNARY_FUNCTIONS(SAMEBITS_ADDRESS)
                                            SAMEBITS_BINARY_FUNCTIONS(SAMEBITS_ADDRESS)
                                                SAMEBITS_COMPLEX_FUNCTIONS(SAMEBITS_ADDRESS) cpow,
                                        lgamma};
#undef SAMEBITS_ADDRESS
  return &kFunctions;
}

}  // namespace samebits::libm::SAMEBITS_ISA
