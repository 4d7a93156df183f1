// The LU factorisation, and solving with its factors.

#include <algorithm>
#include <numeric>

#include "samebits/ops/internal/operands.h"
#include "samebits/ops/linalg/decompositions.h"

namespace samebits::table {
namespace {

struct Direction {
  bool backwards;

  std::string text(const Tensor& /*result*/) const {
    return tracing::format_arguments("backwards={}", Scalar(backwards));
  }
};

// P^T b, or `backwards` P b.
Tensor exchanged_rows(T b, T pivots, bool backwards) {
  return run_op("exchange_rows", {b, pivots}, Direction{backwards}, [&] {
    const Shape batch = internal::broadcast_shape("lu_solve", batch_of(b), batch_of(pivots, 1));
    const auto matrices = HostMatrices::read(b, batch);
    const auto rows = HostMatrices::read(pivots, batch, 1);
    const auto result = HostMatrices::allocate(b.dtype(), batch, {b.size(-2), b.size(-1)});
    return compute_each_typed(batch, b, {result}, [&]<class E>(E, std::int64_t i, host::Context& context) {
      host::copy(context, matrices.at<E>(i), result.at<E>(i));
      host::exchange_rows(result.at<E>(i), rows.at<std::int32_t>(i), backwards);
    })[0];
  });
}

void check_pivots(std::string_view op, T packed, T pivots) {
  Shape expected = batch_of(packed);
  expected.push_back(std::min(packed.size(-2), packed.size(-1)));
  SAMEBITS_CHECK(pivots.dtype() == DType::Int32 && pivots.shape() == expected,
                 "{}: expected pivots of int32{}, got {}{}", op, to_string(expected), to_string(pivots.dtype()),
                 to_string(pivots.shape()));
  const tracing::Pause pause;
  for (const std::int32_t pivot : pivots.to_vector<std::int32_t>()) {
    SAMEBITS_CHECK(pivot >= 1 && pivot <= packed.size(-2), "{}: expected pivots from 1 to {}, got {}", op,
                   packed.size(-2), pivot);
  }
}

Tensor unit_lower_part(T packed) {
  const std::int64_t steps = std::min(packed.size(-2), packed.size(-1));
  return tril(narrow(packed, -1, 0, steps), -1) + identity_like(packed, packed.size(-2), steps);
}

Tensor upper_part(T packed) { return triu(narrow(packed, -2, 0, std::min(packed.size(-2), packed.size(-1)))); }

// The rows of a tall matrix below the leading square are A U^-1, and the columns of a wide one beside it L^-1 A.
Tensor lu_gradient(C c) {
  const Tensor& packed = c.result();
  const std::int64_t k = std::min(packed.size(-2), packed.size(-1));
  const auto corner = [k](T x) { return narrow(narrow(x, -2, 0, k), -1, 0, k); };
  const Tensor square = flipped(corner(packed));
  const auto over_lower = [&](T x) { return triangular_left(square, x, Triangle::Upper, Diagonal::Unit); };
  const auto over_upper = [&](T x) { return triangular_right(square, x, Triangle::Lower); };

  Tensor g = corner(c.grad());
  Tensor rest;
  const std::int64_t dim = packed.size(-2) > k ? -2 : -1;
  if (packed.size(dim) > k) {
    const Tensor beyond = flipped(slice(packed, dim, k, {}));
    rest = slice(c.grad(), dim, k, {});
    rest = dim == -2 ? over_upper(rest) : over_lower(rest);
    g = g - (dim == -2 ? triu(matmul(beyond, rest)) : tril(matmul(rest, beyond), -1));
  }
  const Tensor middle =
      tril(matmul(flipped(unit_lower_part(corner(packed))), tril(g, -1)), -1) + triu(matmul(triu(g), tril(square)));
  const Tensor leading = over_upper(over_lower(middle));
  return exchanged_rows(rest.defined() ? cat({leading, rest}, dim) : leading, c.input(1), true);
}

TensorList lu_factor_with_info(T a, bool pivot, bool check_errors) {
  check_matrices("lu_factor", a);
  const LuFactors factors = lu_factors(a, pivot);
  if (const auto failure = check_errors ? first_failure(factors.info) : std::nullopt) {
    fail<LinAlgError>(
        "torch.linalg.lu_factor: {0}U[{1},{1}] is zero and using it on lu_solve would result in a division by zero. To "
        "factor the matrix all the same, call linalg.lu or linalg.lu_factor_ex.",
        failure->place, failure->info);
  }
  const std::array inputs{a, factors.pivots};
  return {with_history({"lu_factor", inputs}, {factors.packed})[0], factors.pivots, factors.info};
}

TensorList unpack_lu(T packed, T pivots, bool unpack_data, bool unpack_pivots) {
  check_matrices("lu_unpack", packed);
  TensorList parts{not_computed(packed), not_computed(packed), not_computed(packed)};
  if (unpack_pivots) {
    check_pivots("lu_unpack", packed, pivots);
    parts[0] = contiguous(exchanged_rows(identity_like(packed, packed.size(-2), packed.size(-2)), pivots, true));
  }
  if (unpack_data) {
    parts[1] = contiguous(unit_lower_part(packed));
    parts[2] = contiguous(upper_part(packed));
  }
  return parts;
}

Tensor substitute_lu(T packed, T pivots, T b, bool transposed) {
  if (transposed) {
    const Tensor half = triangular_left(flipped(packed), b, Triangle::Lower);
    return exchanged_rows(triangular_left(flipped(packed), half, Triangle::Upper, Diagonal::Unit), pivots, true);
  }
  const Tensor half = triangular_left(packed, exchanged_rows(b, pivots, false), Triangle::Lower, Diagonal::Unit);
  return triangular_left(packed, half, Triangle::Upper);
}

Tensor solve_with_lu(T packed, T pivots, T b, bool left, bool is_adjoint) {
  check_system("lu_solve", packed, b, left);
  check_pivots("lu_solve", packed, pivots);
  const auto conjugate = [is_adjoint](T x) { return is_adjoint ? internal::conjugate(x) : x; };
  if (left) return column_major(conjugate(substitute_lu(packed, pivots, conjugate(b), is_adjoint)));
  return flipped(column_major(conjugate(substitute_lu(packed, pivots, conjugate(flipped(b)), !is_adjoint))));
}

void factored_solve_gradients(C c, std::span<Tensor> gradients) {
  const bool transposed = c.attributes<Transposed>().is_set;
  gradients[1] = solve_factored(c.input(0), {c.input(2), c.input(3), {}}, c.grad(), !transposed);
  if (!c.needs(0)) return;
  gradients[0] = transposed ? -matmul(c.result(), flipped(gradients[1])) : -matmul(gradients[1], flipped(c.result()));
}

}  // namespace

LuFactors lu_factors(T a, bool pivot) {
  tracing::arguments("pivot={}", Scalar(pivot));
  const TensorList results = run_without_history({"lu_factor", {&a, 1}}, [&] {
    const Shape batch = batch_of(a);
    const auto matrices = HostMatrices::read(a, batch);
    const auto packed = HostMatrices::allocate(a.dtype(), batch, {a.size(-2), a.size(-1)});
    const auto pivots = HostMatrices::allocate(DType::Int32, batch, {std::min(a.size(-2), a.size(-1))});
    const auto info = HostMatrices::allocate(DType::Int32, batch, {});
    return compute_each_typed(
        batch, a, {packed, pivots, info}, [&]<class E>(E, std::int64_t i, host::Context& context) {
          const host::Pivots rows = pivots.at<std::int32_t>(i);
          if (!pivot) std::iota(rows.data, rows.data + rows.rows, 1);
          host::copy(context, matrices.at<E>(i), packed.at<E>(i));
          info.at<std::int32_t>(i)[0] = host::factor_lu(context, packed.at<E>(i), pivot ? rows : host::Pivots{});
        });
  });
  return {results[0], results[1], results[2]};
}

Tensor solve_factored(T a, const LuFactors& factors, T b, bool transposed) {
  return run_op("solve_factored", {a, b, factors.packed, factors.pivots}, Transposed{transposed},
                [&] { return substitute_lu(factors.packed, factors.pivots, b, transposed); });
}

void declare_lu(Table& ops) {
  ops.add("exchange_rows")
      .derivative(
          {{{kSecond, [](C c) { return exchanged_rows(c.grad(), c.input(1), !c.attributes<Direction>().backwards); }}}})
      .traced();
  ops.add(kLinalg, "lu_factor(A, *, pivot=True) -> LuFactors",
          [](T a, bool pivot) {
            const TensorList results = lu_factor_with_info(a, pivot, true);
            return TensorList{results[0], results[1]};
          })
      .doc("L and U in one matrix, and the pivots as LAPACK counts them. Raises `LinAlgError` if U is singular.",
           "[by halves, with partial pivoting](linalg.md#lu)")
      .derivative({{{kSecond | kResult, lu_gradient}}});
  ops.add(kLinalg, "lu_factor_ex(A, *, pivot=True, check_errors=False) -> LuFactorsWithInfo", lu_factor_with_info)
      .doc("`lu_factor`, and the position of U's first zero on the diagonal, counted from 1, or 0.")
      .aten("linalg_lu_factor_ex", kArranged);
  ops.add(kFunction, "lu_unpack(LU_data, LU_pivots, unpack_data=True, unpack_pivots=True) -> Plu", unpack_lu)
      .doc("P, L and U from the results of `linalg.lu_factor`.")
      .aten("lu_unpack", kPlain);
  ops.add(kLinalg, "lu(A, *, pivot=True) -> Plu",
          [](T a, bool pivot) {
            const TensorList results = lu_factor_with_info(a, pivot, false);
            return unpack_lu(results[0], results[1], true, pivot);
          })
      .doc("The factors of `A = P @ L @ U`.", "`lu_unpack` of `lu_factor_ex`")
      .aten("linalg_lu", kPlain);
  ops.add(kLinalg, "lu_solve(LU, pivots, B, *, left=True, adjoint=False)", solve_with_lu)
      .doc("Solves a system from the results of `lu_factor`.", "the exchanges of rows, and two `solve_triangular`")
      .aten("linalg_lu_solve", kArranged);
  ops.add("solve_factored").derivative(joint_rule(kAllInputs | kResult, factored_solve_gradients)).traced();
}

}  // namespace samebits::table
