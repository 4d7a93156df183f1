#include "samebits/ops/linalg/matmul.h"

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

Shape batch_of(const Tensor& matrices) { return Shape(matrices.shape().begin(), matrices.shape().end() - 2); }

graph::NodePtr with_batch(const Tensor& matrices, Shape batch) {
  batch.append(matrices.shape().end() - 2, matrices.shape().end());
  return node_of(matrices, matrices.impl().layout.broadcast_to(batch));
}

Tensor multiply(std::string_view op, const Tensor& a, const Tensor& b) {
  const Tensor left = a.dim() == 1 ? unsqueeze(a, 0) : a;
  const Tensor right = b.dim() == 1 ? unsqueeze(b, 1) : b;
  SAMEBITS_CHECK(left.size(-1) == right.size(-2),
                 "{}: shapes {} and {} cannot be multiplied: {} columns against {} rows", op, to_string(a.shape()),
                 to_string(b.shape()), left.size(-1), right.size(-2));
  const Shape batch = internal::broadcast_shape(op, batch_of(left), batch_of(right));
  Shape shape = batch;
  if (a.dim() > 1) shape.push_back(left.size(-2));
  if (b.dim() > 1) shape.push_back(right.size(-1));
  check_fits_memory(op, a.dtype(), shape);
  // Against one matrix, a batch is just more rows.
  std::vector<graph::NodePtr> operands = right.dim() == 2
                                             ? std::vector{node_of(flatten(left, 0, -2)), node_of(right)}
                                             : std::vector{with_batch(left, batch), with_batch(right, batch)};
  return wrap(graph::make(graph::Op::Matmul, std::move(operands)), Layout::contiguous(shape));
}

void check_operands(std::string_view op, const Tensor& a, const Tensor& b) {
  SAMEBITS_CHECK(a.dim() > 0 && b.dim() > 0, "{}: expected operands with at least one dimension, got {} and {}", op,
                 to_string(a.shape()), to_string(b.shape()));
  SAMEBITS_CHECK(a.dtype() == b.dtype() && can_record(graph::Op::Matmul, compute_type(a.dtype())),
                 "{}: expected one numeric dtype, got {} and {}", op, to_string(a.dtype()), to_string(b.dtype()));
}

Tensor product(std::string_view op, const Tensor& a, const Tensor& b) {
  check_operands(op, a, b);
  return run_op("matmul", {a, b}, [&] { return multiply(op, a, b); });
}

void check_ranks(std::string_view op, const Tensor& a, std::int64_t a_rank, const Tensor& b, std::int64_t b_rank) {
  SAMEBITS_CHECK(a.dim() == a_rank && b.dim() == b_rank, "{}: expected {} and {} dimensions, got shapes {} and {}", op,
                 a_rank, b_rank, to_string(a.shape()), to_string(b.shape()));
}

// `multiply(a, b) * alpha + input * beta`. As in BLAS, a term whose factor is 0 plays no part, even if it is NaN.
Tensor add_product(std::string_view op, const Tensor& input, const Tensor& a, const Tensor& b, Scalar beta,
                   Scalar alpha, Tensor (*multiply)(const Tensor&, const Tensor&)) {
  internal::check_same_dtype(op, "factors", a, input);
  tracing::arguments("beta={}, alpha={}", beta, alpha);
  return run_formula(op, {input, a, b}, [=](Inputs in) {
    const auto scaled = [&](const Tensor& x, Scalar factor) {
      return factor.equals(1) ? x : x * internal::as_fill_value(op, factor, x.dtype());
    };
    Tensor result = scaled(multiply(in[1], in[2]), alpha);
    internal::check_broadcasts_to(op, "an input", in[0].shape(), result.shape());
    if (alpha.equals(0)) result = where(full({}, false), result, 0);
    return beta.equals(0) ? result : result + scaled(in[0], beta);
  });
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) { return product("matmul", a, b); }

Tensor mm(const Tensor& a, const Tensor& b) {
  check_ranks("mm", a, 2, b, 2);
  return product("mm", a, b);
}

Tensor bmm(const Tensor& a, const Tensor& b) {
  check_ranks("bmm", a, 3, b, 3);
  SAMEBITS_CHECK(a.size(0) == b.size(0), "bmm: expected equal batch sizes, got shapes {} and {}", to_string(a.shape()),
                 to_string(b.shape()));
  return product("bmm", a, b);
}

Tensor mv(const Tensor& matrix, const Tensor& vector) {
  check_ranks("mv", matrix, 2, vector, 1);
  return product("mv", matrix, vector);
}

