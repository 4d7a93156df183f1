#pragma once

// How ops compute on float16 and bfloat16, which have no arithmetic of their own.
//
// While the gate computes an op on such tensors, they all read as float32: dtype() says so, and node_of() widens. The
// op's code, and that of the ops within it, is therefore the float32 op's. The gate then rounds the result. Derivatives
// do the same in autograd's differentiate(), and Transaction::write rounds what an optimizer computes.

#include <optional>

#include "samebits/core/function_ref.h"
#include "samebits/graph/node.h"
#include "samebits/tensor/gate.h"

namespace samebits {

// What `dtype` reads as on this thread: float32 for a storage type within a widened op, and otherwise itself.
DType apparent_type(DType dtype);

// The tensor in the type that ops compute in, for the few functions that are several ops. Passes an undefined one on.
Tensor widened(const Tensor& tensor);

// The largest finite value of a floating-point dtype.
double largest_finite(DType dtype);

// The gate's work on one call. It adds nothing unless a storage type is involved.
class Widening {
 public:
  explicit Widening(const OpCall& call);

  // The op's result, rounded once.
  Tensor compute(FunctionRef<Tensor()> body);
  // Shows the op to autograd, whose rules must read the result as it was before rounding.
  void record(const Tensor& result);

 private:
  const OpCall& call_;
  std::optional<DType> result_type_;  // of a floating-point result, if the op is widened
  bool is_recorded_ = false;
  graph::NodePtr unrounded_;
};

}  // namespace samebits
