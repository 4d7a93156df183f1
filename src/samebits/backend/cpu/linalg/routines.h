#pragma once

// Factorisations of one matrix, in the manner of LAPACK. docs/reference/linalg.md defines their bits.
//
// T is float, double or a Complex of one. A matrix that is written has columns that are runs, unless its function says
// otherwise. Pivots count from 1. An `info` is 0, or the step that failed, counted from 1.

#include <algorithm>
#include <cstdint>

#include "samebits/backend/cpu/linalg/context.h"

namespace samebits::cpu::linalg {

using Pivots = View<std::int32_t>;

enum class Triangle : std::uint8_t { Lower, Upper };
enum class Diagonal : std::uint8_t { Stored, Unit };

// The rows or the columns of `to` are runs.
template <class T>
void copy(const Context& context, const View<T>& from, const View<T>& to) {
  context.loops<T>().copy(from, to);
}

template <class From, class To>
void convert(const View<From>& from, const View<To>& to) {
  for (std::int64_t j = 0; j < to.columns; ++j) {
    for (std::int64_t i = 0; i < to.rows; ++i) to(i, j) = static_cast<To>(from(i, j));
  }
}

template <class T>
void conjugate_all(const View<T>& a) {
  for (std::int64_t j = 0; kIsComplex<T> && j < a.columns; ++j) {
    for (std::int64_t i = 0; i < a.rows; ++i) a(i, j) = conjugated(a(i, j));
  }
}

template <class T>
void set_identity(const View<T>& a) {
  for (std::int64_t j = 0; j < a.columns; ++j) {
    std::fill_n(a.at(0, j), a.rows, T{0});
    if (j < a.rows) a(j, j) = 1;
  }
}

// c = a b and c = c - a b, with the contract's product. The rows or the columns of `c` are runs.
template <class T>
void multiply(Context& context, const View<T>& a, const View<T>& b, const View<T>& c);
template <class T>
void subtract_product(Context& context, const View<T>& a, const View<T>& b, const View<T>& c);

// Replaces `b`, whose rows or columns are runs, by the solution of a x = b. Reads only that triangle of `a`.
template <class T>
void solve_triangular(Context& context, const View<T>& a, Triangle triangle, Diagonal diagonal, const View<T>& b);

// From the lower triangle, and with zeros above it. Returns an info.
template <class T>
std::int32_t factor_cholesky(Context& context, const View<T>& a);

// Leaves L below the diagonal and U in the rest. Returns an info. Empty `pivots` ask for no exchange of rows.
template <class T>
std::int32_t factor_lu(Context& context, const View<T>& a, const Pivots& pivots);
// Exchanges row i with row pivots[i] - 1, for rising i or `backwards`.
template <class T>
void exchange_rows(const View<T>& a, const Pivots& pivots, bool backwards);

// Bunch and Kaufman's, from the lower triangle, in the form of LAPACK's sytrf. Returns an info.
template <class T>
std::int32_t factor_ldl(Context& context, const View<T>& a, const Pivots& pivots, bool hermitian);
// Returns false if the pivots are not of that form.
template <class T>
bool solve_ldl(Context& context, const View<T>& factors, const Pivots& pivots, bool hermitian, const View<T>& b);

// For float and double. `q` may be empty, and `r` has as many rows as `q` has columns otherwise.
template <class T>
void factor_real_qr(Context& context, const View<T>& a, const View<T>& q, const View<T>& r);
// In blocks. Leaves R in the upper triangle, and below it the reflectors I - tau v v^H, without their leading 1.
template <class T>
void factor_qr(Context& context, const View<T>& a, const View<T>& tau);
// c = Q c or Q^H c, where Q is the product of as many reflectors as `tau` has elements.
template <class T>
void apply_q(Context& context, const View<T>& reflectors, const View<T>& tau, bool adjoint, const View<T>& c);
// The first columns of that Q.
template <class T>
void form_q(Context& context, const View<T>& reflectors, const View<T>& tau, const View<T>& q);

enum class Outcome : std::uint8_t { Done, NotFinite, NotConverged };

// The rest work in float64, and overwrite `a`. Vectors that are not wanted are empty, which changes no bit of the
// values.

// From the lower triangle. The values rise.
template <class T>
Outcome symmetric_eigen(Context& context, const View<T>& a, const View<double>& values, const View<T>& vectors);
// For a matrix that is not wide. The values fall. `u` has the shape of `a`, or is square.
template <class T>
Outcome singular_values(Context& context, const View<T>& a, const View<double>& values, const View<T>& u,
                        const View<T>& v);
using ComplexView = View<Complex<double>>;
template <class T>
Outcome general_eigen(Context& context, const View<T>& a, const ComplexView& values, const ComplexView& vectors);

template <class T>
void exponential(Context& context, const View<T>& a);

}  // namespace samebits::cpu::linalg
