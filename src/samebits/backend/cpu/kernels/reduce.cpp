// Sum, Prod, Max and Min of rows of floats.

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/kernels/fold.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::Op;

template <Op kOp, class T>
void reduce_rows(void* out, const void* values, std::int64_t rows, std::int64_t length) {
  const T* row = static_cast<const T*>(values);
  for (std::int64_t r = 0; r < rows; ++r, row += length) {
    static_cast<T*>(out)[r] = fold_block<kOp, T>(0, length, [row](auto at) { return at.read(row); });
  }
}

template <class T>
RowReducer reducer_of(Op op) {
  switch (op) {
    case Op::Sum:
      return reduce_rows<Op::Sum, T>;
    case Op::Prod:
      return reduce_rows<Op::Prod, T>;
    case Op::Max:
      return reduce_rows<Op::Max, T>;
    case Op::Min:
      return reduce_rows<Op::Min, T>;
    default:
      return nullptr;
  }
}

}  // namespace

RowReducer row_reducer(Op op, DType dtype) {
  if (!is_floating(dtype)) return nullptr;
  return dtype == DType::Float32 ? reducer_of<float>(op) : reducer_of<double>(op);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
