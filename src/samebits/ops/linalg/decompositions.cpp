#include "samebits/ops/linalg/decompositions.h"

#include "samebits/ops/internal/operands.h"

namespace samebits::table {

void check_matrices(std::string_view op, T a) {
  SAMEBITS_CHECK_AS(NotImplementedError, a.dtype() == DType::Float32 || a.dtype() == DType::Float64 || a.is_complex(),
                    "{}: expected float32 or float64, real or complex, got {}", op, to_string(a.dtype()));
  SAMEBITS_CHECK(a.dim() >= 2, "{}: expected at least 2 dimensions, got shape {}", op, to_string(a.shape()));
}

void check_square(std::string_view op, T a) {
  check_matrices(op, a);
  SAMEBITS_CHECK(a.size(-2) == a.size(-1), "{}: expected batches of square matrices, got shape {}", op,
                 to_string(a.shape()));
}

Shape check_system(std::string_view op, T a, T b, bool left) {
  check_square(op, a);
  internal::check_same_dtype(op, "a right-hand side", b, a);
  SAMEBITS_CHECK(b.dim() >= 2 && b.size(left ? -2 : -1) == a.size(-1),
                 "{}: incompatible shapes of A and B for the equation {} = B: {} and {}", op, left ? "AX" : "XA",
                 to_string(a.shape()), to_string(b.shape()));
  return internal::broadcast_shape(op, batch_of(a), batch_of(b));
}

bool is_vector_side(T a, T b) { return b.dim() == 1 || b.shape() == batch_of(a, 1); }

Shape batch_of(T a, std::size_t item_rank) {
  return {a.shape().begin(), a.shape().end() - static_cast<std::ptrdiff_t>(item_rank)};
}

Tensor diagonal_matrices(T diagonals) {
  const std::int64_t n = diagonals.size(-1);
  return where(eye(n, n, DType::Bool, diagonals.device()), unsqueeze(diagonals, -2), 0);
}

Tensor with_diagonal_of(T a, const Operand& b) {
  return where(eye(a.size(-2), a.size(-1), DType::Bool, a.device()), b, a);
}

void declare_decompositions(Table& ops) {
  for (const auto declare : {declare_triangular, declare_lu, declare_solvers, declare_ldl, declare_qr, declare_spectra,
                             declare_eig, declare_least_squares, declare_matrix_functions, declare_matrix_norms}) {
    declare(ops);
  }
  ops.accept_complex(OnComplex::Holomorphic,
                     "solve_triangular exchange_rows lu_factor solve_factored det slogdet matrix_exp");
  ops.accept_complex(OnComplex::AsWritten,
                     "triangular_solve cholesky cholesky_ex cholesky_solve cholesky_inverse lu_factor_ex lu_unpack lu "
                     "lu_solve solve_ex inv_ex determinant_phase ldl_factor ldl_factor_ex ldl_solve qr geqrf "
                     "householder_product ormqr eigh svd eig eigvals pinv lstsq matrix_sqrth linalg_polar");
}

}  // namespace samebits::table
