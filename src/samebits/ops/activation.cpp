#include "samebits/ops/activation.h"

#include <numbers>

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/functions.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/logic.h"
#include "samebits/ops/views.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"

namespace samebits {

Tensor internal::along_axis(graph::Op op, std::initializer_list<Tensor> operands, std::int64_t axis) {
  return run_op(info(op).name, operands, {{axis}}, [&] {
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

using internal::check_floating;

// An activation whose derivative is that of its formula.
template <class Function>
Tensor activate(std::string_view op, const Tensor& input, Function function) {
  check_floating(op, input);
  return run_formula(op, {input}, [function](Inputs in) { return function(in[0]); });
}

Tensor normalized_exponential(graph::Op op, const Tensor& input, std::int64_t dim) {
  check_floating(info(op).name, input);
  return internal::along_axis(op, {input}, wrap_dim(info(op).name, dim, input.dim()));
}

}  // namespace

Tensor relu(const Tensor& input) {
  SAMEBITS_CHECK(input.dtype() != DType::Bool, "relu: not defined for bool, expected a numeric dtype");
  return run_op("relu", {input}, [&] {
    if (!input.is_contiguous()) return maximum(input, 0);  // which keeps the order in memory
    return wrap(graph::make(graph::Op::Maximum, {node_of(input), graph::scalar(0, input.dtype())}));
  });
}

Tensor relu6(const Tensor& input) { return hardtanh(input, 0, 6); }

Tensor hardtanh(const Tensor& input, double min_val, double max_val) {
  SAMEBITS_CHECK_AS(ValueError, min_val <= max_val, "hardtanh: expected min_val at most max_val, got {} and {}",
                    min_val, max_val);
  return activate("hardtanh", input,
                  [=](const Tensor& x) { return where(le(x, min_val), min_val, where(ge(x, max_val), max_val, x)); });
}

Tensor leaky_relu(const Tensor& input, double negative_slope) {
  check_floating("leaky_relu", input);
  return run_op("leaky_relu", {input}, {{}, negative_slope},
                [&] { return where(gt(input, 0), input, input * negative_slope); });
}

Tensor elu(const Tensor& input, double alpha) {
  check_floating("elu", input);
  return run_op("elu", {input}, {{}, alpha}, [&] { return where(gt(input, 0), input, expm1(input) * alpha); });
}

// The branch not taken gets a harmless argument: its gradient of 0 must not meet an infinity.
Tensor softplus(const Tensor& input, double beta, double threshold) {
  return activate("softplus", input, [=](const Tensor& x) {
    const Tensor scaled = x * beta;
    const Tensor linear = gt(scaled, threshold);
    return where(linear, x, log1p(exp(where(linear, 0, scaled))) / beta);
  });
}

Tensor gelu(const Tensor& input, GeluApproximation approximate) {
  if (approximate == GeluApproximation::Tanh) {
    return activate("gelu_tanh", input, [](const Tensor& x) {
      constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      const Tensor half = x * 0.5;
      return fma(half, tanh(x * fma(square(x), kScale * 0.044715, kScale)), half);
    });
  }
  check_floating("gelu", input);
  return run_op("gelu", {input}, [&] {
    const Tensor half = input * 0.5;
    return fma(half, erf(input * (std::numbers::sqrt2 / 2)), half);
  });
}

Tensor silu(const Tensor& input) {
  check_floating("silu", input);
  return run_op("silu", {input}, [&] { return input / (1 + exp(-input)); });
}

Tensor mish(const Tensor& input) {
  return activate("mish", input, [](const Tensor& x) { return x * tanh(softplus(x)); });
}

Tensor logsigmoid(const Tensor& input) {
  check_floating("logsigmoid", input);
  return run_op("logsigmoid", {input}, [&] { return minimum(input, 0) - log1p(exp(-abs(input))); });
}

Tensor glu(const Tensor& input, std::int64_t dim) {
  SAMEBITS_CHECK(input.dim() > 0 && input.size(wrap_dim("glu", dim, input.dim())) % 2 == 0,
                 "glu: expected an even size in dimension {}, got shape {}", dim, to_string(input.shape()));
  return activate("glu", input, [=](const Tensor& x) {
    const std::vector<Tensor> halves = chunk(x, 2, dim);
    return halves[0] * sigmoid(halves[1]);
  });
}

Tensor softmax(const Tensor& input, std::int64_t dim) { return normalized_exponential(graph::Op::Softmax, input, dim); }

Tensor log_softmax(const Tensor& input, std::int64_t dim) {
  return normalized_exponential(graph::Op::LogSoftmax, input, dim);
}

}  // namespace samebits
