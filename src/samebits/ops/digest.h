#pragma once

#include <string>
#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits {

// 32 hex digits that depend on the tensors' dtypes, shapes and values, in order, and on nothing else. They detect
// accidents, not forgery. docs/reference/numerics.md gives the encoding.
std::string digest(const std::vector<Tensor>& tensors);
inline std::string digest(const Tensor& tensor) { return digest(std::vector{tensor}); }

}  // namespace samebits
