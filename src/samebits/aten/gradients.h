#pragma once

// PyTorch's backward overloads get their formulas from the ops' own derivatives. The forward result is lazy, and so is
// computed only as far as a derivative reads it.

#include <cstdint>
#include <vector>

#include "samebits/core/function_ref.h"
#include "samebits/tensor/tensor.h"

namespace samebits::aten {

using Differentiable = FunctionRef<Tensor(const std::vector<Tensor>&)>;

// The gradient of `function(inputs)` for each input whose entry in `needed` is not 0, and otherwise an undefined
// tensor.
std::vector<Tensor> gradients(Differentiable function, const Tensor& gradient, const std::vector<Tensor>& inputs,
                              const Shape& needed);

// A derivative of any order from 1. That of order n takes the operands of order n - 1 and then a gradient for each of
// its results, and gives a gradient for each of those operands. The function itself, with one result, is of order 0.
// Operands and gradients may be undefined. Only the needed results are returned.
std::vector<Tensor> derivative(Differentiable function, std::int64_t order, const std::vector<Tensor>& operands,
                               const Shape& needed);

}  // namespace samebits::aten
