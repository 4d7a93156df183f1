#pragma once

#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits::autograd {

// Drops the parameters' gradients, or else overwrites all of them with zeros at once.
void zero_grad(const std::vector<Tensor>& parameters, bool set_to_none = true);

}  // namespace samebits::autograd
