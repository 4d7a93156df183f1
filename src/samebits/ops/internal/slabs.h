#pragma once

#include <cstdint>
#include <vector>

#include "samebits/core/function_ref.h"
#include "samebits/tensor/tensor.h"

namespace samebits::internal {

// `formula(inputs)`, for a formula that treats each position along `dim` alone. If its temporaries would be large, at
// about `elements` in all, it is applied to a few slabs in turn, which reuse their memory. That changes no bit.
Tensor in_slabs(const std::vector<Tensor>& inputs, std::int64_t dim, double elements,
                FunctionRef<Tensor(const std::vector<Tensor>&)> formula);

}  // namespace samebits::internal
