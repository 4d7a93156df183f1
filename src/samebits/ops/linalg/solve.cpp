// General systems, inverses and determinants, which all come from the LU factors.

#include <algorithm>

#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/linalg/decompositions.h"

namespace samebits::table {
namespace {

struct Solution {
  Tensor x;
  LuFactors factors;
};

Solution solve_system(T a, T b, bool left, bool check_errors) {
  check_square("solve", a);
  const bool is_vector = is_vector_side(a, b);
  SAMEBITS_CHECK(left || !is_vector, "solve: expected matrices for B with left=False, got shape {}",
                 to_string(b.shape()));
  const Tensor side = is_vector ? unsqueeze(b, -1) : b;
  check_system("solve", a, side, left);
  const LuFactors factors = lu_factors(a);
  if (const auto failure = check_errors ? first_failure(factors.info) : std::nullopt) {
    fail<LinAlgError>("torch.linalg.solve: {}The solver failed because the input matrix is singular.", failure->place);
  }
  if (!left) return {flipped(solve_factored(a, factors, flipped(side), true)), factors};
  const Tensor x = solve_factored(a, factors, side, false);
  return {is_vector ? squeeze(x, {-1}) : x, factors};
}

Tensor inverse_of(T a) { return inverse_with_info(a, true)[0]; }

// 1 or -1, in float64.
Tensor sign_of_permutation(T pivots) {
  const Tensor exchanges =
      count_nonzero(ne(pivots, arange(1, pivots.size(-1) + 1, 1, DType::Int32, pivots.device())), {-1});
  return to(1 - 2 * (exchanges & 1), DType::Float64);
}

Tensor inverse_transposed(T a, const LuFactors& factors) {
  return solve_factored(a, factors, identity_like(a, a.size(-1), a.size(-1)), true);
}

Tensor determinant_from(T a, const LuFactors& factors) {
  return run_op("det", {a, factors.packed, factors.pivots}, [&] {
    const Tensor product = prod(in_float64(diagonal_of(factors.packed)), {-1});
    return to(product * sign_of_permutation(factors.pivots) + 0, a.dtype());
  });
}

Tensor determinant(T a) {
  check_square("det", a);
  return determinant_from(a, lu_factors(a));
}

// The cofactors, from the singular values, which needs no inverse.
Tensor cofactors_of_singular(T a) {
  const TensorList usv = singular_triples(a, false, true);
  const std::int64_t n = a.size(-1);
  const Tensor others = prod(where(eye(n, n, DType::Bool, a.device()), 1, unsqueeze(usv[1], -2)), {-1});
  const Tensor orientation = determinant(usv[0]) * determinant(usv[2]);
  return internal::conjugate(matmul(usv[0] * unsqueeze(others, -2), usv[2])) * per_matrix(orientation);
}

Tensor determinant_gradient(C c) {
  const Tensor& a = c.input(0);
  const Tensor is_singular = per_matrix(any(eq(diagonal_of(c.input(1)), 0), {-1}) & all(isfinite(a), {-2, -1}));
  if (tracing::unrecorded_item(any(is_singular)).to_int() == 0) {
    return per_matrix(c.grad() * c.result()) * inverse_transposed(a, {c.input(1), c.input(2), {}});
  }
  // Each formula gets a harmless matrix in place of those that it is not for.
  const Tensor harmless = diagonal_matrices(arange(1, a.size(-1) + 1, 1, real_type(a.dtype()), a.device()));
  const Tensor regular = where(is_singular, harmless, a);
  const LuFactors factors = lu_factors(regular);
  return where(is_singular, per_matrix(c.grad()) * cofactors_of_singular(where(is_singular, a, harmless)),
               per_matrix(c.grad() * determinant_from(regular, factors)) * inverse_transposed(regular, factors));
}

TensorList sign_and_logarithm(T a, const LuFactors& factors) {
  const std::array inputs{a, factors.packed, factors.pivots};
  const Tensor pivots = in_float64(diagonal_of(factors.packed));
  const Tensor sizes = abs(pivots);
  const auto sign_of_all = [&] {
    const Tensor signs = a.is_complex() ? pivots / where(eq(sizes, 0), 1, sizes) : sign(pivots);
    return to(prod(signs, {-1}) * sign_of_permutation(factors.pivots) + 0, a.dtype());
  };
  return {a.is_complex() ? run_op({"determinant_phase", inputs}, sign_of_all) : sign_of_all(),
          run_op({"slogdet", inputs}, [&] { return to(sum(log(sizes), {-1}), real_type(a.dtype())); })};
}

Tensor determinant_phase_gradient(C c) {
  const Tensor turning = internal::imaginary_part(c.grad() * internal::conjugate(c.result()));
  return per_matrix(internal::make_complex(zeros_like(turning), turning)) *
         internal::conjugate(inverse_transposed(c.input(0), {c.input(1), c.input(2), {}}));
}

TensorList signed_log_determinant(T a) {
  check_square("slogdet", a);
  return sign_and_logarithm(a, lu_factors(a));
}

Tensor tensor_inverse(T a, std::int64_t split) {
  SAMEBITS_CHECK(split > 0 && split <= a.dim(), "tensorinv: expected an ind from 1 to {}, got {}", a.dim(), split);
  const Shape first(a.shape().begin(), a.shape().begin() + split);
  Shape shape(a.shape().begin() + split, a.shape().end());
  const std::int64_t n = numel(shape);
  SAMEBITS_CHECK(numel(first) == n, "tensorinv: expected as many elements before and after ind={}, got shape {}", split,
                 to_string(a.shape()));
  for (const std::int64_t size : first) shape.push_back(size);
  return reshape(inverse_of(reshape(a, {n, n})), shape);
}

Tensor tensor_solution(T input, T b, const Dims& last_dims) {
  Shape places;
  for (std::int64_t d = -std::ssize(last_dims); d < 0; ++d) places.push_back(d);
  const Tensor a = movedim(input, last_dims, places);
  const Shape shape(a.shape().begin() + std::min(b.dim(), a.dim()), a.shape().end());
  const std::int64_t n = numel(shape);
  SAMEBITS_CHECK(b.numel() == n && a.numel() == n * n,
                 "tensorsolve: expected A to have B's elements in its first dimensions and in the rest, got {} and {}",
                 to_string(a.shape()), to_string(b.shape()));
  return reshape(solve_system(reshape(a, {n, n}), flatten(b), true, true).x, shape);
}

}  // namespace

TensorList inverse_with_info(T a, bool check_errors) {
  check_square("inv", a);
  const LuFactors factors = lu_factors(a);
  if (const auto failure = check_errors ? first_failure(factors.info) : std::nullopt) {
    fail<LinAlgError>(
        "linalg.inv: {}The diagonal element {} is zero, the inversion could not be completed because the input matrix "
        "is singular.",
        failure->place, failure->info);
  }
  return {solve_factored(a, factors, identity_like(a, a.size(-1), a.size(-1)), false), factors.info};
}

void declare_solvers(Table& ops) {
  ops.add(kLinalg, "solve(A, B, *, left=True)", [](T a, T b, bool left) { return solve_system(a, b, left, true).x; })
      .doc("Solves `A X = B`, or `X A = B`. Raises `LinAlgError` if `A` is singular.", "`lu_solve` with `lu_factor`",
           "`h = solve(A.mT, g)` for `B`, and `-(h @ X.mT)`");
  ops.add(kLinalg, "solve_ex(A, B, *, left=True, check_errors=False) -> SolutionWithInfo",
          [](T a, T b, bool left, bool check_errors) {
            const Solution solution = solve_system(a, b, left, check_errors);
            return TensorList{solution.x, solution.factors.info};
          })
      .doc("`solve`, and the info of `lu_factor_ex`.")
      .aten("_linalg_solve_ex", kArranged, [](T a, T b, bool left, bool check_errors) {
        const auto [x, factors] = solve_system(a, b, left, check_errors);
        // PyTorch lays out a batch of vectors like a matrix.
        const bool is_batch_of_vectors = x.dim() >= 2 && is_vector_side(a, b);
        return TensorList{is_batch_of_vectors ? column_major(x) : x, factors.packed, factors.pivots, factors.info};
      });
  ops.add(kLinalg, "inv(A)", inverse_of)
      .define(kFunction, "inverse(input)", inverse_of)
      .doc("The inverse. Raises `LinAlgError` if `A` is singular.", "`solve(A, I)`");
  ops.add(kLinalg, "inv_ex(A, *, check_errors=False) -> InverseWithInfo", inverse_with_info)
      .doc("`inv`, and the info of `lu_factor_ex`.")
      .aten("linalg_inv_ex", kArranged);
  ops.add(kLinalg | kFunction, "det(A)", determinant)
      .doc("The determinant.", "the `prod` of U's diagonal in float64, with the sign of the pivots",
           "`(g * y) * solve(A.mT, I)`; for a singular matrix, `g` times the cofactors, from its `svd`")
      .derivative({{{kAllInputs | kResult, determinant_gradient}}})
      .traced()
      .aten("_linalg_det", kArranged, [](T a) {
        check_square("det", a);
        const LuFactors factors = lu_factors(a);
        return TensorList{determinant_from(a, factors), factors.packed, factors.pivots};
      });
  ops.add(kLinalg | kFunction, "slogdet(A) -> SignAndLogarithm", signed_log_determinant)
      .doc("The determinant's sign, and the logarithm of its magnitude.",
           "`sum(log(abs(d)))` over U's diagonal, in float64", "`g * solve(A.mT, I)`")
      .derivative({{{kAllInputs,
                     [](C c) {
                       return per_matrix(c.grad()) * inverse_transposed(c.input(0), {c.input(1), c.input(2), {}});
                     }}}})
      .traced()
      .aten("_linalg_slogdet", kArranged, [](T a) {
        check_square("slogdet", a);
        const LuFactors factors = lu_factors(a);
        const TensorList both = sign_and_logarithm(a, factors);
        return TensorList{both[0], both[1], factors.packed, factors.pivots};
      });
  ops.add("determinant_phase").derivative({{{kAllInputs | kResult, determinant_phase_gradient}}}).traced();
  ops.add(kFunction, "logdet(input)",
          [](T a) {
            const TensorList both = signed_log_determinant(a);
            return a.is_complex() ? log(both[0]) + both[1] : where(both[0] < 0, internal::kNan, both[1]);
          })
      .doc("The logarithm of the determinant, which is NaN if that is negative.", "from `slogdet`");
  ops.add(kLinalg, "tensorinv(A, ind=2)", tensor_inverse)
      .doc("`inv` of the first `ind` dimensions against the others.");
  ops.add(kLinalg, "tensorsolve(A, B, dims=None)", tensor_solution)
      .doc("`solve` for a tensor whose first dimensions are those of `B`, once `dims` have been moved to its end.");
}

}  // namespace samebits::table
