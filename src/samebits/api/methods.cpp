// Tensor's methods that have no entry in the op table, but need the layers above tensor/.

#include "samebits/autograd/backward.h"
#include "samebits/ops/elementwise/arithmetic.h"

namespace samebits {

Tensor Tensor::to(DType dtype) const { return samebits::to(*this, dtype); }

void Tensor::backward(const Tensor& gradient, std::optional<bool> retain_graph, bool create_graph) const {
  samebits::backward(*this, gradient, {retain_graph, create_graph});
}

}  // namespace samebits
