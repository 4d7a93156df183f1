#pragma once

// Steps that several factorisations share.

#include <cstdint>
#include <limits>
#include <optional>

#include "samebits/backend/cpu/linalg/routines.h"

namespace samebits::cpu::linalg {

inline constexpr double kRoundoff = 0x1p-53;
// An iteration gives up after this many sweeps for each row. It takes about two.
inline constexpr std::int64_t kMostSweepsPerRow = 60;

// For a matrix whose columns are runs: a complex one as real numbers, in twice as many rows.
template <class T>
View<RealOf<T>> as_real(const View<T>& a) {
  constexpr std::int64_t kParts = kIsComplex<T> ? 2 : 1;
  return {reinterpret_cast<RealOf<T>*>(a.data), kParts * a.rows, a.columns, 1, kParts * a.column_stride};
}

// The conjugate transpose, for the length of a scope. Only a complex matrix is copied.
template <class T>
class Adjoint : public View<T> {
 public:
  Adjoint(Context& context, const View<T>& a) : View<T>(a.transposed()) {
    if constexpr (kIsComplex<T>) {
      const View<T>& conjugate = copy_.emplace(context, a.rows, a.columns);
      copy(context, a, conjugate);
      conjugate_all(conjugate);
      static_cast<View<T>&>(*this) = conjugate.transposed();
    }
  }

 private:
  std::optional<Scratch<T>> copy_;
};

// A recursion ends at this many columns.
inline constexpr std::int64_t kLeafColumns = 32;
// The size of the first part of a larger matrix.
constexpr std::int64_t first_part(std::int64_t size) { return round_up(size / 2, kLeafColumns / 2); }

// The first of the elements with the largest rough_size. A NaN is chosen only if it comes first.
template <class T>
std::int64_t position_of_largest(const T* x, std::int64_t count);

// Makes the reflector I - tau v v^H whose adjoint maps `x` to a real multiple of the first unit vector, and returns
// tau. x[0] becomes that multiple, and the rest the elements of v after its leading 1.
template <class T>
T make_reflector(const Loops<T>& loops, T* x, std::int64_t count);
// Applies it to `y`, or with the conjugate of tau its adjoint. v[0] is not read.
template <class T>
void reflect(const Loops<T>& loops, const T* v, T tau, T* y, std::int64_t count) {
  if (tau == T{0}) return;
  const T factor = tau * (y[0] + loops.dot(v + 1, y + 1, count - 1));
  y[0] -= factor;
  loops.subtract_multiple(y + 1, v + 1, factor, count - 1);
}
// The square `q` that leaves the first row alone, for reflectors that start one row below the diagonal.
template <class T>
void form_q_below_diagonal(Context& context, const View<T>& reflectors, const View<T>& tau, const View<T>& q);

// y = -a x. Groups of columns have a chain each, so that threads can share the work.
inline constexpr std::int64_t kGroupColumns = 64;
template <class T>
void negated_product(Context& context, const View<T>& a, const T* x, T* y);

// Divides by the power of two that brings the largest magnitude into [1, 2), and returns its exponent. Returns nothing
// if an element is not finite.
std::optional<int> normalize_scale(const View<double>& a);

// Maps (x, y) to (length, 0).
Rotation rotation_onto_first(double x, double y, double& length);

// A matrix whose columns are being rotated. Sweeps are collected, and then applied to one strip of rows at a time,
// while that is in cache. For an empty matrix nothing is kept.
class RotatedColumns {
 public:
  // Only the first `columns` take part.
  RotatedColumns(Context& context, const View<double>& start, std::int64_t columns);

  // Room for the rotations of the columns from `first` to `last`, which is valid until the next call.
  Rotation* add_sweep(std::int64_t first, std::int64_t last);
  // Column j of `result` is the rotated column order[j].
  void finish(const View<std::int64_t>& order, const View<double>& result);

 private:
  struct Sweep {
    std::int64_t first;
    std::int64_t count;
  };
  void apply_sweeps();

  Context& context_;
  Scratch<double> strips_;  // one in each column
  Scratch<Rotation> rotations_;
  Scratch<Sweep> sweeps_;
  std::int64_t rotation_count_ = 0;
  std::int64_t sweep_count_ = 0;
};

// Runs `sweep(first, last)` on the last unreduced block of a tridiagonal or bidiagonal matrix, until all of `e`, which
// lies beside the diagonal `d`, is zero. Returns false if that takes too long.
bool iterate_until_diagonal(const View<double>& d, const View<double>& e,
                            FunctionRef<void(std::int64_t first, std::int64_t last)> sweep);

// Replaces `a`, whose largest element is about 1, by basis^H a basis, which is triangular. A real matrix keeps a block
// of two rows for each complex pair of eigenvalues, of which the one with the positive imaginary part comes first. With
// an empty `basis` only the values are right. Returns false if it gives up.
template <class T>
bool reduce_to_schur_form(Context& context, const View<T>& a, const ComplexView& values, const View<T>& basis);

// The stable order of the values.
void sort_positions(const View<double>& values, bool falling, const View<std::int64_t>& order);

template <class T>
void turn_column(const View<T>& a, std::int64_t column, T phase) {
  if (phase == T{1}) return;
  for (std::int64_t i = 0; i < a.rows; ++i) a(i, column) = T{0} + a(i, column) * phase;  // which makes no -0
}

// Turns a column so that its first element of the largest magnitude is real and positive, and returns the factor.
template <class T>
T fix_phase(const View<T>& a, std::int64_t column) {
  std::int64_t row = 0;
  double largest = 0;
  for (std::int64_t i = 0; i < a.rows; ++i) {
    if (const double magnitude = magnitude_of(a(i, column)); magnitude > largest) {
      largest = magnitude;
      row = i;
    }
  }
  const T phase = conjugated(a(row, column)) / T{largest};
  turn_column(a, column, phase);
  a(row, column) = largest;
  return phase;
}

}  // namespace samebits::cpu::linalg
