// QR, and products with its reflectors.

#include <algorithm>

#include "samebits/ops/internal/operands.h"
#include "samebits/ops/linalg/decompositions.h"

namespace samebits::table {
namespace {

enum class QrMode : std::uint8_t { Reduced, Complete, OnlyR };

TensorList reflectors_of(T a) {
  check_matrices("geqrf", a);
  const OpCall call{"geqrf", {&a, 1}};
  return with_history(call, run_without_history(call, [&] {
                        const Shape batch = batch_of(a);
                        const auto matrices = HostMatrices::read(a, batch);
                        const auto packed = HostMatrices::allocate(a.dtype(), batch, {a.size(-2), a.size(-1)});
                        const auto tau = HostMatrices::allocate(a.dtype(), batch, {std::min(a.size(-2), a.size(-1))});
                        return compute_each_typed(batch, a, {packed, tau},
                                                  [&]<class E>(E, std::int64_t i, host::Context& context) {
                                                    host::copy(context, matrices.at<E>(i), packed.at<E>(i));
                                                    host::factor_qr(context, packed.at<E>(i), tau.at<E>(i));
                                                  });
                      }));
}

void check_reflectors(std::string_view op, T reflectors, T tau) {
  check_matrices(op, reflectors);
  internal::check_same_dtype(op, "a tau", tau, reflectors);
  const std::int64_t most = std::min(reflectors.size(-2), reflectors.size(-1));
  SAMEBITS_CHECK(tau.dim() >= 1 && batch_of(tau, 1) == batch_of(reflectors) && tau.size(-1) <= most,
                 "{}: expected at most {} elements of tau for each matrix of shape {}, got shape {}", op, most,
                 to_string(reflectors.shape()), to_string(tau.shape()));
}

Tensor first_columns_of_q(T reflectors, T tau, std::int64_t count) {
  const Shape batch = batch_of(reflectors);
  const auto vectors = HostMatrices::read(reflectors, batch);
  const auto factors = HostMatrices::read(tau, batch, 1);
  const auto q = HostMatrices::allocate(tau.dtype(), batch, {reflectors.size(-2), count});
  return compute_each_typed(batch, reflectors, {q}, [&]<class E>(E, std::int64_t i, host::Context& context) {
    host::form_q(context, vectors.at<E>(i), factors.at<E>(i), q.at<E>(i));
  })[0];
}

Tensor product_of_reflectors(T reflectors, T tau) {
  check_reflectors("householder_product", reflectors, tau);
  SAMEBITS_CHECK(reflectors.size(-2) >= reflectors.size(-1),
                 "householder_product: expected at least as many rows as columns, got shape {}",
                 to_string(reflectors.shape()));
  return run_op("householder_product", {reflectors, tau},
                [&] { return first_columns_of_q(reflectors, tau, reflectors.size(-1)); });
}

Tensor multiplied_by_q(T reflectors, T tau, T other, bool left, bool transposed) {
  check_reflectors("ormqr", reflectors, tau);
  internal::check_same_dtype("ormqr", "another matrix", other, reflectors);
  SAMEBITS_CHECK(
      other.dim() >= 2 && batch_of(other) == batch_of(reflectors) && other.size(left ? -2 : -1) == reflectors.size(-2),
      "ormqr: cannot multiply shape {} from the {} by the Q of shape {}", to_string(other.shape()),
      left ? "left" : "right", to_string(reflectors.shape()));
  if (!left) return column_major(adjoint(multiplied_by_q(reflectors, tau, adjoint(other), true, !transposed)));
  return run_op("ormqr", {reflectors, tau, other}, Transposed{transposed}, [&] {
    const Shape batch = batch_of(other);
    const auto vectors = HostMatrices::read(reflectors, batch);
    const auto factors = HostMatrices::read(tau, batch, 1);
    const auto matrices = HostMatrices::read(other, batch);
    const auto result = HostMatrices::allocate(other.dtype(), batch, {other.size(-2), other.size(-1)});
    return compute_each_typed(batch, other, {result}, [&]<class E>(E, std::int64_t i, host::Context& context) {
      host::copy(context, matrices.at<E>(i), result.at<E>(i));
      host::apply_q(context, vectors.at<E>(i), factors.at<E>(i), transposed, result.at<E>(i));
    })[0];
  });
}

// For the derivatives: Q = I - V F V^H, where F = (I + diag(tau) triu(V^H V, 1))^-1 diag(tau).
Tensor q_times_by_formula(T reflectors, T tau, T other, bool transposed) {
  const std::int64_t count = tau.size(-1);
  const Tensor v = tril(narrow(reflectors, -1, 0, count), -1) + identity_like(tau, reflectors.size(-2), count);
  const Tensor factor = triangular_left(unsqueeze(tau, -1) * matmul(adjoint(v), v), diagonal_matrices(tau),
                                        Triangle::Upper, Diagonal::Unit);
  return other - matmul(v, matmul(transposed ? adjoint(factor) : factor, matmul(adjoint(v), other)));
}

Tensor householder_formula(Inputs in, C /*context*/) {
  return q_times_by_formula(in[0], in[1], identity_like(in[0], in[0].size(-2), in[0].size(-1)), false);
}

Tensor ormqr_formula(Inputs in, C c) {
  return q_times_by_formula(in[0], in[1], in[2], c.attributes<Transposed>().is_set);
}

TensorList qr_with_history(T a, T q, T r) {
  const std::array inputs{a, q, r};
  return with_history({"qr", inputs}, {q, r});
}

// The columns of a wide matrix beside the leading square only give R's, as Q^H A.
void qr_gradient(C c, std::span<Tensor> gradients) {
  const Tensor& a = c.input(0);
  const std::int64_t k = std::min(a.size(-2), a.size(-1));
  SAMEBITS_CHECK(c.input(1).dim() > 1 && c.input(1).size(-1) == k,
                 "qr: the derivative needs mode='reduced', or mode='complete' for a matrix that is not tall");
  const TensorList factors = qr_with_history(a, c.input(1), c.input(2));
  const Tensor& q = factors[0];
  const Tensor r = narrow(factors[1], -1, 0, k);
  const Tensor for_r = or_zeros(c.grads()[1], factors[1]);
  const Tensor for_beside = slice(for_r, -1, k, {});
  Tensor for_q = or_zeros(c.grads()[0], q);
  if (a.size(-1) > k) for_q = for_q + matmul(slice(a, -1, k, {}), adjoint(for_beside));
  const Tensor whole = matmul(r, adjoint(narrow(for_r, -1, 0, k))) - matmul(adjoint(for_q), q);
  const Tensor mirrored = with_diagonal_of(tril(whole) + adjoint(tril(whole)), internal::real_part(whole));
  const Tensor leading = triangular_right(adjoint(r), for_q + matmul(q, mirrored), Triangle::Lower);
  gradients[0] = a.size(-1) > k ? cat({leading, matmul(q, for_beside)}, -1) : leading;
}

std::int64_t columns_of_q(T a, QrMode mode) {
  return mode == QrMode::Complete ? a.size(-2) : std::min(a.size(-2), a.size(-1));
}

TensorList factors_in_blocks(T a, QrMode mode) {
  const TensorList packed = reflectors_of(a);
  const std::int64_t kept = columns_of_q(a, mode);
  const Tensor r = flipped(contiguous(tril(flipped(narrow(packed[0], -2, 0, kept)))));
  return {mode == QrMode::OnlyR ? not_computed(a) : first_columns_of_q(packed[0], packed[1], kept), r};
}

TensorList factors_of_real(T a, QrMode mode) {
  const Shape batch = batch_of(a);
  const std::int64_t kept = columns_of_q(a, mode);
  const auto matrices = HostMatrices::read(a, batch);
  const auto q = HostMatrices::allocate(a.dtype(), batch, {a.size(-2), mode == QrMode::OnlyR ? 0 : kept});
  const auto r = HostMatrices::allocate(a.dtype(), batch, {kept, a.size(-1)});
  const bool is_float = a.dtype() == DType::Float32;
  const TensorList factors = compute_each(batch, a, {q, r}, [&](std::int64_t i, host::Context& context) {
    if (is_float) return host::factor_real_qr(context, matrices.at<float>(i), q.at<float>(i), r.at<float>(i));
    host::factor_real_qr(context, matrices.at<double>(i), q.at<double>(i), r.at<double>(i));
  });
  return {mode == QrMode::OnlyR ? not_computed(a) : factors[0], factors[1]};
}

TensorList qr_by(TensorList (*factor)(T, QrMode), T a, std::string_view mode_name) {
  check_matrices("qr", a);
  const auto mode = choose<QrMode>("mode", mode_name, {"reduced", "complete", "r"});
  tracing::arguments("mode='{}'", mode_name);
  const TensorList factors = run_without_history({"qr", {&a, 1}}, [&] { return factor(a, mode); });
  return qr_with_history(a, factors[0], factors[1]);
}

TensorList qr_factors(T a, std::string_view mode) {
  return qr_by(a.is_complex() ? factors_in_blocks : factors_of_real, a, mode);
}

}  // namespace

TensorList qr_in_blocks(T a) { return qr_by(factors_in_blocks, a, "reduced"); }

void declare_qr(Table& ops) {
  ops.add(kLinalg, "qr(A, mode='reduced') -> QrFactors", qr_factors)
      .doc("The factors of `A = Q @ R`, with LAPACK's signs. `mode` may also be `'complete'` or `'r'`.",
           "[Householder's reflectors](linalg.md#qr), for a real matrix in float64",
           "`(gQ + Q @ M) @ R^-T`, where `M` is the lower triangle of `R @ gR.mT - gQ.mT @ Q`, mirrored")
      .derivative(joint_rule(kAllInputs, qr_gradient))
      .aten("linalg_qr", kArranged);
  ops.add(kFunction, "geqrf(input) -> Reflectors", reflectors_of)
      .doc("The R and the reflectors of a QR in one matrix, and their factors `tau`. It has no gradient.")
      .derivative(no_derivative())
      .traced()
      .aten("geqrf", kArranged);
  ops.add(kLinalg, "householder_product(A, tau)", product_of_reflectors)
      .doc("The first columns of Q, from the results of `geqrf`.")
      .derivative(by_decomposition<householder_formula>())
      .traced()
      .aten("linalg_householder_product", kArranged);
  ops.add(kFunction, "ormqr(input, tau, other, left=True, transpose=False)", multiplied_by_q)
      .doc("Multiplies `other` by the whole Q, from the results of `geqrf`.")
      .derivative(by_decomposition<ormqr_formula>())
      .traced()
      .aten("ormqr", kArranged);
}

}  // namespace samebits::table
