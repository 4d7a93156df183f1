// Eigenvalues and eigenvectors of any real matrix: balancing, the Schur form, and substitution in that.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "samebits/backend/cpu/linalg/complex_number.h"
#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

// A similarity that rounds nothing. Row i of the balanced matrix was row `origin[i]`, and is divided by `scale[i]`.
struct Balance {
  Balance(Context& context, const View<double>& a) : origin(context, a.rows), scale(context, a.rows) {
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

  static bool is_isolated(const View<double>& a, std::int64_t row, std::int64_t first, std::int64_t end) {
    for (std::int64_t j = first; j < end; ++j) {
      if (j != row && a(row, j) != 0) return false;
    }
    return true;
  }

  void exchange(const View<double>& a, std::int64_t i, std::int64_t j) const {
    std::swap(origin[i], origin[j]);
    for (std::int64_t k = 0; k < a.rows; ++k) std::swap(a(k, i), a(k, j));
    for (std::int64_t k = 0; k < a.rows; ++k) std::swap(a(i, k), a(j, k));
  }

  // Brings the norms of row and column i together, if that makes their sum a twentieth smaller.
  bool even_out(const View<double>& a, std::int64_t i, std::int64_t first, std::int64_t end) const {
    constexpr double kMostScale = 0x1p250;
    double column = 0;
    double row = 0;
    for (std::int64_t k = first; k < end; ++k) {
      column = length_of(column, a(k, i));
      row = length_of(row, a(i, k));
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
      a(k, i) *= factor;
      a(i, k) /= factor;
    }
    return true;
  }

  Scratch<std::int64_t> origin;
  Scratch<double> scale;
};

using ComplexPair = std::array<ComplexNumber, 2>;

// Solves (block - value) x = b for a block of one or two rows, with complete pivoting. A pivot that is nearly 0, as
// for a repeated eigenvalue, is replaced.
ComplexPair solve_shifted_block(const View<double>& block, ComplexNumber value, const ComplexPair& b) {
  const double least = std::max(2 * kRoundoff * value.size(), 0x1p-400);
  const auto safe = [least](ComplexNumber pivot) { return pivot.size() < least ? ComplexNumber{least} : pivot; };
  const auto at = [&](int i, int j) { return ComplexNumber{block(i, j)} - (i == j ? value : ComplexNumber{}); };
  if (block.rows == 1) return {b[0] / safe(at(0, 0))};
  int largest = 0;
  for (int k = 1; k < 4; ++k) {
    if (at(k % 2, k / 2).size() > at(largest % 2, largest / 2).size()) largest = k;
  }
  const int i = largest % 2;
  const int j = largest / 2;
  const ComplexNumber pivot = safe(at(i, j));
  const ComplexNumber multiplier = at(1 - i, j) / pivot;
  ComplexPair x;
  x[1 - j] = (b[1 - i] - multiplier * b[i]) / safe(at(1 - i, 1 - j) - multiplier * at(i, 1 - j));
  x[j] = (b[i] - at(i, 1 - j) * x[1 - j]) / pivot;
  return x;
}

// The eigenvector of the Schur form `t` for the block that starts at row `k`. `x` has a second column, for the
// imaginary part, if the block has a second row.
void substitute_upwards(const Loops<double>& loops, const View<double>& t, std::int64_t k, ComplexNumber value,
                        const View<double>& x) {
  const bool is_complex = x.columns == 2;
  for (std::int64_t part = 0; part < x.columns; ++part) std::fill_n(x.at(0, part), x.rows, 0.0);
  ComplexPair solved{ComplexNumber{1}};
  if (is_complex && std::abs(t(k, k + 1)) >= std::abs(t(k + 1, k))) {
    solved[1] = (value - ComplexNumber{t(k, k)}) / ComplexNumber{t(k, k + 1)};
  } else if (is_complex) {
    solved = {(value - ComplexNumber{t(k + 1, k + 1)}) / ComplexNumber{t(k + 1, k)}, ComplexNumber{1}};
  }
  for (std::int64_t size = x.columns;;) {
    for (std::int64_t i = 0; i < size; ++i) {
      x(k + i, 0) = solved[i].real;
      if (is_complex) x(k + i, 1) = solved[i].imaginary;
    }
    const double growth = std::max(solved[0].size(), solved[1].size());
    for (std::int64_t part = 0; part < x.columns; ++part) {
      if (growth > 0x1p100) loops.divide(x.at(0, part), growth, x.rows);
      loops.subtract_columns(x.at(0, part), t.block(0, k, k, size), x.at(k, part), 1);
    }
    if (k == 0) return;
    size = k > 1 && t(k - 1, k - 2) != 0 ? 2 : 1;
    k -= size;
    ComplexPair b;
    for (std::int64_t i = 0; i < size; ++i) b[i] = {x(k + i, 0), is_complex ? x(k + i, 1) : 0};
    solved = solve_shifted_block(t.block(k, k, size, size), value, b);
  }
}

// Undoes the balancing, and gives the vector a length of 1 and a largest element that is real and positive.
void store_eigenvector(const Balance& balance, const View<double>& parts, const ComplexView& vectors, std::int64_t j) {
  const auto element = [&](std::int64_t i) {
    return ComplexNumber{parts(i, 0) * balance.scale[i], parts.columns == 2 ? parts(i, 1) * balance.scale[i] : 0};
  };
  double length = 0;
  double most = 0;
  std::int64_t largest = 0;
  for (std::int64_t i = 0; i < parts.rows; ++i) {
    const double magnitude = length_of(element(i).real, element(i).imaginary);
    length = length_of(length, magnitude);
    if (magnitude > most) largest = i;
    most = std::max(most, magnitude);
  }
  const ComplexNumber phase{element(largest).real / most, -element(largest).imaginary / most};
  for (std::int64_t i = 0; i < parts.rows; ++i) {
    const ComplexNumber turned = i == largest ? ComplexNumber{most} : element(i) * phase;
    const std::int64_t row = balance.origin[i];
    for (std::int64_t twin = 0; twin < parts.columns; ++twin) {
      vectors.real(row, j + twin) = 0 + turned.real / length;
      vectors.imaginary(row, j + twin) = 0 + (twin == 0 ? turned.imaginary : -turned.imaginary) / length;
    }
  }
}

}  // namespace

