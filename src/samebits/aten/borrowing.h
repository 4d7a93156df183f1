#pragma once

#include "samebits/aten/argument.h"
#include "samebits/core/buffer.h"

namespace samebits::aten {

// A tensor that reads `memory` in the way that `tensor` does. Whatever is made from it must be delivered before that
// memory changes.
Tensor borrow(const TensorRef& tensor, BufferPtr memory);

// The same, for memory that outlives the result. A narrow integer tensor is copied to int64.
Tensor borrow(const TensorRef& tensor);

// Writes int64 values to a tensor of narrow integers, wrapping them.
void store_narrowed(const Tensor& values, const TensorRef& destination);

}  // namespace samebits::aten
