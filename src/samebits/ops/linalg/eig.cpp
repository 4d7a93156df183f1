// Eigenvalues of any square matrix, which are complex.

#include "samebits/ops/linalg/decompositions.h"

namespace samebits::table {
namespace {

TensorList eig_with_history(T a, T values, T vectors) {
  const std::array inputs{a, values, vectors};
  return with_history({"eig", inputs}, {values, vectors});
}

TensorList general_eigenpairs(T a, bool vectors) {
  check_square("eig", a);
  tracing::arguments("vectors={}", Scalar(vectors));
  const TensorList pairs = run_without_history({"eig", {&a, 1}}, [&] {
    const Shape batch = batch_of(a);
    const std::int64_t n = a.size(-1);
    const std::int64_t wanted = vectors ? n : 0;
    const auto matrices = HostMatrices::read(a, batch);
    const auto all_values = HostMatrices::allocate(complex_type(a.dtype()), batch, {n});
    const auto all_vectors = HostMatrices::allocate(complex_type(a.dtype()), batch, {wanted, wanted});
    const auto outcomes = HostMatrices::allocate(DType::Int32, batch, {});
    const auto decompose = [&]<class E>(E, std::int64_t i, host::Context& context) {
      const host::Scratch<E> matrix(context, n, n);
      const host::Scratch<host::Complex<double>> values(context, n);
      const host::Scratch<host::Complex<double>> basis(context, wanted, wanted);
      matrices.load(i, matrix);
      if (!note_outcome(host::general_eigen(context, matrix, values, basis), outcomes, i)) return;
      all_values.store(values, i);
      all_vectors.store(basis, i);
    };
    const TensorList found = compute_each_widened(batch, a, {all_values, all_vectors, outcomes}, decompose);
    check_outcomes("eig", found[2]);
    return TensorList{found[0], vectors ? found[1] : not_computed(found[0])};
  });
  return vectors ? eig_with_history(a, pairs[0], pairs[1]) : pairs;
}

Tensor general_eigenvalues(T a) { return general_eigenpairs(a, is_recorded({&a, 1}))[0]; }

void eig_gradient(C c, std::span<Tensor> gradients) {
  const TensorList pairs = eig_with_history(c.input(0), c.input(1), c.input(2));
  const Tensor& v = pairs[1];
  const Tensor vh = adjoint(v);
  Tensor middle = diagonal_matrices(or_zeros(c.grads()[0], pairs[0]));
  if (c.grads()[1].defined()) {
    const Tensor along = matmul(vh, with_fixed_phase(v, c.grads()[1], turning_of(v, c.grads()[1])));
    const Tensor lengthening = matmul(vh, v) * unsqueeze(internal::real_part(diagonal_of(along)), -2);
    middle = with_diagonal_of((along - lengthening) / internal::conjugate(gaps_between(pairs[0])), middle);
  }
  gradients[0] = solve_factored(vh, lu_factors(vh), matmul(middle, vh), false);
}

}  // namespace

void declare_eig(Table& ops) {
  ops.add(kLinalg, "eig(A) -> Eigenpairs", [](T a) { return general_eigenpairs(a, true); })
      .doc(
          "The complex eigenvalues and eigenvectors. Each vector has length 1, and a largest element that is real and "
          "positive.",
          "in float64, [balancing and the Schur form](linalg.md#general-eigenvalues)")
      .derivative(joint_rule(kAllInputs, eig_gradient))
      .aten("linalg_eig", kArranged);
  ops.add(kLinalg, "eigvals(A)", general_eigenvalues)
      .doc("The eigenvalues of `eig`, with the same bits.")
      .aten("_linalg_eigvals linalg_eigvals.out", kPlain);
}

}  // namespace samebits::table
