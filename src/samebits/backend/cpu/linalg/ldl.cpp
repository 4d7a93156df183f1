// L D L^T for symmetric matrices that need not be definite. D has blocks of one or two rows.

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

struct PivotBlock {
  std::int64_t size;  // 0 if the column is all zeros, or its diagonal is NaN
  std::int64_t row;   // which takes the place of the block's last
};

template <class T>
PivotBlock choose_pivot_block(const View<T>& a, std::int64_t k) {
  constexpr T kAlpha = static_cast<T>(0.6403882032022076);  // (1 + sqrt(17)) / 8 bounds the growth best
  const std::int64_t n = a.rows;
  const T diagonal = std::abs(a(k, k));
  const std::int64_t row = k + 1 < n ? k + 1 + position_of_largest(a.at(k + 1, k), n - k - 1) : k;
  const T in_column = row > k ? std::abs(a(row, k)) : 0;
  if ((diagonal == 0 && in_column == 0) || std::isnan(diagonal)) return {0, k};
  if (!(diagonal < kAlpha * in_column)) return {1, k};
  T in_row = 0;
  for (std::int64_t j = k; j < n; ++j) {
    if (j != row) in_row = std::max(in_row, std::abs(j < row ? a(row, j) : a(j, row)));
  }
  if (diagonal >= kAlpha * in_column * (in_column / in_row)) return {1, k};
  return {std::abs(a(row, row)) >= kAlpha * in_row ? 1 : 2, row};
}

// Exchanges the rows and the columns i < j of a symmetric matrix, in its lower triangle.
template <class T>
void exchange_symmetrically(const View<T>& a, std::int64_t i, std::int64_t j) {
  for (std::int64_t k = 0; k < i; ++k) std::swap(a(i, k), a(j, k));
  for (std::int64_t k = i + 1; k < j; ++k) std::swap(a(k, i), a(j, k));
  for (std::int64_t k = j + 1; k < a.rows; ++k) std::swap(a(k, i), a(k, j));
  std::swap(a(i, i), a(j, j));
}

// Solves with the block of D at (k, k). Its element beside the diagonal is the largest, so that divides everything.
template <class T>
std::pair<T, T> solve_pair(const View<T>& a, std::int64_t k, T x, T y) {
  const T beside = a(k + 1, k);
  const T first = a(k, k) / beside;
  const T second = a(k + 1, k + 1) / beside;
  const T determinant = first * second - 1;
  x /= beside;
  y /= beside;
  return {(second * x - y) / determinant, (first * y - x) / determinant};
}

bool are_valid_ldl_pivots(const Pivots& pivots) {
  for (std::int64_t k = 0; k < pivots.rows; ++k) {
    const std::int64_t pivot = pivots[k];
    if (pivot == 0 || std::abs(pivot) > pivots.rows) return false;
    if (pivot < 0 && (++k == pivots.rows || pivots[k] != pivot)) return false;
  }
  return true;
}

}  // namespace

template <class T>
std::int32_t factor_ldl(Context& context, const View<T>& a, const Pivots& pivots) {
  const std::int64_t n = a.rows;
  std::int32_t info = 0;
  for (std::int64_t k = 0; k < n;) {
    const auto [size, row] = choose_pivot_block(a, k);
    if (size == 0) {
      if (info == 0) info = static_cast<std::int32_t>(k + 1);
      pivots[k] = static_cast<std::int32_t>(k + 1);
      ++k;
      continue;
    }
    if (row != k + size - 1) exchange_symmetrically(a.from(k, k), size - 1, row - k);
    for (std::int64_t j = k + size; j < n; ++j) {
      const auto [first, second] =
          size == 1 ? std::pair<T, T>(a(j, k) / a(k, k), 0) : solve_pair(a, k, a(j, k), a(j, k + 1));
      const T multipliers[] = {first, second};
      context.loops<T>().subtract_columns(a.at(j, j), a.block(j, k, n - j, size), multipliers, 1);
      for (std::int64_t i = 0; i < size; ++i) a(j, k + i) = multipliers[i];
    }
    for (std::int64_t i = 0; i < size; ++i) pivots[k++] = static_cast<std::int32_t>(size == 1 ? row + 1 : -row - 1);
  }
  for (std::int64_t j = 1; j < n; ++j) std::fill_n(a.at(0, j), j, T{0});
  return info;
}

template <class T>
bool solve_ldl(Context& context, const View<T>& factors, const Pivots& pivots, const View<T>& b) {
  if (!are_valid_ldl_pivots(pivots)) return false;
  if (b.is_empty()) return true;
  const Loops<T>& loops = context.loops<T>();
  const std::int64_t n = b.rows;
  const Scratch<T> a(context, n, n);
  loops.copy(factors, a);
  context.for_each(b.columns, static_cast<double>(n * n), [&](std::int64_t column, Context&) {
    T* x = b.at(0, column);
    for (std::int64_t k = 0, size = 0; k < n; k += size) {
      size = pivots[k] > 0 ? 1 : 2;
      std::swap(x[k + size - 1], x[std::abs(pivots[k]) - 1]);
      loops.subtract_columns(x + k + size, a.block(k + size, k, n - k - size, size), x + k, 1);
      if (size == 1) {
        x[k] /= a(k, k);
      } else {
        std::tie(x[k], x[k + 1]) = solve_pair(a, k, x[k], x[k + 1]);
      }
    }
    for (std::int64_t end = n, size = 0; end > 0; end -= size) {
      size = pivots[end - 1] > 0 ? 1 : 2;
      for (std::int64_t k = end - size; k < end; ++k) x[k] -= loops.dot(a.at(0, k) + end, x + end, n - end);
      std::swap(x[end - 1], x[std::abs(pivots[end - 1]) - 1]);
    }
  });
  return true;
}

#define SAMEBITS_INSTANTIATE(T)                                              \
  template std::int32_t factor_ldl(Context&, const View<T>&, const Pivots&); \
  template bool solve_ldl(Context&, const View<T>&, const Pivots&, const View<T>&);
SAMEBITS_INSTANTIATE(float)
SAMEBITS_INSTANTIATE(double)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::linalg
