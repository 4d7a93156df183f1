// Sum, Prod, Max and Min of rows and of columns of floats.

#include "samebits/backend/cpu/kernels/reduce/driver/column_reducer.h"
#include "samebits/backend/cpu/kernels/reduce/fold.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::Op;

constexpr std::size_t kPageBytes = 4096;

template <Op kOp, class T>
void reduce_rows(void* out, const void* values, std::int64_t rows, std::int64_t length) {
  const T* row = static_cast<const T*>(values);
  for (std::int64_t r = 0; r < rows; ++r, row += length) {
    static_cast<T*>(out)[r] = fold_block<kOp, T>(0, length, [row](auto at) {
      // A page ahead, where the processor's own prefetcher does not look.
      if constexpr (kLanes < T >> 1) __builtin_prefetch(row + at.index + kPageBytes / sizeof(T), 0, 2);
      return at.read(row);
    });
  }
}

template <Op kOp, class T>
void reduce_columns(void* out, const void* values, std::int64_t rows, std::int64_t stride, std::int64_t length,
                    bool fresh) {
  T* const totals = static_cast<T*>(out);
  const T* const first = static_cast<const T*>(values);
  for_each_vector<T>(length, [=](auto at) {
    Vec<T> total = fresh ? splat(kFoldIdentity<kOp, T>) : at.read(totals);
    if (rows == kColumnReducerRows) {
#pragma GCC unroll 4
      for (std::int64_t r = 0; r < kColumnReducerRows; ++r) total = fold_pair<kOp>(total, at.read(first + r * stride));
    } else {
#pragma GCC unroll 1
      for (std::int64_t r = 0; r < rows; ++r) total = fold_pair<kOp>(total, at.read(first + r * stride));
    }
    at.write(total, totals);
  });
}

struct Reducers {
  RowReducer rows = nullptr;
  ColumnReducer columns = nullptr;
};

template <Op kOp>
Reducers reducers_of(DType dtype) {
  if (dtype == DType::Float32) return {reduce_rows<kOp, float>, reduce_columns<kOp, float>};
  if (dtype == DType::Float64) return {reduce_rows<kOp, double>, reduce_columns<kOp, double>};
  return {};
}

Reducers reducers_of(Op op, DType dtype) {
  switch (op) {
    case Op::Sum:
      return reducers_of<Op::Sum>(dtype);
    case Op::Prod:
      return reducers_of<Op::Prod>(dtype);
    case Op::Max:
      return reducers_of<Op::Max>(dtype);
    case Op::Min:
      return reducers_of<Op::Min>(dtype);
    default:
      return {};
  }
}

}  // namespace

RowReducer row_reducer(Op op, DType dtype) { return reducers_of(op, dtype).rows; }
ColumnReducer column_reducer(Op op, DType dtype) { return reducers_of(op, dtype).columns; }

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
