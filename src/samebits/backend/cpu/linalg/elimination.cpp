// Cholesky and LU. Both halve the columns until a few are left, so that nearly all the work is in large products.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

// c = c - a a^H in the lower triangle. What lies above the diagonal may change too.
template <class T>
void subtract_gram(Context& context, const View<T>& a, const View<T>& c) {
  constexpr std::int64_t kWholeSquare = 128;
  if (c.rows <= kWholeSquare) return subtract_product(context, a, Adjoint(context, a), c);
  const std::int64_t top = first_part(c.rows);
  const View<T> upper = a.row_range(0, top);
  const View<T> lower = a.from(top, 0);
  subtract_product(context, lower, Adjoint(context, upper), c.block(top, 0, lower.rows, top));
  const double cost = static_cast<double>(top * top) * static_cast<double>(a.columns) / 8;
  const auto triangle = [&](std::int64_t half, Context& own) {
    subtract_gram(own, half == 0 ? upper : lower, half == 0 ? c.block(0, 0, top, top) : c.from(top, top));
  };
  // Side by side, the two triangles would leave any further threads idle.
  context.for_each(2, context.threads() == 2 ? cost : 0, triangle);
}

template <class T>
std::int32_t cholesky_by_halves(Context& context, const View<T>& a) {
  const std::int64_t n = a.rows;
  if (n <= kLeafColumns) {
    const Loops<T>& loops = context.loops<T>();
    std::array<T, kLeafColumns> row;
    for (std::int64_t j = 0; j < n; ++j) {
      for (std::int64_t k = 0; k < j; ++k) row[k] = conjugated(a(j, k));
      loops.subtract_columns(a.at(j, j), a.block(j, 0, n - j, j), row.data(), 1);
      if (!(real_of(a(j, j)) > 0)) return static_cast<std::int32_t>(j + 1);
      a(j, j) = std::sqrt(real_of(a(j, j)));
      loops.divide(a.at(j, j) + 1, a(j, j), n - j - 1);
    }
    return 0;
  }
  const std::int64_t top = first_part(n);
  const View<T> corner = a.block(0, 0, top, top);
  const View<T> below = a.block(top, 0, n - top, top);
  if (const std::int32_t info = cholesky_by_halves(context, corner)) return info;
  solve_triangular(context, Adjoint(context, corner).transposed(), Triangle::Lower, Diagonal::Stored,
                   below.transposed());
  subtract_gram(context, below, a.from(top, top));
  const std::int32_t info = cholesky_by_halves(context, a.from(top, top));
  return info == 0 ? 0 : info + static_cast<std::int32_t>(top);
}

// For a matrix that is not wide. Each column takes all its updates when its turn comes.
template <class T>
std::int32_t lu_by_columns(const Loops<T>& loops, const View<T>& a, const Pivots& pivots) {
  std::int32_t info = 0;
  for (std::int64_t j = 0; j < a.columns; ++j) {
    T* column = a.at(0, j);
    for (std::int64_t k = 0; k + 1 < j; ++k)
      loops.subtract_multiple(column + k + 1, a.at(k + 1, k), column[k], j - k - 1);
    loops.subtract_columns(column + j, a.block(j, 0, a.rows - j, j), column, 1);
    if (!pivots.is_empty()) {
      const std::int64_t row = j + position_of_largest(column + j, a.rows - j);
      pivots[j] = static_cast<std::int32_t>(row + 1);
      for (std::int64_t k = 0; k < a.columns && row != j; ++k) std::swap(a(j, k), a(row, k));
    }
    if (column[j] != T{0}) {
      loops.divide(column + j + 1, column[j], a.rows - j - 1);
    } else if (info == 0) {
      info = static_cast<std::int32_t>(j + 1);
    }
  }
  return info;
}

template <class T>
void exchange_rows_in_parallel(Context& context, const View<T>& a, const Pivots& pivots) {
  context.for_each(ceil_div(a.columns, kLeafColumns), static_cast<double>(4 * kLeafColumns * pivots.rows),
                   [&](std::int64_t part, Context&) {
                     const std::int64_t first = part * kLeafColumns;
                     exchange_rows(a.column_range(first, std::min(kLeafColumns, a.columns - first)), pivots, false);
                   });
}

}  // namespace

template <class T>
std::int64_t position_of_largest(const T* x, std::int64_t count) {
  std::int64_t position = 0;
  RealOf<T> largest = rough_size(x[0]);
  for (std::int64_t i = 1; i < count; ++i) {
    if (rough_size(x[i]) > largest) [[unlikely]] {
      largest = rough_size(x[i]);
      position = i;
    }
  }
  return position;
}

template <class T>
std::int32_t factor_cholesky(Context& context, const View<T>& a) {
  const std::int32_t info = cholesky_by_halves(context, a);
  for (std::int64_t j = 1; j < a.columns; ++j) std::fill_n(a.at(0, j), j, T{0});
  return info;
}

template <class T>
void exchange_rows(const View<T>& a, const Pivots& pivots, bool backwards) {
  for (std::int64_t j = 0; j < a.columns && a.rows > 0; ++j) {
    T* column = a.at(0, j);
    for (std::int64_t step = 0; step < pivots.rows; ++step) {
      const std::int64_t i = backwards ? pivots.rows - 1 - step : step;
      std::swap(column[i], column[pivots[i] - 1]);
    }
  }
}

template <class T>
std::int32_t factor_lu(Context& context, const View<T>& a, const Pivots& pivots) {
  if (a.is_empty()) return 0;
  if (a.columns <= std::min(a.rows, kLeafColumns)) return lu_by_columns(context.loops<T>(), a, pivots);
  const std::int64_t left = a.columns > a.rows ? a.rows : first_part(a.columns);
  const Pivots first = pivots.is_empty() ? pivots : pivots.row_range(0, left);
  const Pivots second = pivots.is_empty() ? pivots : pivots.from(left, 0);
  const View<T> beside = a.block(0, left, left, a.columns - left);
  const View<T> below = a.block(left, 0, a.rows - left, left);

  const std::int32_t info = factor_lu(context, a.column_range(0, left), first);
  exchange_rows_in_parallel(context, a.from(0, left), first);
  solve_triangular(context, a.block(0, 0, left, left), Triangle::Lower, Diagonal::Unit, beside);
  subtract_product(context, below, beside, a.from(left, left));
  const std::int32_t later = factor_lu(context, a.from(left, left), second);
  exchange_rows_in_parallel(context, below, second);
  for (std::int64_t i = 0; i < second.rows; ++i) second[i] += static_cast<std::int32_t>(left);
  return info != 0 || later == 0 ? info : later + static_cast<std::int32_t>(left);
}

#define SAMEBITS_INSTANTIATE(T)                                      \
  template std::int64_t position_of_largest(const T*, std::int64_t); \
  template std::int32_t factor_cholesky(Context&, const View<T>&);   \
  template void exchange_rows(const View<T>&, const Pivots&, bool);  \
  template std::int32_t factor_lu(Context&, const View<T>&, const Pivots&);
SAMEBITS_FOR_ELEMENTS(SAMEBITS_INSTANTIATE)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::linalg