Tensor dot(const Tensor& a, const Tensor& b) {
  check_ranks("dot", a, 1, b, 1);
  return product("dot", a, b);
}

Tensor outer(const Tensor& a, const Tensor& b) {
  check_ranks("outer", a, 1, b, 1);
  return run_formula("outer", {a, b}, [](Inputs in) { return unsqueeze(in[0], 1) * in[1]; });
}

Tensor addmm(const Tensor& input, const Tensor& a, const Tensor& b, Scalar beta, Scalar alpha) {
  check_ranks("addmm", a, 2, b, 2);
  return add_product("addmm", input, a, b, beta, alpha,
                     [](const Tensor& x, const Tensor& y) { return product("addmm", x, y); });
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  check_operands("linear", input, weight);
  internal::check_same_dtype("linear", "a bias", bias, input);
  SAMEBITS_CHECK(weight.dim() <= 2 && weight.size(-1) == input.size(-1),
                 "linear: shapes {} and {} cannot be multiplied: expected a weight of [outputs, {}] for this input",
                 to_string(input.shape()), to_string(weight.shape()), input.size(-1));
  return run_op("linear", {input, weight, bias}, [&] {
    Tensor result = multiply("linear", input, t(weight));
    if (!bias.defined()) return result;
    internal::check_broadcasts_to("linear", "a bias", bias.shape(), result.shape());
    return result + bias;
  });
}

}  // namespace samebits

