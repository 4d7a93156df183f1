#include "samebits/autograd/zero_grad.h"

#include "samebits/ops/shape/creation.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/write.h"

namespace samebits::autograd {

void zero_grad(const std::vector<Tensor>& parameters, bool set_to_none) {
  for (const Tensor& parameter : parameters) parameter.impl().zeroes_grad_in_place = !set_to_none;
  if (set_to_none) {
    for (const Tensor& parameter : parameters) parameter.set_grad({});
    return;
  }
  Transaction writes;
  for (const Tensor& parameter : parameters) {
    if (const Tensor grad = parameter.grad(); grad.defined()) writes.write("zero_grad", grad, zeros_like(grad));
  }
  writes.commit();
}

}  // namespace samebits::autograd
