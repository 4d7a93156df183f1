#include "samebits/backend/cpu/kernels/reduce/driver/reduction_functions.h"

#include <cmath>
#include <type_traits>

#include "samebits/core/scalar.h"
#include "samebits/graph/elementwise.h"

namespace samebits::cpu {
namespace {

using graph::Op;

Op combining_op(Op reduction) {
  if (reduction == Op::Sum) return Op::Add;
  if (reduction == Op::Prod) return Op::Mul;
  return reduction == Op::Max || reduction == Op::ArgMax ? Op::Maximum : Op::Minimum;
}

// Integer arithmetic is exact, so any order gives the contract's result.
template <Op kCombine, class T>
void reduce_integer_rows(void* out, const void* values, std::int64_t rows, std::int64_t length) {
  const T* row = static_cast<const T*>(values);
  for (std::int64_t r = 0; r < rows; ++r, row += length) {
    T total = row[0];
    for (std::int64_t i = 1; i < length; ++i) total = graph::apply<kCombine>(total, row[i]);
    static_cast<T*>(out)[r] = total;
  }
}

// Bools are reduced as bytes.
template <class T>
RowReducer integer_row_reducer(Op combine) {
  using Number = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
  if (combine == Op::Add) return reduce_integer_rows<Op::Add, Number>;
  if (combine == Op::Mul) return reduce_integer_rows<Op::Mul, Number>;
  return combine == Op::Maximum ? reduce_integer_rows<Op::Maximum, Number> : reduce_integer_rows<Op::Minimum, Number>;
}

template <class T>
std::int64_t find_first(const void* values, const void* extreme) {
  const T* x = static_cast<const T*>(values);
  const T wanted = *static_cast<const T*>(extreme);
  std::int64_t i = 0;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(wanted)) {
      while (!std::isnan(x[i])) ++i;
    } else {
      while (x[i] != wanted || std::signbit(x[i]) != std::signbit(wanted)) ++i;
    }
  } else {
    while (x[i] != wanted) ++i;
  }
  return i;
}

template <bool kLargest, class T>
void challenge_each(void* best, std::int64_t* where, const void* values, std::int64_t count, std::int64_t index) {
  T* holders = static_cast<T*>(best);
  const T* candidates = static_cast<const T*>(values);
  for (std::int64_t i = 0; i < count; ++i) {
    const bool plainly_loses = kLargest ? candidates[i] < holders[i] : holders[i] < candidates[i];
    if (plainly_loses || !graph::supersedes<kLargest>(candidates[i], holders[i])) continue;
    holders[i] = candidates[i];
    where[i] = index;
  }
}

}  // namespace

ReductionFunctions::ReductionFunctions(Op op, DType dtype, const InstructionSet& isa)
    : combine(isa.tile_function(combining_op(op), dtype, dtype)) {
  if (op == Op::Sum || op == Op::Prod) identity = Scalar(op == Op::Sum ? 0 : 1).bits_as(dtype);
  visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      rows = isa.row_reducer(op == Op::ArgMax ? Op::Max : (op == Op::ArgMin ? Op::Min : op), dtype);
      columns = isa.column_reducer(op, dtype);
    } else {
      rows = integer_row_reducer<T>(combining_op(op));
    }
    if (op == Op::ArgMax || op == Op::ArgMin) {
      find = find_first<T>;
      challenge = op == Op::ArgMax ? challenge_each<true, T> : challenge_each<false, T>;
    }
  });
}

}  // namespace samebits::cpu
