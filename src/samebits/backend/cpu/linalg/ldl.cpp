// L D L^T for symmetric and Hermitian matrices that need not be definite. D has blocks of one or two rows.

#include <algorithm>
#include <cmath>

#include <utility>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

struct PivotBlock {
  std::int64_t size;  // 0 if the column is all zeros, or its diagonal is NaN
  std::int64_t row;   // which takes the place of the block's last
};

// A symmetric or Hermitian matrix, in its lower triangle.
template <class T>
struct LowerTriangle : View<T> {
  bool is_hermitian;

  T mirrored(T x) const { return is_hermitian ? conjugated(x) : x; }
  T diagonal(std::int64_t k) const { return is_hermitian ? T{real_of((*this)(k, k))} : (*this)(k, k); }
};

template <class T>
PivotBlock choose_pivot_block(const LowerTriangle<T>& a, std::int64_t k) {
  using Real = RealOf<T>;
  constexpr auto kAlpha = static_cast<Real>(0.6403882032022076);  // (1 + sqrt(17)) / 8 bounds the growth best
  const std::int64_t n = a.rows;
  const Real diagonal = rough_size(a.diagonal(k));
  const std::int64_t row = k + 1 < n ? k + 1 + position_of_largest(a.at(k + 1, k), n - k - 1) : k;
  const Real in_column = row > k ? rough_size(a(row, k)) : 0;
  if ((diagonal == 0 && in_column == 0) || std::isnan(diagonal)) return {0, k};
  if (!(diagonal < kAlpha * in_column)) return {1, k};
  Real in_row = 0;
  for (std::int64_t j = k; j < n; ++j) {
    if (j != row) in_row = std::max(in_row, rough_size(j < row ? a(row, j) : a(j, row)));
  }
  if (diagonal >= kAlpha * in_column * (in_column / in_row)) return {1, k};
  return {rough_size(a.diagonal(row)) >= kAlpha * in_row ? 1 : 2, row};
}

// Exchanges the rows and the columns i < j, from column `first` on.
template <class T>
void exchange_symmetrically(const LowerTriangle<T>& a, std::int64_t first, std::int64_t i, std::int64_t j) {
  for (std::int64_t k = first; k < i; ++k) std::swap(a(i, k), a(j, k));
  for (std::int64_t k = i + 1; k < j; ++k) a(k, i) = a.mirrored(std::exchange(a(j, k), a.mirrored(a(k, i))));
  for (std::int64_t k = j + 1; k < a.rows; ++k) std::swap(a(k, i), a(k, j));
  std::swap(a(i, i), a(j, j));
  a(j, i) = a.mirrored(a(j, i));
}

// Solves in place with the block of D at (k, k). Of two rows, the element beside the diagonal is the largest, so that
// divides everything.
template <class T>
void solve_block(const LowerTriangle<T>& a, std::int64_t k, std::int64_t size, T* x) {
  if (size == 1) {
    x[0] /= a(k, k);
    return;
  }
  const T below = a(k + 1, k);
  const T first = a(k, k) / a.mirrored(below);
  const T second = a(k + 1, k + 1) / below;
  const T determinant = first * second - T{1};
  const T upper = x[0] / a.mirrored(below);
  const T lower = x[1] / below;
  x[0] = (second * upper - lower) / determinant;
  x[1] = (first * lower - upper) / determinant;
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
std::int32_t factor_ldl(Context& context, const View<T>& matrix, const Pivots& pivots, bool hermitian) {
  const LowerTriangle<T> a{matrix, hermitian};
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
    if (row != k + size - 1) exchange_symmetrically(a, k, k + size - 1, row);
    for (std::int64_t i = k; i < k + size; ++i) a(i, i) = a.diagonal(i);
    for (std::int64_t j = k + size; j < n; ++j) {
      T multipliers[] = {a.mirrored(a(j, k)), a.mirrored(a(j, k + size - 1))};
      solve_block(a, k, size, multipliers);
      context.loops<T>().subtract_columns(a.at(j, j), a.block(j, k, n - j, size), multipliers, 1);
      for (std::int64_t i = 0; i < size; ++i) a(j, k + i) = a.mirrored(multipliers[i]);
    }
    for (std::int64_t i = 0; i < size; ++i) pivots[k++] = static_cast<std::int32_t>(size == 1 ? row + 1 : -row - 1);
  }
  for (std::int64_t j = 1; j < n; ++j) std::fill_n(a.at(0, j), j, T{0});
  return info;
}

template <class T>
bool solve_ldl(Context& context, const View<T>& factors, const Pivots& pivots, bool hermitian, const View<T>& b) {
  if (!are_valid_ldl_pivots(pivots)) return false;
  if (b.is_empty()) return true;
  const Loops<T>& loops = context.loops<T>();
  const std::int64_t n = b.rows;
  const Scratch<T> stored(context, n, n);
  loops.copy(factors, stored);
  const LowerTriangle<T> a{stored, hermitian};
  const Adjoint<T> adjoint(context, stored);
  const View<T> dotted = hermitian ? stored.from(0, 0) : adjoint.transposed();  // which `dot` conjugates
  context.for_each(b.columns, static_cast<double>(n * n), [&](std::int64_t column, Context&) {
    T* x = b.at(0, column);
    for (std::int64_t k = 0, size = 0; k < n; k += size) {
      size = pivots[k] > 0 ? 1 : 2;
      std::swap(x[k + size - 1], x[std::abs(pivots[k]) - 1]);
      loops.subtract_columns(x + k + size, a.block(k + size, k, n - k - size, size), x + k, 1);
      solve_block(a, k, size, x + k);
    }
    for (std::int64_t end = n, size = 0; end > 0; end -= size) {
      size = pivots[end - 1] > 0 ? 1 : 2;
      for (std::int64_t k = end - size; k < end; ++k) x[k] -= loops.dot(dotted.at(0, k) + end, x + end, n - end);
      std::swap(x[end - 1], x[std::abs(pivots[end - 1]) - 1]);
    }
  });
  return true;
}

#define SAMEBITS_INSTANTIATE(T)                                                    \
  template std::int32_t factor_ldl(Context&, const View<T>&, const Pivots&, bool); \
  template bool solve_ldl(Context&, const View<T>&, const Pivots&, bool, const View<T>&);
SAMEBITS_FOR_ELEMENTS(SAMEBITS_INSTANTIATE)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::linalg
