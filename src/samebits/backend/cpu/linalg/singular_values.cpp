// The singular value decomposition: reflectors make the matrix bidiagonal, and QR sweeps diagonal.

#include <algorithm>
#include <cmath>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

struct Bidiagonal {
  Bidiagonal(Context& context, std::int64_t n)
      : d(context, n), e(context, n), left_tau(context, n), right_tau(context, n), right_reflectors(context, n, n) {}

  Scratch<double> d;
  Scratch<double> e;  // above the diagonal
  Scratch<double> left_tau;
  Scratch<double> right_tau;
  Scratch<double> right_reflectors;  // as columns; the left ones stay in the matrix
};

// A column takes a step's reflector from the right only when it is fetched for the next one from the left.
void bidiagonalize(Context& context, const View<double>& a, const Bidiagonal& result) {
  const Loops<double>& loops = context.loops<double>();
  const View<double>& right = result.right_reflectors;
  const std::int64_t n = a.columns;
  const Scratch<double> image(context, a.rows);  // minus the matrix times the last right reflector
  for (std::int64_t k = 0; k < n; ++k) {
    const std::int64_t height = a.rows - k;
    const auto update = [&](std::int64_t j) {
      if (k > 0) loops.subtract_multiple(a.at(k, j), &image[k], -result.right_tau[k - 1] * right(j, k - 1), height);
    };
    update(k);
    result.left_tau[k] = make_reflector(loops, a.at(k, k), height);
    result.d[k] = a(k, k);
    const std::int64_t width = n - k - 1;
    if (width == 0) break;
    context.for_each(ceil_div(width, kGroupColumns), static_cast<double>(height * kGroupColumns),
                     [&](std::int64_t group, Context&) {
                       const std::int64_t begin = k + 1 + group * kGroupColumns;
                       for (std::int64_t j = begin; j < std::min(n, begin + kGroupColumns); ++j) {
                         update(j);
                         reflect(loops, a.at(k, k), result.left_tau[k], a.at(k, j), height);
                         right(j, k) = a(k, j);
                       }
                     });
    result.right_tau[k] = make_reflector(loops, right.at(k + 1, k), width);
    result.e[k] = right(k + 1, k);
    right(k + 1, k) = 1;
    negated_product(context, a.from(k + 1, k + 1), right.at(k + 1, k), &image[k + 1]);
  }
}

// The smaller singular value of [[f, g], [0, h]], where g is not 0.
double smaller_singular_value(double f, double g, double h) {
  f = std::abs(f);
  h = std::abs(h);
  const double larger = (length_of(f + h, g) + length_of(f - h, g)) / 2;
  return std::max(f, h) / larger * std::min(f, h);
}

// Demmel and Kahan's form of the step without a shift. It subtracts nothing, and moves a zero of `d` to the bottom.
void unshifted_sweep(double* d, double* e, std::int64_t count, Rotation* left, Rotation* right) {
  Rotation from_right{1, 0};
  Rotation from_left{1, 0};
  for (std::int64_t i = 0; i < count; ++i) {
    double length = 0;
    from_right = right[i] = rotation_onto_first(d[i] * from_right.c, e[i], length);
    if (i > 0) e[i - 1] = from_left.s * length;
    from_left = left[i] = rotation_onto_first(from_left.c * length, d[i + 1] * from_right.s, d[i]);
  }
  const double last = d[count] * from_right.c;
  d[count] = last * from_left.c;
  e[count - 1] = last * from_left.s;
}

