#include "samebits/ops/matmul.h"

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/views.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"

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
  SAMEBITS_CHECK(a.dtype() == b.dtype() && a.dtype() != DType::Bool, "{}: expected one numeric dtype, got {} and {}",
                 op, to_string(a.dtype()), to_string(b.dtype()));
}

Tensor product(std::string_view op, const Tensor& a, const Tensor& b) {
  check_operands(op, a, b);
  return run_op("matmul", {a, b}, [&] { return multiply(op, a, b); });
}

void check_ranks(std::string_view op, const Tensor& a, std::int64_t a_rank, const Tensor& b, std::int64_t b_rank) {
  SAMEBITS_CHECK(a.dim() == a_rank && b.dim() == b_rank, "{}: expected {} and {} dimensions, got shapes {} and {}", op,
                 a_rank, b_rank, to_string(a.shape()), to_string(b.shape()));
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
  internal::check_same_dtype("addmm", "matrices", a, input);
  internal::check_broadcasts_to("addmm", "an input", input.shape(), {a.size(0), b.size(1)});
  return run_formula("addmm", {input, a, b}, [=](Inputs in) {
    const auto scaled = [](const Tensor& x, Scalar factor) {
      return factor.to_double() == 1 ? x : x * internal::as_fill_value("addmm", factor, x.dtype());
    };
    const Tensor result = scaled(product("addmm", in[1], in[2]), alpha);
    return beta.to_double() == 0 ? result : result + scaled(in[0], beta);
  });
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