Outcome general_eigen(Context& context, const View<double>& a, const ComplexView& values, const ComplexView& vectors) {
  const std::int64_t n = a.rows;
  const std::optional<int> before_balance = normalize_scale(a);
  if (!before_balance) return Outcome::NotFinite;
  const Balance balance(context, a);
  const int exponent = *before_balance + normalize_scale(a).value_or(0);
  const Scratch<double> basis(context, vectors.real.rows, vectors.real.columns);
  if (!reduce_to_schur_form(context, a, values, basis)) return Outcome::NotConverged;

  if (!basis.is_empty()) {
    const Scratch<double> of_schur_form(context, n, n);
    const auto width = [&](std::int64_t j) { return values.imaginary[j] == 0 ? 1 : 2; };
    context.for_each(n, static_cast<double>(n * n) / 4, [&](std::int64_t j, Context& own) {
      if (values.imaginary[j] < 0) return;
      substitute_upwards(own.loops<double>(), a, j, {values.real[j], values.imaginary[j]},
                         of_schur_form.column_range(j, width(j)));
    });
    multiply<double>(context, basis, of_schur_form, a);
    for (std::int64_t j = 0; j < n; j += width(j)) store_eigenvector(balance, a.column_range(j, width(j)), vectors, j);
  }
  for (std::int64_t j = 0; j < n; ++j) {
    values.real[j] = std::scalbn(values.real[j], exponent);
    values.imaginary[j] = std::scalbn(values.imaginary[j], exponent);
  }
  return Outcome::Done;
}

}  // namespace samebits::cpu::linalg
