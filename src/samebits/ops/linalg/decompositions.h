#pragma once

// What the files of linear algebra share. Their functions take batches of real or complex matrices in float32 or
// float64, and are differentiable to any order. Users call them through the op table.

#include <array>

#include "samebits/core/check.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/linalg/error.h"
#include "samebits/ops/linalg/host_matrices.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/tracing.h"

namespace samebits::table {

using host::Diagonal;
using host::Triangle;

// The attribute of an op that may work with a matrix's transpose.
struct Transposed {
  bool is_set;

  std::string text(const Tensor& /*result*/) const { return tracing::format_arguments("transpose={}", Scalar(is_set)); }
};

void check_matrices(std::string_view op, T a);
void check_square(std::string_view op, T a);
// For a x = b, or x a = b unless `left`. Returns the batch that the two broadcast to.
Shape check_system(std::string_view op, T a, T b, bool left = true);
// Whether PyTorch takes `b` for one vector for each matrix.
bool is_vector_side(T a, T b);

// All but the last `item_rank` dimensions.
Shape batch_of(T a, std::size_t item_rank = 2);
inline Tensor flipped(T a) { return transpose(a, -2, -1); }
inline Tensor adjoint(T a) { return flipped(internal::conjugate(a)); }
inline Tensor in_float64(T a) { return to(a, internal::widest_type(a.dtype())); }
inline Tensor diagonal_of(T a) { return diagonal(a, 0, -2, -1); }
inline Tensor symmetric_part(T a) { return (a + adjoint(a)) * 0.5; }
inline Tensor identity_like(T a, std::int64_t rows, std::int64_t columns) {
  return eye(rows, columns, a.dtype(), a.device());
}
// The matrices with these diagonals.
Tensor diagonal_matrices(T diagonals);
// The diagonals of `b`, and the rest of `a`.
Tensor with_diagonal_of(T a, const Operand& b);
// Element (i, j) is x[j] - x[i], and 1 on the diagonal.
inline Tensor gaps_between(T x) { return with_diagonal_of(unsqueeze(x, -2) - unsqueeze(x, -1), 1); }
// One number for each matrix, as a matrix.
inline Tensor per_matrix(T numbers) { return unsqueeze(unsqueeze(numbers, -1), -1); }
// As LAPACK lays out its results.
inline Tensor column_major(T a) { return flipped(contiguous(flipped(a))); }
// What PyTorch gives for a result that was not asked for.
inline Tensor not_computed(T a, OptionalDType dtype = {}) { return empty({0}, dtype.value_or(a.dtype()), a.device()); }
inline Tensor or_zeros(T gradient, T like) { return gradient.defined() ? gradient : zeros_like(like); }

// As an info: counted from 1, or 0 if there is none.
Tensor first_zero_on_diagonal(T a);
// The x of a x = b, and of x a = b.
Tensor triangular_left(T a, T b, Triangle triangle, Diagonal diagonal = Diagonal::Stored);
Tensor triangular_right(T a, T b, Triangle triangle, Diagonal diagonal = Diagonal::Stored);

struct LuFactors {
  Tensor packed;
  Tensor pivots;
  Tensor info;
};
// Without history.
LuFactors lu_factors(T a, bool pivot = true);
// The x of a x = b or a^T x = b, without conjugation, where `factors` are those of `a`.
Tensor solve_factored(T a, const LuFactors& factors, T b, bool transposed);
// The inverse and its info.
TensorList inverse_with_info(T a, bool check_errors);

// The reduced Q and R, by the algorithm of `geqrf`.
TensorList qr_in_blocks(T a);

// For each complex column, how much a gradient would gain from turning its phase.
Tensor turning_of(T vectors, T gradient);
// What is left of the gradient, given that the largest element of each vector is kept real. Real vectors keep all of
// it.
Tensor with_fixed_phase(T vectors, T gradient, T turning);

// The values and the vectors, and U, S and Vh. Without `vectors` those are empty.
TensorList symmetric_eigenpairs(T a, std::string_view triangle, bool vectors);
TensorList singular_triples(T a, bool full_matrices, bool vectors);
Tensor symmetric_eigenvalues(T a, std::string_view triangle);
Tensor singular_values_of(T a);

[[gnu::cold]] void declare_triangular(Table& ops);
[[gnu::cold]] void declare_lu(Table& ops);
[[gnu::cold]] void declare_solvers(Table& ops);
[[gnu::cold]] void declare_ldl(Table& ops);
[[gnu::cold]] void declare_qr(Table& ops);
[[gnu::cold]] void declare_spectra(Table& ops);
[[gnu::cold]] void declare_eig(Table& ops);
[[gnu::cold]] void declare_least_squares(Table& ops);
[[gnu::cold]] void declare_matrix_functions(Table& ops);
[[gnu::cold]] void declare_matrix_norms(Table& ops);

}  // namespace samebits::table
