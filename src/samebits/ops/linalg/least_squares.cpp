// Least squares, the pseudo-inverse and the rank.

#include <algorithm>
#include <limits>

#include "samebits/ops/internal/operands.h"
#include "samebits/ops/linalg/decompositions.h"

namespace samebits::table {
namespace {

using Tolerance = const std::optional<Operand>&;

double epsilon_of(T a) {
  return real_type(a.dtype()) == DType::Float32 ? std::numeric_limits<float>::epsilon()
                                                : std::numeric_limits<double>::epsilon();
}

double default_tolerance(T a) { return epsilon_of(a) * static_cast<double>(std::max(a.size(-2), a.size(-1))); }

// The absolute and the relative tolerance, in float64.
std::array<Tensor, 2> tolerances_for(T a, Tolerance absolute, Tolerance relative) {
  const auto as_tensor = [&](const Operand& x) {
    return x.is_tensor() ? to(x.tensor().detach(), DType::Float64) : full({}, x.scalar(), DType::Float64, a.device());
  };
  const Tensor floor = as_tensor(absolute.value_or(0));
  return {floor, relative ? as_tensor(*relative) : where(floor > 0, 0, as_tensor(default_tolerance(a)))};
}

// Which of the magnitudes count as more than 0.
Tensor above_tolerance(T magnitudes, T absolute, T relative) {
  if (magnitudes.size(-1) == 0) return magnitudes > 0;
  return magnitudes > maximum(unsqueeze(absolute, -1), unsqueeze(relative, -1) * amax(magnitudes, {-1}, true));
}

Tensor rank_of(T a, Tolerance absolute, Tolerance relative, bool hermitian) {
  check_matrices("matrix_rank", a);
  const Tensor magnitudes = hermitian ? abs(symmetric_eigenvalues(a.detach(), "L")) : singular_values_of(a.detach());
  const auto [floor, fraction] = tolerances_for(a, absolute, relative);
  return count_nonzero(above_tolerance(to(magnitudes, DType::Float64), floor, fraction), {-1});
}

Tensor pseudo_inverse_with(T a, T absolute, T relative, bool hermitian) {
  tracing::arguments("hermitian={}", Scalar(hermitian));
  const std::array inputs{a, absolute, relative};
  return with_history(
      {"pinv", {&a, 1}}, run_without_history({"pinv", inputs}, [&] {
        const Tensor wide = in_float64(a);
        TensorList usv = hermitian ? symmetric_eigenpairs(wide, "L", true) : singular_triples(wide, false, true);
        if (hermitian) usv = {usv[1], usv[0], adjoint(usv[1])};
        const Tensor inverses = where(above_tolerance(abs(usv[1]), absolute, relative), reciprocal(usv[1]), 0);
        return TensorList{to(matmul(adjoint(usv[2]) * unsqueeze(inverses, -2), adjoint(usv[0])), a.dtype())};
      }))[0];
}

Tensor pseudo_inverse(T a, Tolerance absolute, Tolerance relative, bool hermitian) {
  check_matrices("pinv", a);
  const auto [floor, fraction] = tolerances_for(a, absolute, relative);
  return pseudo_inverse_with(a, floor, fraction, hermitian);
}

// Golub and Pereyra's, for a rank that does not change. No product is larger than the matrix.
Tensor pseudo_inverse_gradient(T a, T p, T g) {
  if (a.size(-2) < a.size(-1)) return adjoint(pseudo_inverse_gradient(adjoint(a), adjoint(p), adjoint(g)));
  const Tensor g_pt = matmul(g, adjoint(p));
  const Tensor from_columns = matmul(adjoint(g), matmul(p, adjoint(p)));
  const Tensor from_rows = adjoint(g_pt) - matmul(adjoint(g_pt), matmul(p, a));
  return from_columns - matmul(a, matmul(p, from_columns)) + matmul(adjoint(p), from_rows - g_pt);
}

Tensor squared_magnitudes(T x) { return internal::real_part(x * internal::conjugate(x)); }

enum class Driver : std::uint8_t { Gels, Gelsy, Gelsd, Gelss };

// For matrices of full rank.
Tensor least_squares_by_qr(T a, T b) {
  const bool is_wide = a.size(-2) < a.size(-1);
  const TensorList qr = qr_in_blocks(is_wide ? adjoint(a) : a);
  if (const auto failure = first_failure(first_zero_on_diagonal(qr[1]))) {
    fail<LinAlgError>(
        "torch.linalg.lstsq: {}The least squares solution could not be computed because the input matrix does not have "
        "full rank (error code: {}).",
        failure->place, failure->info);
  }
  if (is_wide) return matmul(qr[0], triangular_left(adjoint(qr[1]), b, Triangle::Lower));
  return triangular_left(qr[1], matmul(adjoint(qr[0]), b), Triangle::Upper);
}

// The solution, the rank and the singular values.
TensorList least_squares_by_svd(T a, T b, T cutoff) {
  const TensorList usv = singular_triples(in_float64(a), false, true);
  const Tensor kept = above_tolerance(usv[1], zeros_like(cutoff), cutoff);
  const Tensor along = matmul(adjoint(usv[0]), in_float64(b));
  const Tensor x = matmul(adjoint(usv[2]), where(unsqueeze(kept, -1), along / unsqueeze(usv[1], -1), 0));
  return {to(x, a.dtype()), count_nonzero(kept, {-1}), to(usv[1], real_type(a.dtype()))};
}

// Those of pinv(a) b, with the same cutoff.
void least_squares_gradients(C c, std::span<Tensor> gradients) {
  const Tensor p = pseudo_inverse_with(c.input(0), zeros_like(c.input(2)), c.input(2), false);
  if (c.needs(0)) gradients[0] = pseudo_inverse_gradient(c.input(0), p, matmul(c.grad(), adjoint(c.input(1))));
  if (c.needs(1)) gradients[1] = matmul(adjoint(p), c.grad());
}

TensorList least_squares(T a, T side, std::optional<double> rcond, std::optional<std::string_view> driver_name) {
  check_matrices("lstsq", a);
  internal::check_same_dtype("lstsq", "a right-hand side", side, a);
  const bool is_vector = is_vector_side(a, side);
  const Tensor b = is_vector ? unsqueeze(side, -1) : side;
  SAMEBITS_CHECK(b.dim() >= 2 && b.size(-2) == a.size(-2), "lstsq: expected A and B with as many rows, got {} and {}",
                 to_string(a.shape()), to_string(side.shape()));
  internal::broadcast_shape("lstsq", batch_of(a), batch_of(b));
  const auto driver = choose<Driver>("driver", driver_name.value_or("gelsy"), {"gels", "gelsy", "gelsd", "gelss"});
  const double fraction = !rcond ? default_tolerance(a) : (*rcond < 0 ? epsilon_of(a) / 2 : *rcond);
  const std::array inputs{a, b, full({}, driver == Driver::Gels ? 0 : fraction, DType::Float64, a.device())};

  const Tensor no_reals = not_computed(a, real_type(a.dtype()));
  const OpCall call{"lstsq", inputs};
  tracing::arguments("driver='{}'", driver_name.value_or("gelsy"));

  const TensorList found = run_without_history(call, [&] {
    TensorList parts = driver == Driver::Gels
                           ? TensorList{least_squares_by_qr(a, b), not_computed(a, DType::Int64), no_reals}
                           : least_squares_by_svd(a, b, inputs[2]);
    parts[0] = column_major(parts[0]);
    return parts;
  });
  const Tensor x = with_history(call, {found[0]})[0];
  const bool has_residuals = a.size(-2) > a.size(-1) && driver != Driver::Gelsy &&
                             tracing::unrecorded_item(all(eq(found[1], a.size(-1)))).to_int() != 0;
  return {is_vector ? squeeze(x, {-1}) : x, has_residuals ? sum(squared_magnitudes(matmul(a, x) - b), {-2}) : no_reals,
          found[1], driver == Driver::Gelsy ? clone(no_reals) : found[2]};
}

}  // namespace

void declare_least_squares(Table& ops) {
  ops.add(kLinalg, "matrix_rank(A, *, atol=None, rtol=None, hermitian=False)", rank_of)
      .doc(
          "How many singular values are above `max(atol, rtol * largest)`. Without either, `rtol` is the dtype's "
          "epsilon times the longer side.");
  ops.add(kLinalg, "pinv(A, *, atol=None, rtol=None, hermitian=False)", pseudo_inverse)
      .define(kFunction, "pinverse(input, rcond=1e-15)",
              [](T a, double rcond) { return pseudo_inverse(a, {}, rcond, false); })
      .doc("The pseudo-inverse, with the tolerances of `matrix_rank`.",
           "in float64, `(V * (1 / S)) @ U.mT`, from `svd` or `eigh`")
      .derivative({{{kFirst | kResult, [](C c) { return pseudo_inverse_gradient(c.input(0), c.result(), c.grad()); }}}})
      .aten("linalg_pinv.atol_rtol_tensor", kPlain);
  ops.add(kLinalg, "lstsq(A, B, rcond=None, *, driver=None) -> LeastSquares", least_squares)
      .doc(
          "The shortest `X` that brings `A @ X` nearest to `B`. The driver `'gels'` needs a full rank. The others "
          "differ "
          "only in which results they give, as in PyTorch.",
          "in float64, `V @ ((U.mT @ B) / S)`; for `'gels'`, `solve_triangular(R, Q.mT @ B)` in the dtype",
          "that of `pinv(A) @ B`")
      .derivative(joint_rule(kAllInputs, least_squares_gradients))
      .aten("linalg_lstsq", kArranged);
}

}  // namespace samebits::table
