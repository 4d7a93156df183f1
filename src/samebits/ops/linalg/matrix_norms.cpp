// Norms of matrices, and the condition number.

#include <algorithm>
#include <cmath>

#include "samebits/ops/internal/operands.h"
#include "samebits/ops/linalg/decompositions.h"

namespace samebits::table {
namespace {

struct MatrixNorm {
  enum class Kind : std::uint8_t { Frobenius, Nuclear, Spectral, ColumnSums, RowSums };
  Kind kind;
  bool takes_least = false;
};

MatrixNorm norm_named(std::string_view name) { return {choose<MatrixNorm::Kind>("ord", name, {"fro", "nuc"})}; }

MatrixNorm norm_named(double order) {
  using enum MatrixNorm::Kind;
  const double size = std::abs(order);
  SAMEBITS_CHECK(size == 1 || size == 2 || std::isinf(size),
                 "expected an ord of 'fro', 'nuc', or plus or minus 1, 2 or inf, got {}", order);
  return {size == 2 ? Spectral : (size == 1 ? ColumnSums : RowSums), order < 0};
}

// Over the last two dimensions.
Tensor norms_of_matrices(T a, MatrixNorm which) {
  using enum MatrixNorm::Kind;
  if (which.kind == Frobenius) return norm(a, 2, {-2, -1});
  if (which.kind == Nuclear) return sum(singular_values_of(a), {-1});
  const Tensor sizes =
      which.kind == Spectral ? singular_values_of(a) : norm(a, 1, {which.kind == ColumnSums ? -2 : -1});
  if (which.takes_least) return amin(sizes, {-1});
  return sizes.size(-1) == 0 ? sum(sizes, {-1}) : amax(sizes, {-1});
}

template <class Order>
Tensor matrix_norm_over(T input, Order order, const Dims& given, bool keepdim, OptionalDType dtype) {
  if (!input.is_complex()) internal::check_floating("matrix_norm", input);
  SAMEBITS_CHECK(input.dim() >= 2 && (given.empty() || given.size() == 2),
                 "matrix_norm: expected two of at least two dimensions, got {} of shape {}", to_string(given),
                 to_string(input.shape()));
  const Shape dims = internal::wrap_dims("matrix_norm", given.empty() ? Shape{-2, -1} : Shape(given), input.dim());
  const Tensor norms =
      norms_of_matrices(movedim(to(input, dtype.value_or(input.dtype())), dims, {-2, -1}), norm_named(order));
  return keepdim ? unsqueeze(unsqueeze(norms, std::min(dims[0], dims[1])), std::max(dims[0], dims[1])) : norms;
}

Tensor vector_or_matrix_norm(T input, std::optional<double> order, const Dims& dims, bool keepdim,
                             OptionalDType dtype) {
  const auto rank = dims.empty() ? input.dim() : std::ssize(dims);
  SAMEBITS_CHECK(rank == 1 || rank == 2 || (!order && dims.empty()), "norm: expected one or two dimensions, got {}",
                 rank);
  if (order && rank == 2) return matrix_norm_over(input, *order, dims, keepdim, dtype);
  return norm(to(input, dtype.value_or(input.dtype())), order.value_or(2), dims, keepdim);
}

Tensor named_matrix_norm(T input, std::string_view order, const Dims& dims, bool keepdim, OptionalDType dtype) {
  SAMEBITS_CHECK(!dims.empty() || input.dim() == 2, "norm: expected a matrix, or two dimensions, got shape {}",
                 to_string(input.shape()));
  return matrix_norm_over(input, order, dims, keepdim, dtype);
}

Tensor condition_number(T a, MatrixNorm which) {
  check_matrices("cond", a);
  if (a.size(-2) == 0 || a.size(-1) == 0) return internal::real_part(sum(a, {-2, -1}));
  if (which.kind == MatrixNorm::Kind::Spectral) {
    const Tensor values = singular_values_of(a);
    return select(values, -1, which.takes_least ? -1 : 0) / select(values, -1, which.takes_least ? 0 : -1);
  }
  check_square("cond", a);
  const TensorList inverse = inverse_with_info(a, false);
  const Tensor is_singular = inverse[1] > 0;
  const Tensor product =
      norms_of_matrices(a, which) * norms_of_matrices(where(per_matrix(is_singular), 0, inverse[0]), which);
  return where(is_singular | isnan(product), internal::kInfinity, product);
}

}  // namespace

void declare_matrix_norms(Table& ops) {
  ops.add(kLinalg, "matrix_norm(A, ord='fro', dim=None, keepdim=False, *, dtype=None)",
          matrix_norm_over<std::string_view>)
      .define(kLinalg, "matrix_norm(A, ord, dim=None, keepdim=False, *, dtype=None)", matrix_norm_over<double>)
      .doc(
          "A norm of each matrix, by default over the last two dimensions. `ord` is `'fro'`, `'nuc'`, or plus or minus "
          "1, 2 or `inf`.",
          "`norm`, the `sum` or an extreme of `svdvals`, or an extreme of the columns' or rows' 1-`norm`");
  ops.add(kLinalg, "linalg_norm(A, ord=None, dim=None, keepdim=False, *, dtype=None)", vector_or_matrix_norm)
      .define(kLinalg, "linalg_norm(A, ord, dim=None, keepdim=False, *, dtype=None)", named_matrix_norm)
      .doc(
          "`vector_norm` over one dimension, or `matrix_norm` over two. Without an `ord`, the 2-norm of all the "
          "elements.");
  ops.add(kLinalg, "cond(A, p=None)",
          [](T a, std::optional<double> p) { return condition_number(a, norm_named(p.value_or(2))); })
      .define(kLinalg, "cond(A, p)", [](T a, std::string_view p) { return condition_number(a, norm_named(p)); })
      .doc("The condition number, by default in the 2-norm.",
           "the quotient of the extremes of `svdvals`, or `matrix_norm(A, p) * matrix_norm(inv(A), p)`");
}

}  // namespace samebits::table
