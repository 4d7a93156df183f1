#include "float64_libm.h"

#include <cmath>

namespace samebits::test {

void float64_libm(graph::Op op, const float* inputs, double* results, std::size_t count) {
#define SAMEBITS_LOOP(Name, function)                                                                   \
  if (op == graph::Op::Name) {                                                                          \
    for (std::size_t i = 0; i < count; ++i) results[i] = std::function(static_cast<double>(inputs[i])); \
  }
  SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_LOOP)
#undef SAMEBITS_LOOP
}

}  // namespace samebits::test
