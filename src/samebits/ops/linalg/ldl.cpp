// Symmetric and Hermitian systems that need not be definite.

#include <atomic>

#include "samebits/ops/linalg/decompositions.h"

namespace samebits::table {
namespace {

TensorList ldl_factor_with_info(T a, bool hermitian, bool check_errors) {
  check_square("ldl_factor", a);
  const OpCall call{"ldl_factor", {&a, 1}};
  tracing::arguments("hermitian={}", Scalar(hermitian));
  const TensorList results = run_without_history(call, [&] {
    const Shape batch = batch_of(a);
    const auto matrices = HostMatrices::read(a, batch);
    const auto packed = HostMatrices::allocate(a.dtype(), batch, {a.size(-1), a.size(-1)});
    const auto pivots = HostMatrices::allocate(DType::Int32, batch, {a.size(-1)});
    const auto info = HostMatrices::allocate(DType::Int32, batch, {});
    return compute_each_typed(batch, a, {packed, pivots, info},
                              [&]<class E>(E, std::int64_t i, host::Context& context) {
                                host::copy(context, matrices.at<E>(i), packed.at<E>(i));
                                info.at<std::int32_t>(i)[0] =
                                    host::factor_ldl(context, packed.at<E>(i), pivots.at<std::int32_t>(i), hermitian);
                              });
  });
  if (const auto failure = check_errors ? first_failure(results[2]) : std::nullopt) {
    fail<LinAlgError>("linalg.ldl_factor: {0}D[{1},{1}] is zero or NaN, so the input matrix is singular or not finite.",
                      failure->place, failure->info);
  }
  return {with_history(call, {results[0]})[0], results[1], results[2]};
}

Tensor solve_with_ldl(T packed, T pivots, T b, bool hermitian) {
  const Shape batch = check_system("ldl_solve", packed, b);
  SAMEBITS_CHECK(
      (pivots.dtype() == DType::Int32 || pivots.dtype() == DType::Int64) && pivots.shape() == batch_of(packed, 1),
      "ldl_solve: expected integer pivots of shape {}, got {}{}", to_string(batch_of(packed, 1)),
      to_string(pivots.dtype()), to_string(pivots.shape()));
  tracing::arguments("hermitian={}", Scalar(hermitian));
  return run_op("ldl_solve", {packed, pivots, b}, [&] {
    const std::int64_t invalid = packed.size(-1) + 1;
    const auto rows = HostMatrices::read(to(clamp(pivots, -invalid, invalid), DType::Int32), batch, 1);
    const auto factors = HostMatrices::read(packed, batch);
    const auto sides = HostMatrices::read(b, batch);
    const auto x = HostMatrices::allocate(b.dtype(), batch, {b.size(-2), b.size(-1)});
    std::atomic<bool> are_valid = true;
    Tensor result = compute_each_typed(batch, packed, {x}, [&]<class E>(E, std::int64_t i, host::Context& context) {
      host::copy(context, sides.at<E>(i), x.at<E>(i));
      if (!host::solve_ldl(context, factors.at<E>(i), rows.at<std::int32_t>(i), hermitian, x.at<E>(i)))
        are_valid = false;
    })[0];
    SAMEBITS_CHECK(are_valid, "ldl_solve: expected pivots from 1 to {0}, or equal pairs from -{0} to -1",
                   packed.size(-1));
    return result;
  });
}

}  // namespace

void declare_ldl(Table& ops) {
  ops.add(kLinalg, "ldl_factor(A, *, hermitian=False) -> LdlFactors",
          [](T a, bool hermitian) {
            const TensorList results = ldl_factor_with_info(a, hermitian, true);
            return TensorList{results[0], results[1]};
          })
      .doc(
          "L and D of a symmetric matrix, from its lower triangle, as LAPACK's `sytrf` stores them. It has no "
          "gradient.",
          "[Bunch and Kaufman's](linalg.md#ldl)")
      .derivative(no_derivative());
  ops.add(kLinalg, "ldl_factor_ex(A, *, hermitian=False, check_errors=False) -> LdlFactorsWithInfo",
          ldl_factor_with_info)
      .doc("`ldl_factor`, and the position of D's first zero, counted from 1, or 0.")
      .aten("linalg_ldl_factor_ex", kArranged);
  ops.add(kLinalg, "ldl_solve(LD, pivots, B, *, hermitian=False)", solve_with_ldl)
      .doc("Solves a system from the results of `ldl_factor`. It has no gradient.")
      .derivative(no_derivative())
      .aten("linalg_ldl_solve", kArranged);
}

}  // namespace samebits::table
