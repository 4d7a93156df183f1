#pragma once

#include <string_view>
#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits {

// PyTorch's rules for vectors and for broadcasting batches. Both operands have one dtype.
Tensor matmul(const Tensor& a, const Tensor& b);
// matmul, for exactly these ranks.
Tensor mm(const Tensor& a, const Tensor& b);
Tensor bmm(const Tensor& a, const Tensor& b);
Tensor mv(const Tensor& matrix, const Tensor& vector);
Tensor dot(const Tensor& a, const Tensor& b);

Tensor outer(const Tensor& a, const Tensor& b);
// beta * input + alpha * (a @ b). A beta of 0 ignores the input's values.
Tensor addmm(const Tensor& input, const Tensor& a, const Tensor& b, Scalar beta = 1, Scalar alpha = 1);
// input @ weight^T + bias.
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});
// Contracts the operands from left to right. Results do not depend on which letters name the dimensions.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

}  // namespace samebits
