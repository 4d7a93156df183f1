#pragma once

// Tensors as text, laid out as PyTorch does with its default print options. Printing evaluates the tensor.

#include <iosfwd>
#include <string>
#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits {

// `notes` say what the values alone do not, such as "requires_grad=True".
std::string format_tensor(const Tensor& tensor, const std::vector<std::string>& notes);

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace samebits
