// Triangular systems, and Cholesky's factor.

#include "samebits/ops/internal/operands.h"
#include "samebits/ops/linalg/decompositions.h"

namespace samebits::table {
namespace {

struct TriangularForm {
  Triangle triangle;
  Diagonal diagonal;

  std::string text(const Tensor& /*result*/) const {
    return tracing::format_arguments("upper={}, unitriangular={}", Scalar(triangle == Triangle::Upper),
                                     Scalar(diagonal == Diagonal::Unit));
  }
};

Triangle triangle_of(bool upper) { return upper ? Triangle::Upper : Triangle::Lower; }
Triangle opposite(Triangle triangle) { return triangle_of(triangle == Triangle::Lower); }

void triangular_gradients(C c, std::span<Tensor> gradients) {
  const auto [triangle, diagonal] = c.attributes<TriangularForm>();
  gradients[1] = triangular_left(flipped(c.input(0)), c.grad(), opposite(triangle), diagonal);
  if (!c.needs(0)) return;
  const Tensor whole = -matmul(gradients[1], flipped(c.result()));
  const std::int64_t skipped = diagonal == Diagonal::Unit ? 1 : 0;
  gradients[0] = triangle == Triangle::Upper ? triu(whole, skipped) : tril(whole, -skipped);
}

Tensor solve_triangular(T a, T b, bool upper, bool left, bool unitriangular) {
  check_system("solve_triangular", a, b, left);
  const Diagonal diagonal = unitriangular ? Diagonal::Unit : Diagonal::Stored;
  if (left) return triangular_left(a, b, triangle_of(upper), diagonal);
  return column_major(triangular_right(a, b, triangle_of(upper), diagonal));
}

TensorList solve_triangular_and_copy(T b, T a, bool upper, bool transposed, bool unitriangular) {
  Shape shape = check_system("triangular_solve", a, b);
  shape.push_back(a.size(-1));
  shape.push_back(a.size(-1));
  return {solve_triangular(transposed ? flipped(a) : a, b, upper != transposed, true, unitriangular),
          column_major(clone(expand(a, shape)))};
}

Tensor cholesky_gradient(C c) {
  const Tensor& factor = c.result();
  const Tensor lower = tril(matmul(adjoint(factor), c.grad()));
  const Tensor middle = (lower + adjoint(tril(lower, -1))) * 0.5;
  return triangular_right(factor, triangular_left(adjoint(factor), middle, Triangle::Upper), Triangle::Lower);
}

TensorList cholesky_with_info(T input, bool upper, bool check_errors) {
  check_square("cholesky", input);
  const Tensor a = upper ? adjoint(input) : input;
  const TensorList results = run_without_history({"cholesky", {&a, 1}}, [&] {
    const Shape batch = batch_of(a);
    const auto matrices = HostMatrices::read(a, batch);
    const auto factors = HostMatrices::allocate(a.dtype(), batch, {a.size(-1), a.size(-1)});
    const auto info = HostMatrices::allocate(DType::Int32, batch, {});
    return compute_each_typed(batch, a, {factors, info}, [&]<class E>(E, std::int64_t i, host::Context& context) {
      host::copy(context, matrices.at<E>(i), factors.at<E>(i));
      info.at<std::int32_t>(i)[0] = host::factor_cholesky(context, factors.at<E>(i));
    });
  });
  if (const auto failure = check_errors ? first_failure(results[1]) : std::nullopt) {
    fail<LinAlgError>(
        "linalg.cholesky: {}The factorization could not be completed because the input is not positive-definite (the "
        "leading minor of order {} is not positive-definite).",
        failure->place, failure->info);
  }
  const Tensor factor = with_history({"cholesky", {&a, 1}}, {results[0]})[0];
  return {upper ? column_major(adjoint(factor)) : factor, results[1]};
}

Tensor solve_with_cholesky(T b, T factor, bool upper) {
  check_system("cholesky_solve", factor, b);
  const Tensor lower = upper ? adjoint(factor) : factor;
  return triangular_left(adjoint(lower), triangular_left(lower, b, Triangle::Lower), Triangle::Upper);
}

Tensor invert_with_cholesky(T factor, bool upper) {
  check_square("cholesky_inverse", factor);
  const std::int64_t n = factor.size(-1);
  if (const auto failure = first_failure(first_zero_on_diagonal(factor))) {
    fail<LinAlgError>(
        "cholesky_inverse: {}The diagonal element {} is zero, the inversion could not be completed because the input "
        "matrix is singular.",
        failure->place, failure->info);
  }
  const Tensor inverse =
      triangular_left(upper ? adjoint(factor) : factor, identity_like(factor, n, n), Triangle::Lower);
  return flipped(matmul(flipped(inverse), internal::conjugate(inverse)));
}

}  // namespace

Tensor first_zero_on_diagonal(T a) {
  if (a.size(-1) == 0) return zeros(batch_of(a), DType::Int32, a.device());
  const tracing::Pause pause;
  const Tensor is_zero = eq(diagonal_of(a.detach()), 0);
  return to(where(any(is_zero, {-1}), argmax(to(is_zero, DType::Int32), -1) + 1, 0), DType::Int32);
}

Tensor triangular_left(T a, T b, Triangle triangle, Diagonal diagonal) {
  const TriangularForm form{triangle, diagonal};
  return run_op("solve_triangular", {a, b}, form, [&] {
    const Shape batch = internal::broadcast_shape("solve_triangular", batch_of(a), batch_of(b));
    const auto matrices = HostMatrices::read(a, batch);
    const auto sides = HostMatrices::read(b, batch);
    const auto x = HostMatrices::allocate(a.dtype(), batch, {b.size(-2), b.size(-1)});
    return compute_each_typed(batch, b, {x}, [&]<class E>(E, std::int64_t i, host::Context& context) {
      host::copy(context, sides.at<E>(i), x.at<E>(i));
      host::solve_triangular(context, matrices.at<E>(i), triangle, diagonal, x.at<E>(i));
    })[0];
  });
}

Tensor triangular_right(T a, T b, Triangle triangle, Diagonal diagonal) {
  return flipped(triangular_left(flipped(a), flipped(b), opposite(triangle), diagonal));
}

void declare_triangular(Table& ops) {
  ops.add(kLinalg, "solve_triangular(A, B, *, upper, left=True, unitriangular=False)", solve_triangular)
      .doc("Solves `A X = B`, or `X A = B`, from one triangle of `A`. A zero on the diagonal gives infinities.",
           "[substitution by halves](linalg.md#triangular-systems)",
           "`h = solve(A.mT, g)` for `B`, and that triangle of `-(h @ X.mT)`")
      .derivative(joint_rule(kFirst | kResult, triangular_gradients))
      .traced()
      .aten("linalg_solve_triangular", kArranged, [](T a, T b, bool upper, bool left, bool unitriangular) {
        return solve_triangular(a, to(b, a.dtype()), upper, left, unitriangular);
      });
  ops.add(kFunction, "triangular_solve(b, A, upper=True, transpose=False, unitriangular=False) -> TriangularSolution",
          solve_triangular_and_copy)
      .doc("`linalg.solve_triangular`, and a copy of `A`.")
      .aten("triangular_solve", kArranged);
  ops.add(kLinalg, "cholesky(A, *, upper=False)", [](T a, bool upper) { return cholesky_with_info(a, upper, true)[0]; })
      .doc(
          "The factor of `A = L @ L.mT`, from that triangle of `A`. Raises `LinAlgError` unless it is "
          "positive-definite.",
          "[by halves](linalg.md#cholesky)",
          "`L^-T @ M @ L^-1`, where `M` is half the lower triangle of `L.mT @ g`, mirrored")
      .derivative({{{kResult, cholesky_gradient}}})
      .traced();
  ops.add(kLinalg, "cholesky_ex(A, *, upper=False, check_errors=False) -> CholeskyWithInfo", cholesky_with_info)
      .doc("`cholesky`, and the order of the first leading minor that is not positive-definite, or 0.")
      .aten("linalg_cholesky_ex", kArranged);
  ops.add(kFunction, "cholesky_solve(input, input2, upper=False)", solve_with_cholesky)
      .doc("Solves a system from the Cholesky factor `input2`.", "two `solve_triangular`")
      .aten("cholesky_solve", kArranged);
  ops.add(kFunction, "cholesky_inverse(input, upper=False)", invert_with_cholesky)
      .doc("The inverse of a matrix, from its Cholesky factor.", "`X.mT @ X`, where `X = solve_triangular(L, I)`")
      .aten("cholesky_inverse", kArranged);
}

}  // namespace samebits::table
