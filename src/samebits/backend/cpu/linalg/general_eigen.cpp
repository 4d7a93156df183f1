// Eigenvalues and eigenvectors of any matrix: balancing, the Schur form, and substitution in that.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

// A similarity that rounds nothing. Row i of the balanced matrix was row `origin[i]`, and is divided by `scale[i]`.
struct Balance {
  template <class T>
  Balance(Context& context, const View<T>& a) : origin(context, a.rows), scale(context, a.rows) {
    std::iota(origin.data, origin.data + a.rows, 0);
    std::fill_n(scale.data, a.rows, 1.0);
    std::int64_t first = 0;
    std::int64_t end = a.rows;
    // A row or column with nothing beside the diagonal shows an eigenvalue. It moves to the end or the front.
    for (std::int64_t i = end - 1; i >= 0;) {
      const bool moves = is_isolated(a, i, first, end);
      if (moves) exchange(a, i, --end);
      i = moves ? end - 1 : i - 1;
    }
    for (std::int64_t j = first; j < end;) {
      const bool moves = is_isolated(a.transposed(), j, first, end);
      if (moves) exchange(a, j, first++);
      j = moves ? first : j + 1;
    }
    constexpr int kMostPasses = 100;
    bool has_changed = true;
    for (int pass = 0; pass < kMostPasses && std::exchange(has_changed, false); ++pass) {
      for (std::int64_t i = first; i < end; ++i) has_changed |= even_out(a, i, first, end);
    }
  }

  template <class T>
  static bool is_isolated(const View<T>& a, std::int64_t row, std::int64_t first, std::int64_t end) {
    for (std::int64_t j = first; j < end; ++j) {
      if (j != row && a(row, j) != T{0}) return false;
    }
    return true;
  }

  template <class T>
  void exchange(const View<T>& a, std::int64_t i, std::int64_t j) const {
    std::swap(origin[i], origin[j]);
    for (std::int64_t k = 0; k < a.rows; ++k) std::swap(a(k, i), a(k, j));
    for (std::int64_t k = 0; k < a.rows; ++k) std::swap(a(i, k), a(j, k));
  }

  // Brings the norms of row and column i together, if that makes their sum a twentieth smaller.
  template <class T>
  bool even_out(const View<T>& a, std::int64_t i, std::int64_t first, std::int64_t end) const {
    constexpr double kMostScale = 0x1p250;
    double column = 0;
    double row = 0;
    for (std::int64_t k = first; k < end; ++k) {
      column = length_of(column, magnitude_of(a(k, i)));
      row = length_of(row, magnitude_of(a(i, k)));
    }
    if (column == 0 || row == 0) return false;
    const double before = column + row;
    double factor = 1;
    for (; column < row / 2 && scale[i] * factor < kMostScale; column *= 2, row /= 2) factor *= 2;
    for (; column / 2 >= row && scale[i] * factor > 1 / kMostScale; column /= 2, row *= 2) factor /= 2;
    if (column + row >= 0.95 * before) return false;
    scale[i] *= factor;
    for (std::int64_t k = 0; k < a.rows; ++k) {
      if (k == i) continue;
      a(k, i) = a(k, i) * factor;
      a(i, k) /= factor;
    }
    return true;
  }

  Scratch<std::int64_t> origin;
  Scratch<double> scale;
};

using Number = Complex<double>;

// Solves (block - value) x = b in place for a block of one or two rows, with complete pivoting. A pivot that is nearly
// 0, as for a repeated eigenvalue, is replaced.
template <class T>
void solve_shifted_block(const View<T>& block, Number value, Number* x) {
  const double least = std::max(2 * kRoundoff * rough_size(value), 0x1p-400);
  const auto safe = [least](Number pivot) { return rough_size(pivot) < least ? Number(least) : pivot; };
  const auto at = [&](int i, int j) { return Number(block(i, j)) - (i == j ? value : Number()); };
  if (block.rows == 1) {
    x[0] /= safe(at(0, 0));
    return;
  }
  int largest = 0;
  for (int k = 1; k < 4; ++k) {
    if (rough_size(at(k % 2, k / 2)) > rough_size(at(largest % 2, largest / 2))) largest = k;
  }
  const int i = largest % 2;
  const int j = largest / 2;
  const std::array b{x[0], x[1]};
  const Number pivot = safe(at(i, j));
  const Number multiplier = at(1 - i, j) / pivot;
  x[1 - j] = (b[1 - i] - multiplier * b[i]) / safe(at(1 - i, 1 - j) - multiplier * at(i, 1 - j));
  x[j] = (b[i] - at(i, 1 - j) * x[1 - j]) / pivot;
}

