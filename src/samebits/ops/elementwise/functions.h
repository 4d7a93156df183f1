#pragma once

// Elementary functions. Integer and bool tensors are computed in float32.

#include "samebits/graph/op.h"
#include "samebits/tensor/tensor.h"

namespace samebits {

// exp, log, sin, tanh, erf, sqrt and the rest of the table in graph/op.h.
#define SAMEBITS_DECLARE(Enumerator, function) Tensor function(const Tensor& input);
SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_DECLARE)
#undef SAMEBITS_DECLARE

Tensor rsqrt(const Tensor& input);
Tensor sigmoid(const Tensor& input);
Tensor atan2(const Tensor& y, const Tensor& x);

namespace internal {
// The formula of the op, for operands of one floating-point dtype.
Tensor logaddexp(const Tensor& a, const Tensor& b);
}  // namespace internal

}  // namespace samebits
