#pragma once

// The inner loops of the matrix factorisations. They are compiled for each instruction set, and give the same bits on
// all. The algorithms around them are compiled once. docs/reference/linalg.md defines both.

#include <cstdint>

#include "samebits/backend/cpu/kernel.h"

namespace samebits::cpu::linalg {

// A matrix in someone else's memory.
template <class T>
struct View {
  T* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_stride = 1;
  std::int64_t column_stride = 0;

  T* at(std::int64_t row, std::int64_t column) const { return data + row * row_stride + column * column_stride; }
  T& operator()(std::int64_t row, std::int64_t column) const { return *at(row, column); }
  // For a vector, which is one column.
  T& operator[](std::int64_t row) const { return data[row * row_stride]; }

  bool is_empty() const { return rows == 0 || columns == 0; }
  View transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  View block(std::int64_t row, std::int64_t column, std::int64_t height, std::int64_t width) const {
    return {height > 0 && width > 0 ? at(row, column) : data, height, width, row_stride, column_stride};
  }
  // The block that reaches to the last row and column.
  View from(std::int64_t row, std::int64_t column) const { return block(row, column, rows - row, columns - column); }
  View column_range(std::int64_t first, std::int64_t count) const { return block(0, first, rows, count); }
  View row_range(std::int64_t first, std::int64_t count) const { return block(first, 0, count, columns); }
};

// Maps neighbouring columns (x, y) to (c x + s y, c y - s x).
struct Rotation {
  double c;
  double s;
};

// Rotations are applied to this many rows at a time, which lie together in memory for each column.
inline constexpr std::int64_t kStripRows = 32;

// The two widths of the strips of columns that reflectors are applied to.
inline constexpr std::int64_t kNarrowStrip = 8;
inline constexpr std::int64_t kWideStrip = 32;

// One pass down the rows of such a strip. One of the two vectors may be null.
struct StripPass {
  std::int64_t first_row;
  const double* subtracted;  // first, x[i, j] -= (subtracted[i] * tau) * projections[j], with three roundings
  double tau;
  const double* projected;  // then the projections become the contract's product of this and x
};

template <class T>
struct Loops {
  // With the conjugates of x.
  T (*dot)(const T* x, const T* y, std::int64_t count);
  // y[i] = fma(-a(i, j), x[j * x_stride], y[i]), for each column j in turn. The columns of `a` are runs.
  void (*subtract_columns)(T* y, const View<T>& a, const T* x, std::int64_t x_stride);
  // y[i] = fma(-x[i], factor, y[i]).
  void (*subtract_multiple)(T* y, const T* x, T factor, std::int64_t count);
  void (*divide)(T* x, T divisor, std::int64_t count);
  // The rows or the columns of `to` are runs.
  void (*copy)(const View<T>& from, const View<T>& to);
  Kernel matmul;
};

struct LoopSet {
  Loops<float> floats;
  Loops<double> doubles;
  // Applies rotation i to the columns i and i + 1 of a strip, in rising order.
  void (*rotate_strip)(double* strip, const Rotation* rotations, std::int64_t count);
  // The strip's rows are runs that touch.
  void (*reflect_strip)(const View<double>& strip, const StripPass& pass, double* projections);
};

}  // namespace samebits::cpu::linalg

#define SAMEBITS_DECLARE_LOOPS(isa) \
  namespace samebits::cpu::isa {    \
  linalg::LoopSet linalg_loops();   \
  }
SAMEBITS_DECLARE_LOOPS(portable)
SAMEBITS_DECLARE_LOOPS(avx2)
SAMEBITS_DECLARE_LOOPS(avx512)
SAMEBITS_DECLARE_LOOPS(neon)
#undef SAMEBITS_DECLARE_LOOPS
