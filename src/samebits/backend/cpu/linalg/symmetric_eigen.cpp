// Eigenvalues of a symmetric or Hermitian matrix: reflectors make it real and tridiagonal, and QR sweeps diagonal.

#include <algorithm>
#include <cmath>

#include "samebits/backend/cpu/linalg/steps.h"

namespace samebits::cpu::linalg {
namespace {

// Step k subtracts v w^H + w v^H from the rest of the matrix. A column takes that update only when the next step
// multiplies it, so each step passes over the lower triangle once.
template <class T>
void tridiagonalize(Context& context, const View<T>& a, const View<double>& d, const View<double>& e,
                    const View<T>& tau) {
  const Loops<T>& loops = context.loops<T>();
  const std::int64_t n = a.rows;
  const Scratch<T> pending(context, n, 2);  // v and w
  const Scratch<T> next(context, n);
  const Scratch<T> chains(context, n, ceil_div(n, kGroupColumns));
  const auto update = [&](std::int64_t j) {
    const T factors[] = {conjugated(pending(j, 1)), conjugated(pending(j, 0))};
    loops.subtract_columns(a.at(j, j), pending.from(j, 0), factors, 1);
    if constexpr (kIsComplex<T>) a(j, j).imaginary = 0;
  };
  for (std::int64_t k = 0; k < n; ++k) {
    if (k > 0) update(k);
    d[k] = real_of(a(k, k));
    const std::int64_t first = k + 1;
    const std::int64_t count = n - first;
    if (count == 0) break;
    tau[k] = make_reflector(loops, a.at(first, k), count);
    e[k] = real_of(a(first, k));
    std::copy_n(a.at(first, k), count, &next[first]);
    next[first] = 1;

    // The product of the rest and the new v, as a sum over groups of columns.
    const std::int64_t first_group = first / kGroupColumns;
    context.for_each(chains.columns - first_group, static_cast<double>(count * kGroupColumns),
                     [&](std::int64_t i, Context&) {
                       const std::int64_t group = first_group + i;
                       const std::int64_t begin = std::max(first, group * kGroupColumns);
                       T* sum = chains.at(0, group);
                       std::fill(sum + begin, sum + n, T{0});
                       for (std::int64_t j = begin; j < std::min(n, (group + 1) * kGroupColumns); ++j) {
                         if (k > 0) update(j);
                         sum[j] += loops.dot(a.at(j, j), &next[j], n - j);
                         loops.subtract_multiple(sum + j + 1, a.at(j, j) + 1, -next[j], n - j - 1);
                       }
                     });
    T* v = pending.at(first, 0);
    T* w = pending.at(first, 1);
    std::copy_n(&next[first], count, v);
    std::fill_n(w, count, T{0});
    for (std::int64_t group = first_group; group < chains.columns; ++group) {
      const std::int64_t begin = std::max(first, group * kGroupColumns);
      loops.subtract_multiple(pending.at(begin, 1), chains.at(begin, group), -tau[k], n - begin);
    }
    loops.subtract_multiple(w, v, tau[k] * 0.5 * loops.dot(w, v, count), count);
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

template <class T>
Outcome symmetric_eigen(Context& context, const View<T>& a, const View<double>& values, const View<T>& vectors) {
  const std::int64_t n = a.rows;
  if (n == 0) return Outcome::Done;
  for (std::int64_t j = 0; j < n; ++j) {
    std::fill_n(a.at(0, j), j, T{0});
    a(j, j) = real_of(a(j, j));
  }
  const std::optional<int> exponent = normalize_scale(as_real(a));
  if (!exponent) return Outcome::NotFinite;

  const Scratch<double> d(context, n);
  const Scratch<double> e(context, n);
  const Scratch<T> tau(context, n);
  tridiagonalize(context, a, d, e, tau);
  form_q_below_diagonal(context, a, tau, vectors);
  RotatedColumns basis(context, as_real(vectors), n);
  const bool has_converged = iterate_until_diagonal(d, e, [&](std::int64_t first, std::int64_t last) {
    tridiagonal_sweep(&d[first], &e[first], last - first, basis.add_sweep(first, last));
  });
  if (!has_converged) return Outcome::NotConverged;

  const Scratch<std::int64_t> order(context, n);
  sort_positions(d, false, order);
  for (std::int64_t j = 0; j < n; ++j) values[j] = std::scalbn(d[order[j]], *exponent);
  basis.finish(order, as_real(vectors));
  for (std::int64_t j = 0; j < vectors.columns; ++j) fix_phase(vectors, j);
  return Outcome::Done;
}

#define SAMEBITS_INSTANTIATE(T) \
  template Outcome symmetric_eigen(Context&, const View<T>&, const View<double>&, const View<T>&);
SAMEBITS_FOR_WIDE_ELEMENTS(SAMEBITS_INSTANTIATE)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::linalg
