// Eigenvalues of a symmetric matrix: reflectors make it tridiagonal, and QR sweeps diagonal.

#include <algorithm>
#include <cmath>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

// Step k subtracts v w^T + w v^T from the rest of the matrix. A column takes that update only when the next step
// multiplies it, so each step passes over the lower triangle once.
void tridiagonalize(Context& context, const View<double>& a, const View<double>& d, const View<double>& e,
                    const View<double>& tau) {
  const Loops<double>& loops = context.loops<double>();
  const std::int64_t n = a.rows;
  const Scratch<double> pending(context, n, 2);  // v and w
  const Scratch<double> next(context, n);
  const Scratch<double> chains(context, n, ceil_div(n, kGroupColumns));
  const auto update = [&](std::int64_t j) {
    loops.subtract_columns(a.at(j, j), pending.from(j, 0), pending.at(j, 1), -pending.column_stride);
  };
  for (std::int64_t k = 0; k < n; ++k) {
    if (k > 0) update(k);
    d[k] = a(k, k);
    const std::int64_t first = k + 1;
    const std::int64_t count = n - first;
    if (count == 0) break;
    tau[k] = make_reflector(loops, a.at(first, k), count);
    e[k] = a(first, k);
    std::copy_n(a.at(first, k), count, &next[first]);
    next[first] = 1;

    // The product of the rest and the new v, as a sum over groups of columns.
    const std::int64_t first_group = first / kGroupColumns;
    context.for_each(chains.columns - first_group, static_cast<double>(count * kGroupColumns),
                     [&](std::int64_t i, Context&) {
                       const std::int64_t group = first_group + i;
                       const std::int64_t begin = std::max(first, group * kGroupColumns);
                       double* sum = chains.at(0, group);
                       std::fill(sum + begin, sum + n, 0.0);
                       for (std::int64_t j = begin; j < std::min(n, (group + 1) * kGroupColumns); ++j) {
                         if (k > 0) update(j);
                         sum[j] += loops.dot(a.at(j, j), &next[j], n - j);
                         loops.subtract_multiple(sum + j + 1, a.at(j, j) + 1, -next[j], n - j - 1);
                       }
                     });
    double* v = pending.at(first, 0);
    double* w = pending.at(first, 1);
    std::copy_n(&next[first], count, v);
    std::fill_n(w, count, 0.0);
    for (std::int64_t group = first_group; group < chains.columns; ++group) {
      const std::int64_t begin = std::max(first, group * kGroupColumns);
      loops.subtract_multiple(pending.at(begin, 1), chains.at(begin, group), -tau[k], n - begin);
    }
    loops.subtract_multiple(w, v, tau[k] / 2 * loops.dot(w, v, count), count);
  }
}

// An implicit QR step with Wilkinson's shift, which chases a bulge from the top of the block to its bottom.
void tridiagonal_sweep(double* d, double* e, std::int64_t count, Rotation* rotations) {
  const double half_gap = (d[count - 1] - d[count]) / 2;
  const double corner = e[count - 1];
  const double shift = d[count] - corner * (corner / (half_gap + std::copysign(length_of(half_gap, corner), half_gap)));
  double x = d[0] - shift;
  double bulge = e[0];
  for (std::int64_t i = 0; i < count; ++i) {
    double length = 0;
    const auto [c, s] = rotations[i] = rotation_onto_first(x, bulge, length);
    if (i > 0) e[i - 1] = length;
    const double t = s * (d[i + 1] - d[i]) + 2 * c * e[i];
    d[i] += s * t;
    d[i + 1] -= s * t;
    x = e[i] = c * t - e[i];
    if (i + 1 < count) {
      bulge = s * e[i + 1];
      e[i + 1] *= c;
    }
  }
}

}  // namespace

Outcome symmetric_eigen(Context& context, const View<double>& a, const View<double>& values,
                        const View<double>& vectors) {
  const std::int64_t n = a.rows;
  if (n == 0) return Outcome::Done;
  for (std::int64_t j = 1; j < n; ++j) std::fill_n(a.at(0, j), j, 0.0);
  const std::optional<int> exponent = normalize_scale(a);
  if (!exponent) return Outcome::NotFinite;

  const Scratch<double> d(context, n);
  const Scratch<double> e(context, n);
  const Scratch<double> tau(context, n);
  tridiagonalize(context, a, d, e, tau);
  form_q_below_diagonal(context, a, tau, vectors);
  RotatedColumns basis(context, vectors, n);
  const bool has_converged = iterate_until_diagonal(d, e, [&](std::int64_t first, std::int64_t last) {
    tridiagonal_sweep(&d[first], &e[first], last - first, basis.add_sweep(first, last));
  });
  if (!has_converged) return Outcome::NotConverged;

  const Scratch<std::int64_t> order(context, n);
  sort_positions(d, false, order);
  for (std::int64_t j = 0; j < n; ++j) values[j] = std::scalbn(d[order[j]], *exponent);
  basis.finish(order, vectors);
  for (std::int64_t j = 0; j < vectors.columns; ++j) {
    if (vectors(position_of_largest(vectors.at(0, j), n), j) < 0) negate_column(vectors, j);
  }
  return Outcome::Done;
}

}  // namespace samebits::cpu::linalg