template <class T>
bool starts_pair(const View<T>& t, std::int64_t k) {
  return k >= 0 && k + 1 < t.rows && t(k + 1, k) != T{0};
}

// The eigenvector `x` of the Schur form `t`, for the block that starts at row k.
template <class T>
void substitute_upwards(const View<T>& t, std::int64_t k, Number value, Number* x) {
  std::fill_n(x, t.rows, Number());
  std::int64_t size = starts_pair(t, k) ? 2 : 1;
  x[k] = 1;
  if (size == 2 && rough_size(t(k, k + 1)) >= rough_size(t(k + 1, k))) {
    x[k + 1] = (value - t(k, k)) / t(k, k + 1);
  } else if (size == 2) {
    x[k] = (value - t(k + 1, k + 1)) / t(k + 1, k);
    x[k + 1] = 1;
  }
  while (k > 0) {
    for (std::int64_t j = k; j < k + size; ++j) {
      const Number factor = x[j];
      for (std::int64_t i = 0; i < k; ++i) x[i] -= factor * t(i, j);
    }
    size = starts_pair(t, k - 2) ? 2 : 1;
    k -= size;
    solve_shifted_block(t.block(k, k, size, size), value, x + k);
    if (const double growth = std::max(rough_size(x[k]), rough_size(x[k + size - 1])); growth > 0x1p100) {
      ComplexLoops<Number>::divide(x, growth, t.rows);
    }
  }
}

// Undoes the balancing, and gives the vector a length of 1 and a fixed phase.
void finish_eigenvector(const Balance& balance, const Number* balanced, const ComplexView& vectors, std::int64_t j) {
  double length = 0;
  for (std::int64_t i = 0; i < vectors.rows; ++i) {
    length = length_of(length, magnitude_of(vectors(balance.origin[i], j) = balanced[i] * balance.scale[i]));
  }
  ComplexLoops<Number>::divide(vectors.at(0, j), length, vectors.rows);
  fix_phase(vectors, j);
}

template <class T>
void find_eigenvectors(Context& context, const View<T>& t, const View<T>& basis, const Balance& balance,
                       const ComplexView& values, const ComplexView& vectors) {
  const std::int64_t n = t.rows;
  const Scratch<Number> of_schur_form(context, n, n);
  context.for_each(n, static_cast<double>(n * n), [&](std::int64_t j, Context&) {
    if (starts_pair(t, j - 1)) {
      std::fill_n(of_schur_form.at(0, j), n, Number());
    } else {
      substitute_upwards(t, j, values[j], of_schur_form.at(0, j));
    }
  });
  const Scratch<Number> balanced(context, n, n);
  convert(basis, vectors);
  multiply(context, vectors, of_schur_form, balanced);
  for (std::int64_t j = 0; j < n; ++j) {
    if (starts_pair(t, j - 1)) {
      for (std::int64_t i = 0; i < n; ++i) vectors(i, j) = conjugated(vectors(i, j - 1)) + Number();  // without -0
    } else {
      finish_eigenvector(balance, balanced.at(0, j), vectors, j);
    }
  }
}

}  // namespace

template <class T>
Outcome general_eigen(Context& context, const View<T>& a, const ComplexView& values, const ComplexView& vectors) {
  const std::optional<int> before_balance = normalize_scale(as_real(a));
  if (!before_balance) return Outcome::NotFinite;
  const Balance balance(context, a);
  const int exponent = *before_balance + normalize_scale(as_real(a)).value_or(0);
  const Scratch<T> basis(context, vectors.rows, vectors.columns);
  if (!reduce_to_schur_form(context, a, values, basis)) return Outcome::NotConverged;
  if (!vectors.is_empty()) find_eigenvectors(context, a, basis, balance, values, vectors);
  for (std::int64_t j = 0; j < a.rows; ++j) values[j] = scaled(values[j], exponent);
  return Outcome::Done;
}

#define SAMEBITS_INSTANTIATE(T) \
  template Outcome general_eigen(Context&, const View<T>&, const ComplexView&, const ComplexView&);
SAMEBITS_FOR_WIDE_ELEMENTS(SAMEBITS_INSTANTIATE)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::linalg
