// The product of int8 matrices, and which adapters take complex tensors.

#include "samebits/aten/overloads.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/linalg/matmul.h"

namespace samebits::aten {
namespace {

// PyTorch's kernel then only raises its error.
bool has_other_than_bytes(Arguments arguments, Caller& /*caller*/) {
  const auto is_byte = [](const Argument& x) {
    const ScalarType type = std::get<TensorRef>(x).type;
    return type.bits == 8 && (type.code == ScalarType::kInt || type.code == ScalarType::kUInt);
  };
  return !is_byte(arguments[0]) || !is_byte(arguments[1]);
}

// Every partial sum is an integer far below 2^53, so float64 is exact. PyTorch's kernel may saturate on the way.
Tensor byte_product(T a, T b) {
  return to(to(mm(to(a, DType::Float64), to(b, DType::Float64)), DType::Int64), DType::Int32);
}

}  // namespace

void add_dtype_adapters(Overloads& all) {
  all.add("_int_mm",
          {.traits = kPlain, .function = byte_product, .is_exact = has_other_than_bytes, .is_eager_only = true});
  all.accept_complex("_index_put_impl_ put_ uniform_ normal_ samebits::pointwise_derivative");
}

}  // namespace samebits::aten