// Golub and Kahan's implicit QR step, which chases a bulge from the top of the block to its bottom.
void bidiagonal_sweep(double* d, double* e, std::int64_t count, Rotation* left, Rotation* right) {
  double least = std::abs(d[count]);
  double largest = least;
  for (std::int64_t i = 0; i < count; ++i) {
    least = std::min(least, std::abs(d[i]));
    largest = std::max({largest, std::abs(d[i]), std::abs(e[i])});
  }
  if (least <= largest * kRoundoff) return unshifted_sweep(d, e, count, left, right);

  const double shift = smaller_singular_value(d[count - 1], e[count - 1], d[count]);
  double x = (std::abs(d[0]) - shift) * (std::copysign(1.0, d[0]) + shift / d[0]);
  double bulge = e[0];
  for (std::int64_t i = 0; i < count; ++i) {
    double length = 0;
    const Rotation r = right[i] = rotation_onto_first(x, bulge, length);
    if (i > 0) e[i - 1] = length;
    const double beside = r.c * e[i] - r.s * d[i];
    const double next = r.c * d[i + 1];
    const Rotation l = left[i] = rotation_onto_first(r.c * d[i] + r.s * e[i], r.s * d[i + 1], d[i]);
    x = e[i] = l.c * beside + l.s * next;
    d[i + 1] = l.c * next - l.s * beside;
    if (i + 1 < count) {
      bulge = l.s * e[i + 1];
      e[i + 1] *= l.c;
    }
  }
}

Outcome decompose_directly(Context& context, const View<double>& a, const View<double>& values, const View<double>& u,
                           const View<double>& v) {
  const std::int64_t n = a.columns;
  const Bidiagonal b(context, n);
  bidiagonalize(context, a, b);
  form_q<double>(context, a, b.left_tau, u);
  form_q_below_diagonal(context, b.right_reflectors, b.right_tau, v);
  RotatedColumns left(context, u, n);
  RotatedColumns right(context, v, n);
  const bool has_converged = iterate_until_diagonal(b.d, b.e, [&](std::int64_t first, std::int64_t last) {
    bidiagonal_sweep(&b.d[first], &b.e[first], last - first, left.add_sweep(first, last), right.add_sweep(first, last));
  });
  if (!has_converged) return Outcome::NotConverged;

  const Scratch<std::int64_t> order(context, n);
  for (std::int64_t j = 0; j < n; ++j) b.e[j] = std::abs(b.d[j]);
  sort_positions(b.e, true, order);
  for (std::int64_t j = 0; j < n; ++j) values[j] = b.e[order[j]];
  left.finish(order, u);
  right.finish(order, v);
  for (std::int64_t j = 0; j < v.columns; ++j) {
    const bool flips = v(position_of_largest(v.at(0, j), n), j) < 0;
    if (flips) negate_column(v, j);
    if (flips != (b.d[order[j]] < 0)) negate_column(u, j);
  }
  return Outcome::Done;
}

// For a tall matrix, whose R is much less work.
Outcome decompose_after_qr(Context& context, const View<double>& a, const View<double>& values, const View<double>& u,
                           const View<double>& v) {
  const std::int64_t n = a.columns;
  const Scratch<double> tau(context, n);
  const Scratch<double> r(context, n, n);
  factor_qr<double>(context, a, tau);
  for (std::int64_t j = 0; j < n; ++j) std::fill(std::copy_n(a.at(0, j), j + 1, r.at(0, j)), r.at(0, j) + n, 0.0);
  if (u.is_empty()) return decompose_directly(context, r, values, u, v);
  set_identity(u);
  const Outcome outcome = decompose_directly(context, r, values, u.block(0, 0, n, n), v);
  apply_q<double>(context, a, tau, false, u);
  return outcome;
}

}  // namespace

Outcome singular_values(Context& context, const View<double>& a, const View<double>& values, const View<double>& u,
                        const View<double>& v) {
  if (a.is_empty()) {
    set_identity(u);
    return Outcome::Done;
  }
  const std::optional<int> exponent = normalize_scale(a);
  if (!exponent) return Outcome::NotFinite;
  const bool is_tall = 2 * a.rows >= 3 * a.columns;
  const Outcome outcome = (is_tall ? decompose_after_qr : decompose_directly)(context, a, values, u, v);
  for (std::int64_t j = 0; j < a.columns && outcome == Outcome::Done; ++j)
    values[j] = std::scalbn(values[j], *exponent);
  return outcome;
}

}  // namespace samebits::cpu::linalg
