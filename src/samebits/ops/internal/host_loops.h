#pragma once

// For ops that are loops on the host and not graphs, because what they do depends on each element: series that stop
// early, rejection sampling, sparse rows. They evaluate their operands at the call, on any device, and must run inside
// run_op. Their arithmetic is IEEE 754's and math/'s, so it has the same bits everywhere.

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#include "samebits/core/buffer.h"
#include "samebits/core/function_ref.h"
#include "samebits/tensor/tensor.h"

namespace samebits::internal {

// Row-major elements in the host's memory.
class HostArray {
 public:
  // A copy of the tensor's.
  explicit HostArray(const Tensor& tensor);
  // Uninitialised.
  HostArray(const Shape& shape, DType dtype);

  template <class Element>
  Element* data() const {
    return reinterpret_cast<Element*>(buffer_->data());
  }
  // Shares the elements, which must not be written afterwards.
  Tensor as_tensor() const;

 private:
  Shape shape_;
  DType dtype_;
  BufferPtr buffer_;
};

// Calls `body(begin, end)` for ranges of at most `grain` that cover [0, count), on several threads and in the default
// floating-point environment. `body` must not throw.
void for_each_range(std::int64_t count, std::int64_t grain, FunctionRef<void(std::int64_t, std::int64_t)> body);

// `function(arguments, position)` for each row-major position of the operands, which broadcast and are all float32 or
// all float64. It computes in float64, and its result is rounded once to `dtype`.
using ElementFunction = FunctionRef<double(const double* arguments, std::int64_t position)>;
Tensor map_on_host(std::initializer_list<Tensor> operands, DType dtype, ElementFunction function);

}  // namespace samebits::internal
