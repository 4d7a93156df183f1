#pragma once

#include <vector>

#include "samebits/tensor/derivative.h"

namespace samebits::autograd {

// The needed gradients of a recorded op, each in its input's shape and dtype or undefined.
std::vector<Tensor> differentiate(const Context& context);

}  // namespace samebits::autograd
