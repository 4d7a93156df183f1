#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"

namespace samebits {

Tensor internal::along_axis(graph::Op op, std::initializer_list<Tensor> operands, std::int64_t axis) {
  return run_op(info(op).name, operands, Along{axis}, [&] {
    const Shape& shape = operands.begin()->shape();
    std::vector<graph::NodePtr> rows;
    for (const Tensor& operand : operands) {
      rows.push_back(node_of(shape.empty() ? unsqueeze(operand, 0) : movedim(operand, {axis}, {-1})));
    }
    const Tensor result = wrap(graph::make(op, std::move(rows)));
    return shape.empty() ? squeeze(result) : contiguous(movedim(result, {-1}, {axis}));
  });
}

namespace {

Tensor normalized_exponential(graph::Op op, const Tensor& input, std::int64_t dim) {
  internal::check_floating(info(op).name, input);
  return internal::along_axis(op, {input}, wrap_dim(info(op).name, dim, input.dim()));
}

}  // namespace

Tensor softmax(const Tensor& input, std::int64_t dim) { return normalized_exponential(graph::Op::Softmax, input, dim); }

Tensor log_softmax(const Tensor& input, std::int64_t dim) {
  return normalized_exponential(graph::Op::LogSoftmax, input, dim);
}

}  // namespace samebits

namespace samebits::table {
namespace {

std::int64_t softmax_dim(C c) { return c.attributes<internal::Along>().dim; }

template <graph::Op kGradient>
Tensor softmax_backward(T g, T y, std::int64_t dim) {
  constexpr std::string_view kName = "softmax_backward";
  internal::check_floating(kName, y);
  internal::check_same_dtype(kName, "a gradient", g, y);
  SAMEBITS_CHECK(g.shape() == y.shape(), "{}: expected a gradient of shape {}, got {}", kName, to_string(y.shape()),
                 to_string(g.shape()));
  return internal::along_axis(kGradient, {g, y}, wrap_dim(kName, dim, y.dim()));
}

template <graph::Op kGradient>
Tensor softmax_gradient(C c) {
  return internal::along_axis(kGradient, {c.grad(), c.result()}, softmax_dim(c));
}

// These two take the gradient and the result.
Tensor softmax_grad(Inputs in, C c) { return in[1] * (in[0] - sum(in[0] * in[1], {softmax_dim(c)}, true)); }
Tensor log_softmax_grad(Inputs in, C c) { return in[0] - exp(in[1]) * sum(in[0], {softmax_dim(c)}, true); }

template <Tensor (*kNormalize)(T, std::int64_t)>
Tensor normalize_as(T input, std::int64_t dim, OptionalDType dtype) {
  return kNormalize(dtype ? to(input, *dtype) : input, dim);
}

// A row that is masked throughout gives zeros.
Tensor safe_softmax(T x, std::int64_t dim, OptionalDType dtype) {
  return where(all(eq(x, -internal::kInfinity), {dim}, true), 0, normalize_as<softmax>(x, dim, dtype));
}

}  // namespace

void declare_softmax(Table& ops) {
  ops.add(kFunctionAndMethod | kFunctional, "softmax(input, dim, dtype=None)", normalize_as<softmax>)
      .doc("Turns each line along `dim` into probabilities.", "`e / sum(e)` with `e = exp(x - max(x))`",
           "`y * (g - sum(g * y))`")
      .derivative({{{kResult, softmax_gradient<graph::Op::SoftmaxGrad>}}})
      .traced()
      .aten("_softmax", kPlain, softmax)
      .aten("_safe_softmax", kPlain, safe_softmax);
  ops.add("softmax_grad")
      .derivative(by_decomposition<softmax_grad>())
      .traced()
      .aten("_softmax_backward_data", kPlain, softmax_backward<graph::Op::SoftmaxGrad>);
  ops.add(kFunctionAndMethod | kFunctional, "log_softmax(input, dim, dtype=None)", normalize_as<log_softmax>)
      .doc("The logarithm of `softmax`.", "`(x - max(x)) - log(sum(exp(x - max(x))))`", "`g - exp(y) * sum(g)`")
      .derivative({{{kResult, softmax_gradient<graph::Op::LogSoftmaxGrad>}}})
      .traced()
      .aten("_log_softmax", kPlain, log_softmax);
  ops.add("log_softmax_grad")
      .derivative(by_decomposition<log_softmax_grad>())
      .traced()
      .aten("_log_softmax_backward_data", kPlain, softmax_backward<graph::Op::LogSoftmaxGrad>);
}

}  // namespace samebits::table
