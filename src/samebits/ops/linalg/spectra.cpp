// Eigenvalues of symmetric and Hermitian matrices, and singular values. Both are computed in float64 and rounded once.

#include <algorithm>

#include "samebits/ops/linalg/decompositions.h"

namespace samebits::table {
namespace {

using host::Scratch;

Tensor skew_part(T a) { return (a - adjoint(a)) * 0.5; }

TensorList eigh_with_history(T a, T values, T vectors) {
  const std::array inputs{a, values, vectors};
  return with_history({"eigh", inputs}, {values, vectors});
}

void eigh_gradient(C c, std::span<Tensor> gradients) {
  const TensorList pairs = eigh_with_history(c.input(0), c.input(1), c.input(2));
  const Tensor& v = pairs[1];
  const Tensor for_values = or_zeros(c.grads()[0], pairs[0]);
  if (!c.grads()[1].defined()) {
    gradients[0] = matmul(v * unsqueeze(for_values, -2), adjoint(v));
    return;
  }
  const Tensor for_v = with_fixed_phase(v, c.grads()[1], turning_of(v, c.grads()[1]));
  const Tensor middle =
      with_diagonal_of(skew_part(matmul(adjoint(v), for_v)) / gaps_between(pairs[0]), unsqueeze(for_values, -2));
  gradients[0] = matmul(v, matmul(middle, adjoint(v)));
}

TensorList svd_with_history(T a, T u, T s, T vh) {
  const std::array inputs{a, u, s, vh};
  return with_history({"svd", inputs}, {u, s, vh});
}

// The vectors that only complete a square U or Vh are arbitrary, and pass on no gradient, as in PyTorch.
void svd_gradient(C c, std::span<Tensor> gradients) {
  const TensorList triples = svd_with_history(c.input(0), c.input(1), c.input(2), c.input(3));
  const Tensor& s = triples[1];
  const std::int64_t k = s.size(-1);
  const Tensor u = narrow(triples[0], -1, 0, k);
  const Tensor vh = narrow(triples[2], -2, 0, k);
  const Tensor for_s = or_zeros(c.grads()[1], s);
  if (!c.grads()[0].defined() && !c.grads()[2].defined()) {
    gradients[0] = matmul(u * unsqueeze(for_s, -2), vh);
    return;
  }
  Tensor for_u = narrow(or_zeros(c.grads()[0], triples[0]), -1, 0, k);
  Tensor for_vh = narrow(or_zeros(c.grads()[2], triples[2]), -2, 0, k);
  Tensor sums = unsqueeze(s, -2) + unsqueeze(s, -1);
  if (!u.is_complex()) {
    sums = with_diagonal_of(sums, 1);  // which divides zeros
  } else if (const Tensor turning = turning_of(u, for_u) + turning_of(adjoint(vh), adjoint(for_vh)); vh.size(-1) > k) {
    for_u = with_fixed_phase(u, for_u, turning);
  } else {
    for_vh = adjoint(with_fixed_phase(adjoint(vh), adjoint(for_vh), turning));
  }
  const Tensor along_u = matmul(adjoint(u), for_u);
  const Tensor along_v = matmul(vh, adjoint(for_vh));
  const Tensor middle = with_diagonal_of(skew_part(along_u + along_v) / gaps_between(s), unsqueeze(for_s, -2)) +
                        skew_part(along_u - along_v) / sums;
  Tensor left = matmul(u, middle);
  if (u.size(-2) > k && c.grads()[0].defined()) left = left + (for_u - matmul(u, along_u)) / unsqueeze(s, -2);
  gradients[0] = matmul(left, vh);
  if (vh.size(-1) > k && c.grads()[2].defined()) {
    gradients[0] = gradients[0] + matmul(u / unsqueeze(s, -2), for_vh - matmul(adjoint(along_v), vh));
  }
}

TensorList singular_triples_by(T a, bool full_matrices, bool vectors, std::optional<std::string_view> driver) {
  SAMEBITS_CHECK(!driver, "svd: expected no driver, since there is one algorithm, got '{}'", driver.value_or(""));
  return singular_triples(a, full_matrices, vectors);
}

}  // namespace

Tensor turning_of(T vectors, T gradient) {
  return internal::imaginary_part(sum(internal::conjugate(vectors) * gradient, {-2}, true));
}

Tensor with_fixed_phase(T vectors, T gradient, T turning) {
  if (!vectors.is_complex() || vectors.numel() == 0) return gradient;
  const Tensor real = internal::real_part(vectors);
  const Tensor rows = unsqueeze(arange(vectors.size(-2), DType::Int64, vectors.device()), 1);
  const Tensor is_largest = eq(rows, argmax(real, -2, true));
  const Tensor taken_back = where(is_largest, turning / sum(where(is_largest, real, 0), {-2}, true), 0);
  return gradient - internal::make_complex(zeros_like(taken_back), taken_back);
}

TensorList symmetric_eigenpairs(T input, std::string_view triangle, bool vectors) {
  check_square("eigh", input);
  const Tensor a = choose<int>("UPLO", triangle, {"L", "l", "U", "u"}) < 2 ? input : adjoint(input);
  tracing::arguments("vectors={}", Scalar(vectors));
  const TensorList pairs = run_without_history({"eigh", {&a, 1}}, [&] {
    const Shape batch = batch_of(a);
    const std::int64_t n = a.size(-1);
    const std::int64_t wanted = vectors ? n : 0;
    const auto matrices = HostMatrices::read(a, batch);
    const auto all_values = HostMatrices::allocate(real_type(a.dtype()), batch, {n});
    const auto all_vectors = HostMatrices::allocate(a.dtype(), batch, {wanted, wanted});
    const auto outcomes = HostMatrices::allocate(DType::Int32, batch, {});
    const auto decompose = [&]<class E>(E, std::int64_t i, host::Context& context) {
      const Scratch<E> matrix(context, n, n);
      const Scratch<double> values(context, n);
      const Scratch<E> basis(context, wanted, wanted);
      matrices.load(i, matrix);
      if (!note_outcome(host::symmetric_eigen(context, matrix, values, basis), outcomes, i)) return;
      all_values.store(values, i);
      all_vectors.store(basis, i);
    };
    const TensorList found = compute_each_widened(batch, a, {all_values, all_vectors, outcomes}, decompose);
    check_outcomes("eigh", found[2]);
    return TensorList{found[0], vectors ? found[1] : not_computed(a)};
  });
  return vectors ? eigh_with_history(a, pairs[0], pairs[1]) : pairs;
}

TensorList singular_triples(T a, bool full_matrices, bool vectors) {
  check_matrices("svd", a);
  tracing::arguments("full_matrices={}, vectors={}", Scalar(full_matrices), Scalar(vectors));
  const TensorList triples = run_without_history({"svd", {&a, 1}}, [&] {
    // A wide matrix is decomposed as its adjoint.
    const bool is_wide = a.size(-1) > a.size(-2);
    const Shape batch = batch_of(a);
    const std::int64_t m = std::max(a.size(-2), a.size(-1));
    const std::int64_t n = std::min(a.size(-2), a.size(-1));
    const Shape long_shape = vectors ? Shape{m, full_matrices ? m : n} : Shape{0, 0};
    const Shape short_shape = vectors ? Shape{n, n} : Shape{0, 0};
    const auto matrices = HostMatrices::read(is_wide ? adjoint(a) : a, batch);
    const auto all_u = HostMatrices::allocate(a.dtype(), batch, is_wide ? short_shape : long_shape);
    const auto all_s = HostMatrices::allocate(real_type(a.dtype()), batch, {n});
    const auto all_vh =
        HostMatrices::allocate(a.dtype(), batch, is_wide ? Shape{long_shape[1], long_shape[0]} : short_shape);
    const auto outcomes = HostMatrices::allocate(DType::Int32, batch, {});
    const auto decompose = [&]<class E>(E, std::int64_t i, host::Context& context) {
      const Scratch<E> matrix(context, m, n);
      const Scratch<double> values(context, n);
      const Scratch<E> long_side(context, long_shape[0], long_shape[1]);
      const Scratch<E> short_side(context, short_shape[0], short_shape[1]);
      matrices.load(i, matrix);
      if (!note_outcome(host::singular_values(context, matrix, values, long_side, short_side), outcomes, i)) return;
      const host::View<E>& v = is_wide ? long_side : short_side;
      host::conjugate_all(v);
      all_u.store(is_wide ? short_side : long_side, i);
      all_s.store(values, i);
      all_vh.store(v.transposed(), i);
    };
    const TensorList found = compute_each_widened(batch, a, {all_u, all_s, all_vh, outcomes}, decompose);
    check_outcomes("svd", found[3]);
    return vectors ? TensorList{found[0], found[1], found[2]} : TensorList{not_computed(a), found[1], not_computed(a)};
  });
  return vectors ? svd_with_history(a, triples[0], triples[1], triples[2]) : triples;
}

Tensor symmetric_eigenvalues(T a, std::string_view triangle) {
  return symmetric_eigenpairs(a, triangle, is_recorded({&a, 1}))[0];
}

Tensor singular_values_of(T a) { return singular_triples(a, false, is_recorded({&a, 1}))[1]; }

void declare_spectra(Table& ops) {
  ops.add(kLinalg, "eigh(A, UPLO='L') -> Eigenpairs",
          [](T a, std::string_view triangle) { return symmetric_eigenpairs(a, triangle, true); })
      .doc(
          "The rising eigenvalues and the eigenvectors of a Hermitian matrix, from one triangle. Each vector's largest "
          "element is positive.",
          "in float64, [tridiagonal QR sweeps](linalg.md#symmetric-eigenvalues)",
          "`V @ (diag(gw) + skew(V.mT @ gV) / (w[j] - w[i])) @ V.mT`")
      .derivative(joint_rule(kAllInputs, eigh_gradient))
      .aten("_linalg_eigh", kArranged, symmetric_eigenpairs);
  ops.add(kLinalg, "eigvalsh(A, UPLO='L')", symmetric_eigenvalues)
      .doc("The eigenvalues of `eigh`, with the same bits.");
  ops.add(kLinalg, "svd(A, full_matrices=True) -> SingularTriples",
          [](T a, bool full_matrices) { return singular_triples(a, full_matrices, true); })
      .doc(
          "The factors of `A = U @ diag(S) @ Vh`, with `S` falling. The largest element is positive in each row of "
          "`Vh`, "
          "or for a wide matrix in each column of `U`.",
          "in float64, [bidiagonal QR sweeps](linalg.md#singular-values)")
      .derivative(joint_rule(kAllInputs, svd_gradient))
      .aten("_linalg_svd", kArranged, singular_triples_by);
  ops.add(kLinalg, "svdvals(A)", singular_values_of).doc("The singular values of `svd`, with the same bits.");
}

}  // namespace samebits::table
