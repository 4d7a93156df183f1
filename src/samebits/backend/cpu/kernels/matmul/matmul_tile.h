// The inner loops of every product. Each element of a result is one fma chain over the depth, in order; cutting the
// depth into the contract's chunks is the caller's job.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "samebits/backend/cpu/kernels/matmul/matmul_pack.h"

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

// Memory that later work will need. The tiles ask for it a line at a time between their fmas, where waiting is free.
class Lookahead {
 public:
  Lookahead() = default;
  // Empty unless the matrix's rows or columns are runs.
  template <class T>
  Lookahead(Matrix<T> matrix, std::int64_t rows, std::int64_t columns) {
    constexpr std::int64_t kBytes = sizeof(T);
    if (matrix.column_stride != 1) {
      matrix = matrix.transposed();
      std::swap(rows, columns);
    }
    if (matrix.column_stride != 1) return;
    stride_ = matrix.row_stride * kBytes;
    length_ = columns * kBytes;
    runs_ = rows;
    if (stride_ == length_) length_ *= std::exchange(runs_, 1);
    const auto begin = reinterpret_cast<std::intptr_t>(matrix.data);
    line_ = begin & -kLine;
    run_end_ = begin + length_;
  }

  bool done() const { return runs_ <= 0; }

  SAMEBITS_INLINE void step() {
    __builtin_prefetch(reinterpret_cast<const void*>(line_), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    line_ += kLine;
    if (line_ < run_end_) [[likely]]
      return;
    run_end_ += stride_;
    line_ = (run_end_ - length_) & -kLine;
    --runs_;
  }

 private:
  static constexpr std::intptr_t kLine = 64;
  std::intptr_t line_ = 0;
  std::intptr_t run_end_ = 0;
  std::int64_t stride_ = 0;
  std::int64_t length_ = 0;
  std::int64_t runs_ = 0;
};

// Consecutive steps of a chain. The first reads `a` moved on by `a_offset` elements, and row `b_row` of `b`.
struct Stretch {
  std::int64_t a_offset;
  std::int64_t b_row;
  std::int64_t steps;
};

// The chains run through the stretches, so `size.depth` is not used. Works through `ahead` in order, as far as it gets.
// A Fresh result must not overlap the operands.
template <class T>
void multiply_stretches(Matrix<T> a, Panels<T> b, std::span<const Stretch> stretches, ProductSize size, Join join,
                        Rows<T> result, std::span<Lookahead> ahead);

template <class T>
void multiply_panels(Matrix<T> a, Panels<T> b, ProductSize size, Join join, Rows<T> result,
                     std::span<Lookahead> ahead = {}) {
  const Stretch all{0, 0, size.depth};
  multiply_stretches(a, b, {&all, 1}, size, join, result, ahead);
}

// For kTileRows rows and whole panels. It leaves `b` in `packed` as pack_panels would, in time that the fmas hide.
template <class T>
void multiply_packing(Matrix<T> a, Panels<T> b, ProductSize size, Join join, Rows<T> result, T* packed);

// Up to this many rows do not repay packing a right operand that needs transposing.
inline constexpr std::int64_t kFewRows = 4;

// For at most kFewRows rows, and a `b` whose columns are runs: it is transposed in registers. Chunks after the first
// are added to it, so a chain that is resumed must fit in one.
template <class T>
void multiply_transposing(Matrix<T> a, Matrix<T> b, ProductSize size, Join join, Rows<T> result);

// Up to this many rows' chains fit in the registers beside a square that is being transposed.
inline constexpr std::int64_t kMostTransposingRows = kVectorRegisters / 4;

// Whether the lines of an operand are worth a place in the last-level cache once they have been read.
enum class Reuse : std::uint8_t { Likely, None };

// As multiply_transposing with Join::Fresh, for that many rows. `a` holds its columns end to end.
template <class T, class Stored>
void multiply_columns_transposing(const T* a, Matrix<Stored> b, ProductSize size, Rows<T> result, Reuse reuse);

// Leaves out the steps where `keep`, which has a's shape, is zero. Not tiled, and so several times slower.
template <class T>
void multiply_kept(Matrix<T> a, Matrix<std::uint8_t> keep, Panels<T> b, ProductSize size, Join join, Rows<T> result);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
