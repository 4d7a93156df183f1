#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "samebits/tensor/tensor.h"

namespace samebits::internal {

// PyTorch's segment_reduce. One of `lengths` and `offsets` is defined, and `axis` is its last dimension.
Tensor reduce_segments(const Tensor& data, std::string_view reduce, const Tensor& lengths, const Tensor& offsets,
                       std::int64_t axis, std::optional<Scalar> initial);

}  // namespace samebits::internal
