#pragma once

#include <cstddef>

#include "samebits/graph/op.h"

namespace samebits::test {

// The platform's float64 function of each input. Its few ULP of error are under 2^-26 of a float32 ULP.
void float64_libm(graph::Op op, const float* inputs, double* results, std::size_t count);

}  // namespace samebits::test