namespace samebits::table {
namespace {

Tensor swapped(T matrices) { return transpose(matrices, -2, -1); }

// The gradient of a @ b, with the dimensions that a vector operand drops.
Tensor as_matrices(Tensor grad, std::size_t a_rank, std::size_t b_rank) {
  if (b_rank == 1) grad = unsqueeze(grad, -1);
  return a_rank == 1 ? unsqueeze(grad, -2) : grad;
}

Tensor as_rows(const Tensor& x) { return x.dim() == 1 ? unsqueeze(x, 0) : flatten(x, 0, -2); }

Tensor left_gradient(const Tensor& grad, std::size_t a_rank, const Tensor& b) {
  return matmul(as_matrices(grad, a_rank, b.shape().size()), b.dim() == 1 ? unsqueeze(b, 0) : swapped(b));
}

// For a single matrix, one product whose k runs over all the rows of the batch.
Tensor right_gradient(C c) {
  const Tensor& a = c.input(0);
  const Tensor grad = as_matrices(c.grad(), a.shape().size(), c.shape(1).size());
  if (c.shape(1).size() <= 2) return reshape(matmul(t(as_rows(a)), as_rows(grad)), c.shape(1));
  return matmul(a.dim() == 1 ? unsqueeze(a, 1) : swapped(a), grad);
}

Tensor linear_weight_gradient(C c) {
  const Tensor grad = as_matrices(c.grad(), c.shape(0).size(), c.shape(1).size());
  return reshape(matmul(t(as_rows(grad)), as_rows(c.input(0))), c.shape(1));
}

// A vector's gradient comes out as a row. Dropping that dimension keeps the engine from summing over it.
Tensor like_left(C c, const Tensor& gradient) { return c.shape(0).size() == 1 ? squeeze(gradient, {-2}) : gradient; }

Tensor add_matrix_vector(T input, T matrix, T vector, Scalar beta, Scalar alpha) {
  return add_product("addmv", input, matrix, vector, beta, alpha, mv);
}

Tensor add_batch(T input, T a, T b, Scalar beta, Scalar alpha) {
  return add_product("baddbmm", input, a, b, beta, alpha, bmm);
}

Tensor add_summed_batch(T input, T a, T b, Scalar beta, Scalar alpha) {
  return add_product("addbmm", input, a, b, beta, alpha,
                     [](T x, T y) { return sum(bmm(x, y), {0}, false, x.dtype()); });
}

Tensor add_outer(T input, T a, T b, Scalar beta, Scalar alpha) {
  const DType dtype = promote_types(input.dtype(), promote_types(a.dtype(), b.dtype()));
  return add_product("addr", to(input, dtype), to(a, dtype), to(b, dtype), beta, alpha, outer);
}

Tensor cross_product(T a, T b, std::int64_t dim) {
  internal::check_same_dtype("cross", "a second tensor", b, a);
  const std::int64_t axis = wrap_dim("cross", dim, a.dim());
  SAMEBITS_CHECK(a.dim() > 0 && a.dim() == b.dim() && a.size(axis) == 3 && b.size(axis) == 3,
                 "cross: expected one rank, and size 3 in dimension {}, got {} and {}", dim, to_string(a.shape()),
                 to_string(b.shape()));
  tracing::arguments("dim={}", axis);
  return run_formula("cross", {a, b}, [axis](Inputs in) {
    const auto rolled = [&](std::size_t i, std::int64_t by) { return roll(in[i], {-by}, {axis}); };
    return rolled(0, 1) * rolled(1, 2) - rolled(0, 2) * rolled(1, 1);
  });
}

}  // namespace

void declare_products(Table& ops) {
  ops.add(kFunctionAndMethod, "matmul(input, other)", matmul)
      .doc(
          "The product of matrices or vectors, with broadcast batches, in [the contract's "
          "order](numerics.md#products).")
      .derivative({{{kSecond, [](C c) { return like_left(c, left_gradient(c.grad(), c.shape(0).size(), c.input(1))); }},
                    {kFirst, right_gradient}}})
      .traced();
  ops.add(kFunctionAndMethod, "mm(input, mat2)", mm).doc("`matmul` of two matrices.").aten("mm", kPlainForFloats);
  ops.add(kFunctionAndMethod, "bmm(input, mat2)", bmm).doc("`matmul` of two batches.").aten("bmm", kPlainForFloats);
  ops.add(kFunctionAndMethod, "mv(input, vec)", mv)
      .doc("`matmul` of a matrix and a vector.")
      .aten("mv", kPlainForFloats);
  ops.add(kFunctionAndMethod, "dot(input, tensor)", dot).doc("`matmul` of two vectors.").aten("dot", kPlainForFloats);
  ops.add(kFunctionAndMethod, "vdot(input, other)", [](T a, T b) { return dot(internal::conjugate(a), b); })
      .doc("`dot`, with the conjugate of `input`.")
      .aten("vdot", kPlainForFloats);
  ops.add(kFunctionAndMethod, "outer(input, vec2)", outer).doc("The outer product of two vectors.");
  ops.add(kFunctional, "linear(input, weight, bias=None)",
          [](T input, T weight, const OptionalTensor& bias) { return linear(input, weight, bias); })
      .doc("A linear layer.", "`x @ weight.T + bias`")
      .derivative(
          {{{kSecond, [](C c) { return like_left(c, left_gradient(c.grad(), c.shape(0).size(), t(c.input(1)))); }},
            {kFirst, linear_weight_gradient},
            kPassedOn}})
      .traced()
      .aten("linear.out", kPlain);
  ops.add(kEveryForm, "addmm(input, mat1, mat2, *, beta=1, alpha=1)", addmm)
      .doc("Adds a matrix product.", "`(a @ b) * alpha + x * beta`, without factors of 1, or a term whose factor is 0")
      .aten("addmm", kPlainForFloats);
  ops.add(kEveryForm, "addmv(input, mat, vec, *, beta=1, alpha=1)", add_matrix_vector)
      .doc("`addmm` with `mv`.")
      .aten("addmv", kPlainForFloats);
  ops.add(kEveryForm, "baddbmm(input, batch1, batch2, *, beta=1, alpha=1)", add_batch)
      .doc("`addmm` with `bmm`.")
      .aten("baddbmm", kPlainForFloats);
  ops.add(kEveryForm, "addbmm(input, batch1, batch2, *, beta=1, alpha=1)", add_summed_batch)
      .doc("`addmm` with the `sum` of `bmm` over the batch.")
      .aten("addbmm", kPlainForFloats);
  ops.add(kEveryForm, "addr(input, vec1, vec2, *, beta=1, alpha=1)", add_outer)
      .doc("`addmm` with `outer`.")
      .aten("addr", {.exact = Exact::OnIntegers, .sees_halves = true});
  ops.add(kLinalg, "cross(input, other, *, dim=-1)", cross_product)
      .doc("The cross product of vectors of three elements.", "`a1 * b2 - a2 * b1`, and so on")
      .aten("linalg_cross", kPlainForFloats);
  ops.add(kFunction, "einsum(equation, *operands: Tensor | collections.abc.Sequence[Tensor])", einsum)
      .doc("Einstein summation. Results do not depend on which letters name the dimensions.",
           "from the left: diagonals, sums over letters that nothing later needs, then one product whose `k` runs over "
           "the shared letters in the left operand's order");
}

}  // namespace samebits::table
