#include "registry.h"
#include "samebits/ops/matmul.h"

namespace samebits::python {

void bind_products(Registry& registry) {
  registry.define(kFunctionAndMethod, "matmul(input, other)", matmul);
  registry.define(kFunctionAndMethod, "mm(input, mat2)", mm);
  registry.define(kFunctionAndMethod, "bmm(input, mat2)", bmm);
  registry.define(kFunctionAndMethod, "mv(input, vec)", mv);
  registry.define(kFunctionAndMethod, "dot(input, tensor)", dot);
  registry.define(kFunctionAndMethod, "outer(input, vec2)", outer);
  registry.define(kEveryForm, "addmm(input, mat1, mat2, *, beta=1, alpha=1)", addmm);
  registry.define(kFunction, "einsum(equation, *operands: Tensor | collections.abc.Sequence[Tensor])", einsum);
  registry.define(kFunction, "linear(input, weight, bias=None)",
                  [](const Tensor& input, const Tensor& weight, const OptionalTensor& bias) {
                    return linear(input, weight, bias);
                  });
}

}  // namespace samebits::python
