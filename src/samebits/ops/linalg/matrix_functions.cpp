// The exponential, powers and square root of a matrix, and its polar factors.

#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/linalg/decompositions.h"
#include "samebits/tensor/widening.h"

namespace samebits::table {
namespace {

Tensor matrix_exponential(T input) {
  const Tensor a = widened(input);
  check_square("matrix_exp", a);
  const std::int64_t n = a.size(-1);
  if (n == 1) return exp(input);
  const Tensor result = run_op("matrix_exp", {a}, [&] {
    const Shape batch = batch_of(a);
    const auto matrices = HostMatrices::read(a, batch);
    const auto transposes = HostMatrices::allocate(a.dtype(), batch, {n, n});
    return flipped(
        compute_each_widened(batch, a, {transposes}, [&]<class E>(E, std::int64_t i, host::Context& context) {
          const host::Scratch<E> matrix(context, n, n);
          matrices.load(i, matrix);
          host::exponential(context, matrix);
          transposes.store(matrix.transposed(), i);
        })[0]);
  });
  return to(result, input.dtype());
}

Tensor matrix_exponential_gradient(C c) {
  const Tensor a = flipped(c.input(0));
  const std::int64_t n = a.size(-1);
  const Tensor blocks = cat({cat({a, c.grad()}, -1), cat({zeros_like(a), a}, -1)}, -2);
  return narrow(narrow(matrix_exponential(blocks), -2, 0, n), -1, n, n);
}

Tensor matrix_power_of(T a, std::int64_t exponent) {
  SAMEBITS_CHECK(a.dim() >= 2 && a.size(-2) == a.size(-1),
                 "matrix_power: expected batches of square matrices, got shape {}", to_string(a.shape()));
  if (exponent == 0) {
    const Tensor nowhere = zeros({}, DType::Bool, a.device());
    return where(nowhere, a, identity_like(a, a.size(-1), a.size(-1)));  // which has a gradient, of zeros
  }
  Tensor power = exponent < 0 ? inverse_with_info(a, true)[0] : clone(a);
  const auto count = exponent < 0 ? 0 - static_cast<std::uint64_t>(exponent) : static_cast<std::uint64_t>(exponent);
  if (count == 3) return matmul(matmul(power, power), power);  // as PyTorch orders it
  Tensor result;
  for (std::uint64_t bits = count;; power = matmul(power, power)) {
    if (bits % 2 == 1) result = result.defined() ? matmul(result, power) : power;
    if ((bits /= 2) == 0) return result;
  }
}

Tensor sums_of_pairs(T x) { return unsqueeze(x, -2) + unsqueeze(x, -1); }

Tensor symmetric_square_root(T a) {
  check_square("matrix_sqrth", a);
  return run_op("matrix_sqrth", {a}, [&] {
    const TensorList pairs = symmetric_eigenpairs(in_float64(a), "L", true);
    const Tensor roots = sqrt(maximum(pairs[0], 0));
    return to(symmetric_part(matmul(pairs[1] * unsqueeze(roots, -2), adjoint(pairs[1]))), a.dtype());
  });
}

// Solves X Y + Y X = g for Y, where X is the root. Unlike the gradient of eigh, that stays finite for equal
// eigenvalues.
Tensor square_root_gradient(C c) {
  const TensorList pairs = symmetric_eigenpairs(c.result(), "L", true);
  const Tensor& v = pairs[1];
  const Tensor middle = matmul(adjoint(v), matmul(symmetric_part(c.grad()), v)) / sums_of_pairs(pairs[0]);
  return matmul(v, matmul(middle, adjoint(v)));
}

TensorList polar_with_history(T a, T u, T h) {
  const std::array inputs{a, u, h};
  return with_history({"linalg_polar", inputs}, {u, h});
}

TensorList polar_factors(T a) {
  check_matrices("polar", a);
  SAMEBITS_CHECK(a.size(-2) >= a.size(-1), "polar: expected at least as many rows as columns, got shape {}",
                 to_string(a.shape()));
  const TensorList factors = run_without_history({"linalg_polar", {&a, 1}}, [&] {
    const TensorList usv = singular_triples(in_float64(a), false, true);
    const Tensor h = symmetric_part(matmul(adjoint(usv[2]) * unsqueeze(usv[1], -2), usv[2]));
    return TensorList{to(matmul(usv[0], usv[2]), a.dtype()), to(h, a.dtype())};
  });
  return polar_with_history(a, factors[0], factors[1]);
}

// H is U^H A, and U turns by the solution of a Sylvester equation in H. This too stays finite for equal singular
// values.
void polar_gradient(C c, std::span<Tensor> gradients) {
  const TensorList factors = polar_with_history(c.input(0), c.input(1), c.input(2));
  const Tensor& u = factors[0];
  const Tensor for_h = symmetric_part(or_zeros(c.grads()[1], factors[1]));
  const Tensor for_u = or_zeros(c.grads()[0], u) + matmul(c.input(0), for_h);
  const TensorList pairs = symmetric_eigenpairs(factors[1], "L", true);
  const Tensor& v = pairs[1];
  const Tensor u_v = matmul(u, v);
  const Tensor for_u_v = matmul(for_u, v);
  const Tensor along = matmul(adjoint(u_v), for_u_v);
  Tensor left = matmul(u_v, (along - adjoint(along)) / sums_of_pairs(pairs[0]));
  if (u.size(-2) > u.size(-1)) left = left + (for_u_v - matmul(u_v, along)) / unsqueeze(pairs[0], -2);
  gradients[0] = matmul(left, adjoint(v)) + matmul(u, for_h);
}

}  // namespace

void declare_matrix_functions(Table& ops) {
  ops.add(kLinalg | kFunction, "matrix_exp(A)", matrix_exponential)
      .doc("The exponential of a matrix, which is NaN if an element is not finite.",
           "in float64, [scaling and squaring](linalg.md#the-exponential)",
           "the upper right block of `matrix_exp([[A.mT, g], [0, A.mT]])`")
      .derivative({{{kFirst, matrix_exponential_gradient}}})
      .traced()
      .aten("linalg_matrix_exp", kPlain);
  ops.add(kLinalg | kFunction, "matrix_power(A, n)", matrix_power_of)
      .doc("An integer power of a matrix, or for a negative `n` of its `inv`.",
           "the product of `A`, `A^2`, `A^4`, ... for the bits of `n`, from the left; for 3, `(A @ A) @ A`");
  ops.add(kLinalg, "matrix_sqrth(A)", symmetric_square_root)
      .doc("The square root of a symmetric positive-definite matrix, from its lower triangle.",
           "in float64, the symmetric part of `(V * sqrt(max(w, 0))) @ V.mT`, from `eigh`")
      .derivative({{{kResult, square_root_gradient}}})
      .traced()
      .aten("linalg_matrix_sqrth", kPlain);
  ops.add(kLinalg, "linalg_polar(A) -> PolarFactors", polar_factors)
      .doc("The factors of `A = U @ H`, where `U` has orthonormal columns and `H` is positive-semidefinite.",
           "in float64, `U @ Vh` and the symmetric part of `(V * S) @ Vh`, from `svd`")
      .derivative(joint_rule(kAllInputs, polar_gradient))
      .traced()
      .aten("linalg_polar", kPlain);
}

}  // namespace samebits::table
