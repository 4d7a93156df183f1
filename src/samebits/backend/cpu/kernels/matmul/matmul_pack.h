// Strided matrices, and copying them into the layouts that the register tiles read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "samebits/backend/cpu/simd/simd.h"
#include "samebits/core/array_ref.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

template <class T>
inline constexpr std::int64_t kVectorWidth = kLanes<T>;

// A register tile: its sums, one row of the right operand and one element of the left fill the vector registers.
inline constexpr std::int64_t kTileRows = 6;
inline constexpr std::int64_t kTileVectors = kVectorRegisters / 8;
template <class T>
inline constexpr std::int64_t kPanelWidth = kTileVectors* kVectorWidth<T>;

// The type of a product's chains, for operands that are stored as this one.
template <class Stored>
using Computed = std::conditional_t<Half<Stored>, float, Stored>;

template <class T>
struct Matrix {
  const T* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  const T* at(std::int64_t row, std::int64_t column) const { return data + row * row_stride + column * column_stride; }
  Matrix from(std::int64_t row, std::int64_t column) const { return {at(row, column), row_stride, column_stride}; }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

// The last two dimensions of `array`, at row-major position `batch` of the others.
template <class T>
Matrix<T> matrix_of(const ArrayRef& array, std::int64_t batch) {
  const std::size_t rank = array.shape.size() - 2;
  return {array.as<const T>() + offset_of(batch, array.shape.first(rank), array.strides.first(rank)),
          array.strides[rank], array.strides[rank + 1]};
}

// Writable rows of consecutive elements.
template <class T>
struct Rows {
  T* data;
  std::int64_t stride;

  T* at(std::int64_t row, std::int64_t column = 0) const { return data + row * stride + column; }
  Rows from(std::int64_t row, std::int64_t column) const { return {at(row, column), stride}; }
  Matrix<T> matrix() const { return {data, stride, 1}; }
};

// A right operand, cut into panels of kPanelWidth<T> consecutive columns. Rows can be read in whole vectors.
template <class T>
struct Panels {
  const T* data;
  std::int64_t row_stride;
  std::int64_t panel_stride = kPanelWidth<T>;

  Panels below(std::int64_t row) const { return {data + row * row_stride, row_stride, panel_stride}; }
};

// Hands out consecutive aligned pieces of a workspace. Over null memory it only measures.
class WorkspaceCutter {
 public:
  explicit WorkspaceCutter(std::byte* memory) : memory_(memory) {}

  template <class T>
  T* take(std::int64_t count) {
    T* piece = memory_ != nullptr ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += round_up(count * static_cast<std::int64_t>(sizeof(T)), 64);
    return piece;
  }
  std::int64_t used() const { return used_; }

 private:
  std::byte* memory_;
  std::int64_t used_ = 0;
};

// The bytes that a Layout cuts when it is made from (cutter, arguments...).
template <class Layout, class... Arguments>
std::int64_t measure(const Arguments&... arguments) {
  WorkspaceCutter cutter(nullptr);
  [[maybe_unused]] const Layout layout(cutter, arguments...);
  return cutter.used();
}

// A row stride of at least `columns` that is an odd number of cache lines, so that a column spreads over the cache.
template <class T>
constexpr std::int64_t spread_stride(std::int64_t columns) {
  constexpr std::int64_t kLine = 64 / sizeof(T);
  return (ceil_div(columns, kLine) | 1) * kLine;
}

// Loads `rows` runs of `length` elements, each at most a vector, as columns: lane r of out[i] is element i of run r.
// What is missing reads as +0.
template <class T>
SAMEBITS_INLINE void load_transposed(const T* from, std::int64_t stride, std::int64_t rows, std::int64_t length,
                                     Vec<T>* out) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  if (rows == kWidth && length == kWidth) {
#pragma GCC unroll 16
    for (std::int64_t r = 0; r < kWidth; ++r) out[r] = load(from + r * stride);
  } else {
    T square[kWidth][kWidth];
#pragma GCC unroll 1
    for (std::int64_t r = 0; r < kWidth; ++r) {
      const T* run = from + r * stride;
      store(r >= rows ? zero<T>() : length == kWidth ? load(run) : load_partial(run, length), square[r]);
    }
#pragma GCC unroll 16
    for (std::int64_t r = 0; r < kWidth; ++r) out[r] = load(square[r]);
  }
  transpose(out);
}

template <class T>
void copy_matrix(Matrix<T> from, std::int64_t rows, std::int64_t columns, Rows<T> to);

template <Half Stored>
void copy_matrix(Matrix<Stored> from, std::int64_t rows, std::int64_t columns, Rows<float> to);

// As copy_matrix, and fills each row up to a whole number of vectors with +0.
template <class T>
void pack_matrix(Matrix<T> from, std::int64_t rows, std::int64_t columns, Rows<T> to);
// For at most kMatmulChunk rows.
template <Half Stored>
void pack_matrix(Matrix<Stored> from, std::int64_t rows, std::int64_t columns, Rows<float> to);

template <class T>
void clear_matrix(std::int64_t rows, std::int64_t columns, Rows<T> to);

// Before rows of `columns` elements are filled, this gives the lanes beyond them a value: +0.
template <class T>
SAMEBITS_INLINE void clear_last_vectors(std::int64_t rows, std::int64_t columns, Rows<T> to) {
  const std::int64_t ragged = columns % kVectorWidth<T>;
  if (ragged == 0) return;
  for (std::int64_t r = 0; r < rows; ++r) store(zero<T>(), to.at(r, columns - ragged));
}

// For a matrix whose rows are runs.
template <class T>
bool all_finite(Matrix<T> values, std::int64_t rows, std::int64_t columns);

// The elements that pack_panels writes to.
template <class T>
constexpr std::int64_t panels_size(std::int64_t rows, std::int64_t columns) {
  return rows * round_up(columns, columns < kPanelWidth<T> ? kVectorWidth<T> : kPanelWidth<T>);
}

// Copies `from` so that each panel is one run of memory.
template <class Stored, class T>
Panels<T> pack_panels(Matrix<Stored> from, std::int64_t rows, std::int64_t columns, T* to);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
