#include "samebits/ops/functions.h"

#include "samebits/ops/arithmetic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/tensor/gate.h"

namespace samebits {

using internal::float_type;

#define SAMEBITS_DEFINE(Enumerator, function)                                                      \
  Tensor function(const Tensor& input) {                                                           \
    return internal::unary_op(#function, graph::Op::Enumerator, float_type(input.dtype()), input); \
  }
SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_DEFINE)
#undef SAMEBITS_DEFINE

Tensor rsqrt(const Tensor& input) {
  return run_op("rsqrt", {input}, [&] { return 1 / sqrt(input); });
}

Tensor sigmoid(const Tensor& input) {
  return run_op("sigmoid", {input}, [&] { return 1 / (1 + exp(-to(input, float_type(input.dtype())))); });
}

Tensor atan2(const Tensor& y, const Tensor& x) {
  return internal::binary_op("atan2", graph::Op::Atan2, float_type(result_type(y, x)), y, x);
}

}  // namespace samebits
