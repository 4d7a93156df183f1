// The inner loops of every product. Each element of a result is one fma chain over the depth, in order; cutting the
// depth into the contract's chunks is the caller's job.
#pragma once

#include <cstdint>

#include "samebits/backend/cpu/kernels/matmul_pack.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// How a chain meets what the result holds. None of them leaves a -0.
enum class Join : std::uint8_t {
  Fresh,  // +0 + chain; the result is not read
  Add,    // result + chain
  // The chain starts from the result, and +0 is added after it. A chain may be cut anywhere in this way: the sign of a
  // zero on the way can change only the sign of a zero at the end.
  Resume,
};

// The product of a rows x depth matrix and a depth x columns one.
struct ProductSize {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
};

template <class T>
void multiply_panels(Matrix<T> a, Panels<T> b, ProductSize size, Join join, Rows<T> result);

// Up to this many rows do not repay packing a right operand that needs transposing.
inline constexpr std::int64_t kFewRows = 4;

// For at most kFewRows rows, and a `b` whose columns are runs: it is transposed in registers.
template <class T>
void multiply_transposing(Matrix<T> a, Matrix<T> b, ProductSize size, Join join, Rows<T> result);

// Leaves out the steps where `keep`, which has a's shape, is zero. Not tiled, and so several times slower.
template <class T>
void multiply_kept(Matrix<T> a, Matrix<std::uint8_t> keep, Panels<T> b, ProductSize size, Join join, Rows<T> result);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
