// The singular value decomposition: reflectors make the matrix real and bidiagonal, and QR sweeps diagonal.

#include <algorithm>
#include <cmath>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

template <class T>
struct Bidiagonal {
  Bidiagonal(Context& context, std::int64_t n)
      : d(context, n), e(context, n), left_tau(context, n), right_tau(context, n), right_reflectors(context, n, n) {}

  Scratch<double> d;
  Scratch<double> e;  // above the diagonal
  Scratch<T> left_tau;
  Scratch<T> right_tau;
  Scratch<T> right_reflectors;  // as columns; the left ones stay in the matrix
};

// A column takes a step's reflector from the right only when it is fetched for the next one from the left.
template <class T>
void bidiagonalize(Context& context, const View<T>& a, const Bidiagonal<T>& result) {
  const Loops<T>& loops = context.loops<T>();
  const View<T>& right = result.right_reflectors;
  const std::int64_t n = a.columns;
  const Scratch<T> image(context, a.rows);  // minus the matrix times the last right reflector
  for (std::int64_t k = 0; k < n; ++k) {
    const std::int64_t height = a.rows - k;
    const auto update = [&](std::int64_t j) {
      if (k > 0)
        loops.subtract_multiple(a.at(k, j), &image[k], -result.right_tau[k - 1] * conjugated(right(j, k - 1)), height);
    };
    update(k);
    result.left_tau[k] = make_reflector(loops, a.at(k, k), height);
    result.d[k] = real_of(a(k, k));
    const std::int64_t width = n - k - 1;
    if (width == 0) break;
    context.for_each(ceil_div(width, kGroupColumns), static_cast<double>(height * kGroupColumns),
                     [&](std::int64_t group, Context&) {
                       const std::int64_t begin = k + 1 + group * kGroupColumns;
                       for (std::int64_t j = begin; j < std::min(n, begin + kGroupColumns); ++j) {
                         update(j);
                         reflect(loops, a.at(k, k), conjugated(result.left_tau[k]), a.at(k, j), height);
                         right(j, k) = conjugated(a(k, j));
                       }
                     });
    result.right_tau[k] = make_reflector(loops, right.at(k + 1, k), width);
    result.e[k] = real_of(right(k + 1, k));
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

template <class T>
Outcome decompose_directly(Context& context, const View<T>& a, const View<double>& values, const View<T>& u,
                           const View<T>& v) {
  const std::int64_t n = a.columns;
  const Bidiagonal<T> b(context, n);
  bidiagonalize(context, a, b);
  form_q(context, a, b.left_tau, u);
  form_q_below_diagonal(context, b.right_reflectors, b.right_tau, v);
  RotatedColumns left(context, as_real(u), n);
  RotatedColumns right(context, as_real(v), n);
  const bool has_converged = iterate_until_diagonal(b.d, b.e, [&](std::int64_t first, std::int64_t last) {
    bidiagonal_sweep(&b.d[first], &b.e[first], last - first, left.add_sweep(first, last), right.add_sweep(first, last));
  });
  if (!has_converged) return Outcome::NotConverged;

  const Scratch<std::int64_t> order(context, n);
  for (std::int64_t j = 0; j < n; ++j) b.e[j] = std::abs(b.d[j]);
  sort_positions(b.e, true, order);
  for (std::int64_t j = 0; j < n; ++j) values[j] = b.e[order[j]];
  left.finish(order, as_real(u));
  right.finish(order, as_real(v));
  for (std::int64_t j = 0; j < v.columns; ++j) {
    const T phase = fix_phase(v, j);
    turn_column(u, j, b.d[order[j]] < 0 ? -phase : phase);
  }
  return Outcome::Done;
}

// For a tall matrix, whose R is much less work.
template <class T>
Outcome decompose_after_qr(Context& context, const View<T>& a, const View<double>& values, const View<T>& u,
                           const View<T>& v) {
  const std::int64_t n = a.columns;
  const Scratch<T> tau(context, n);
  const Scratch<T> r(context, n, n);
  factor_qr(context, a, tau);
  for (std::int64_t j = 0; j < n; ++j) std::fill(std::copy_n(a.at(0, j), j + 1, r.at(0, j)), r.at(0, j) + n, T{0});
  if (u.is_empty()) return decompose_directly(context, r, values, u, v);
  set_identity(u);
  const Outcome outcome = decompose_directly(context, r, values, u.block(0, 0, n, n), v);
  apply_q(context, a, tau, false, u);
  return outcome;
}

}  // namespace

template <class T>
Outcome singular_values(Context& context, const View<T>& a, const View<double>& values, const View<T>& u,
                        const View<T>& v) {
  if (a.is_empty()) {
    set_identity(u);
    return Outcome::Done;
  }
  const std::optional<int> exponent = normalize_scale(as_real(a));
  if (!exponent) return Outcome::NotFinite;
  const bool is_tall = 2 * a.rows >= 3 * a.columns;
  const Outcome outcome = (is_tall ? decompose_after_qr<T> : decompose_directly<T>)(context, a, values, u, v);
  for (std::int64_t j = 0; j < a.columns && outcome == Outcome::Done; ++j)
    values[j] = std::scalbn(values[j], *exponent);
  return outcome;
}

#define SAMEBITS_INSTANTIATE(T) \
  template Outcome singular_values(Context&, const View<T>&, const View<double>&, const View<T>&, const View<T>&);
SAMEBITS_FOR_WIDE_ELEMENTS(SAMEBITS_INSTANTIATE)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::linalg
