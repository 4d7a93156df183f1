#include "samebits/ops/elementwise/activation.h"

#include <numbers>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/graph/build.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"

namespace samebits {

namespace {

using internal::check_floating;

Tensor times(const Tensor& x, double factor) { return factor == 1 ? x : x * factor; }

// elu, selu and celu.
Tensor scaled_elu(const Tensor& x, double alpha, double scale, double input_scale) {
  const double depth = in_default_float_environment([&] { return alpha * scale; });
  return where(x > 0, times(x, scale), expm1(times(x, input_scale)) * depth);
}

// An activation whose derivative is that of its formula.
template <class Function>
Tensor activate(std::string_view op, const Tensor& input, Function function) {
  check_floating(op, input);
  return run_formula(op, {input}, [function](Inputs in) { return function(in[0]); });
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
  return run_op("leaky_relu", {input}, internal::NamedNumber{"negative_slope", negative_slope},
                [&] { return where(gt(input, 0), input, input * negative_slope); });
}

Tensor elu(const Tensor& input, double alpha) {
  check_floating("elu", input);
  return run_op("elu", {input}, internal::NamedNumber{"alpha", alpha}, [&] { return scaled_elu(input, alpha, 1, 1); });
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

}  // namespace samebits

namespace samebits::table {
namespace {

// Marks a gradient as a step function of `x`, so that its derivative for x is zero, as in PyTorch, and not missing.
Tensor stepping_with(const Tensor& x, const Tensor& gradient) {
  return needs_gradient({&x, 1}) ? run_op("step", {gradient, x}, [&] { return gradient; }) : gradient;
}

double number_of(C c) { return c.attributes<internal::NamedNumber>().value; }

Tensor threshold_backward(T g, T x, Scalar threshold) { return where(x <= threshold, 0, g); }
Tensor logsigmoid_backward(T g, T x) { return g / (1 + exp(x)); }

// PyTorch's in-place forms of these two keep the result in place of the input.
Tensor leaky_relu_backward(T g, T x, double slope, bool is_result) {
  SAMEBITS_CHECK(!is_result || slope >= 0, "leaky_relu: an in-place call with a negative slope has no gradient");
  return where(x > 0, g, g * slope);
}

// From the input if there is one, since in the result a small exp(x) is lost beside 1. The branch not taken must not
// overflow.
Tensor elu_backward(T g, double alpha, double scale, double input_scale, bool is_result, T x) {
  SAMEBITS_CHECK(!is_result || alpha >= 0, "elu: an in-place call with a negative alpha has no gradient");
  const double depth = in_default_float_environment([&] { return alpha * scale; });
  const Tensor positive = x > 0;
  const Tensor slope = is_result ? x + depth : exp(times(where(positive, 0, x), input_scale)) * depth;
  return where(positive, times(g, scale), times(g, input_scale) * slope);
}

Tensor gelu_backward(T g, T x) {
  using std::numbers::sqrt2;
  const Tensor cdf = fma(erf(x * (sqrt2 / 2)), 0.5, 0.5);
  return g * fma(x * (std::numbers::inv_sqrtpi / sqrt2), exp(x * x * -0.5), cdf);
}

Tensor silu_backward(T g, T x) {
  const Tensor s = sigmoid(x);
  return g * (s * fma(x, 1 - s, 1));
}

Tensor gelu_by_name(T input, std::string_view approximate) {
  return gelu(input, choose<GeluApproximation>("approximate", approximate, {"none", "tanh"}));
}

Tensor zeroed_near_zero(T values, T x, double width) { return where((x >= -width) & (x <= width), 0, values); }

Tensor shrink_softly(T x, double width) {
  SAMEBITS_CHECK(width >= 0, "softshrink: expected a lambda of at least 0, got {}", width);
  return where(x > width, x - width, where(x < -width, x + width, x * 0));
}

Tensor prelu_input_backward(T g, T x, T weight) { return where(x > 0, g, g * weight); }
Tensor prelu_weight_backward(T g, T x) { return where(x > 0, 0, g * x); }

Tensor prelu_by_channel(T input, T weight) {
  internal::check_same_dtype("prelu", "a weight", weight, input);
  const std::int64_t channels = input.dim() > 1 ? input.size(1) : 1;
  SAMEBITS_CHECK(weight.dim() <= 1 && (weight.numel() == 1 || weight.numel() == channels),
                 "prelu: expected one weight, or one for each of the {} channels, got shape {}", channels,
                 to_string(weight.shape()));
  Shape shape(input.shape().size(), 1);
  if (input.dim() > 1) shape[1] = weight.numel();
  return std::get<Tensor>(function_of("broadcast_prelu", 0)(std::array<Value, 2>{input, reshape(weight, shape)}));
}

constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

void declare_rectifiers(Table& ops) {
  ops.add("step").derivative({{kPassedOn, kFlat}});
  ops.add(kEveryForm | kActivation, "relu(input)", relu)
      .doc("The rectifier.", "`maximum(x, 0)`", "0 where `y <= 0`, else `g`")
      .derivative(from_result([](T g, T y) { return stepping_with(y, threshold_backward(g, y, 0)); }))
      .traced()
      .aten("relu", kPointwiseForFloats);
  ops.elementwise(kActivation, "threshold(input, threshold, value)", Takes::Numbers,
                  [](T x, Scalar threshold, Scalar value) { return where(x <= threshold, value, x); })
      .doc("Replaces each element that is at most `threshold` with `value`.")
      .gradient(threshold_backward)
      .aten("threshold", kPointwiseForFloats)
      .aten("threshold_backward", {ResultLayout::PointwiseFromLast, Exact::OnIntegers}, threshold_backward);
  ops.add(kActivation, "hardtanh(input, min_val=-1.0, max_val=1.0)", hardtanh)
      .doc("Keeps each element between two numbers.", "the bound that `x` reaches, else `x`")
      .aten("hardtanh", {ResultLayout::Pointwise, Exact::OnIntegerInput})
      .aten_backward("hardtanh_backward", kPointwise);
  ops.add(kActivation, "relu6(input)", relu6).doc("`hardtanh` between 0 and 6.");
  ops.add(kActivation, "leaky_relu(input, negative_slope=0.01)", leaky_relu)
      .doc("A rectifier with a slope below 0.", "`x` if `x > 0`, else `x * slope`", "`g` if `x > 0`, else `g * slope`")
      .derivative({{{kFirst,
                     [](C c) {
                       return stepping_with(c.input(0), leaky_relu_backward(c.grad(), c.input(0), number_of(c), false));
                     }}}})
      .traced()
      .aten("leaky_relu", kPointwise)
      .aten("leaky_relu_backward", kPointwise, leaky_relu_backward);
  ops.elementwise(0, "broadcast_prelu(input, weight)", Takes::Floats,
                  [](T x, T weight) { return where(x > 0, x, x * weight); })
      .gradient(prelu_input_backward, prelu_weight_backward)
      .aten("_prelu_kernel", kPointwise)
      .aten("_prelu_kernel_backward", {ResultLayout::PointwiseFromLast}, [](T g, T x, T weight) {
        return broadcast_tensors({prelu_input_backward(g, x, weight), prelu_weight_backward(g, x)});
      });
  ops.add(kFunctional, "prelu(input, weight)", prelu_by_channel)
      .doc("`leaky_relu` with a learnt slope, which may be one for each channel.");
}

void declare_exponential_units(Table& ops) {
  ops.add(kActivation, "elu(input, alpha=1.0)", elu)
      .doc("The exponential linear unit.", "`x` if `x > 0`, else `expm1(x) * alpha`",
           "`g` if `x > 0`, else `g * (exp(x) * alpha)`")
      .derivative({{{kFirst, [](C c) { return elu_backward(c.grad(), number_of(c), 1, 1, false, c.input(0)); }}}})
      .traced()
      .aten("elu", kPointwise,
            [](T x, double alpha, double scale, double input_scale) {
              internal::check_floating("elu", x);
              return scaled_elu(x, alpha, scale, input_scale);
            })
      .aten("elu_backward", kPointwise, elu_backward);
  ops.elementwise(kActivation, "selu(input)", Takes::Floats,
                  [](T x) { return scaled_elu(x, kSeluAlpha, kSeluScale, 1); })
      .doc("The self-normalising `elu`.", "`x * scale` if `x > 0`, else `expm1(x) * {alpha * scale}`")
      .gradient([](T g, T x) { return elu_backward(g, kSeluAlpha, kSeluScale, 1, false, x); });
  ops.elementwise(kActivation, "celu(input, alpha=1.0)", Takes::Floats,
                  [](T x, double alpha) {
                    SAMEBITS_CHECK(alpha != 0, "celu: expected an alpha other than 0");
                    return scaled_elu(x, alpha, 1, 1 / alpha);
                  })
      .doc("`elu` with a continuous slope.", "`x` if `x > 0`, else `expm1(x * {1 / alpha}) * alpha`")
      .gradient([](T g, T x, double alpha) { return elu_backward(g, alpha, 1, 1 / alpha, false, x); });
}

void declare_smooth_activations(Table& ops) {
  ops.add(kFunctional, "gelu(input, approximate='none')", gelu_by_name)
      .doc("The Gaussian error linear unit, or with `'tanh'` its approximation.",
           "`fma(x * 0.5, e, x * 0.5)` with `e = erf(x * {sqrt(0.5)})`, or `e = tanh(x * fma(x * x, {0.044715 c}, c))` "
           "and `c = {sqrt(2 / pi)}`",
           "for the exact form, `g * fma(x * {1 / sqrt(2 pi)}, exp(x * x * -0.5), fma(e, 0.5, 0.5))`")
      .derivative(from_input([](T g, T x) { return gelu_backward(g, x); }))
      .traced()
      .aten("gelu", kPointwise)
      .aten_backward("gelu_backward", kPointwise);
  ops.add(kActivation, "silu(input)", silu)
      .doc("The sigmoid linear unit, or swish.", "`x / (1 + exp(-x))`",
           "`g * (s * fma(x, 1 - s, 1))` with `s = sigmoid(x)`")
      .derivative(from_input([](T g, T x) { return silu_backward(g, x); }))
      .traced()
      .aten("silu", kPointwise)
      .aten("silu_backward", kPointwise, silu_backward);
  ops.add(kFunctional, "softplus(input, beta=1.0, threshold=20.0)", softplus)
      .doc("A smooth rectifier.", "`x` if `x * beta > threshold`, else `log1p(exp(x * beta)) / beta`")
      .aten("softplus", kPointwise)
      .aten_backward("softplus_backward", kPointwise);
  ops.add(kActivation, "mish(input)", mish)
      .doc("The Mish activation.", "`x * tanh(softplus(x))`")
      .aten("mish", kPointwise)
      .aten_backward("mish_backward", kPointwise);
  ops.add(kFunctional, "logsigmoid(input)", logsigmoid)
      .doc("The logarithm of `sigmoid`.", "`minimum(x, 0) - log1p(exp(-abs(x)))`", "`g / (1 + exp(x))`")
      .derivative(from_input([](T g, T x) { return logsigmoid_backward(g, x); }))
      .traced()
      .aten("log_sigmoid_forward", kPlain,
            [](T x) {
              return std::vector{logsigmoid(x), exp(-abs(x))};
            })
      .aten("log_sigmoid_backward", kPointwise, logsigmoid_backward);
  ops.add(kFunctional, "glu(input, dim=-1)", glu)
      .doc("Gates the first half of a dimension with the second.", "`a * sigmoid(b)`")
      .aten("glu", like_images())
      .aten_backward("glu_backward", kPlain);
}

}  // namespace

void declare_activations(Table& ops) {
  declare_rectifiers(ops);
  declare_exponential_units(ops);
  declare_smooth_activations(ops);
  ops.elementwise(kActivation, "hardsigmoid(input)", Takes::Floats, [](T x) { return clamp(x + 3, 0, 6) / 6; })
      .doc("A piecewise linear `sigmoid`.", "`clamp(x + 3, 0, 6) / 6`", "`g / 6` between -3 and 3")
      .gradient([](T g, T x) { return where((x > -3) & (x < 3), g / 6, 0); })
      .aten("hardsigmoid", kPointwise)
      .aten_backward("hardsigmoid_backward", kPointwise);
  ops.elementwise(kActivation, "hardswish(input)", Takes::Floats, [](T x) { return x * clamp(x + 3, 0, 6) / 6; })
      .doc("`silu` with `hardsigmoid`.", "`x * clamp(x + 3, 0, 6) / 6`", "`g * (x / 3 + 0.5)` between -3 and 3")
      .gradient([](T g, T x) { return where(x <= -3, 0, where(x < 3, g * (x / 3 + 0.5), g)); })
      .aten("hardswish", kPointwise)
      .aten_backward("hardswish_backward", kPointwise);
  ops.elementwise(kFunctional, "hardshrink(input, lambd=0.5)", Takes::Floats,
                  [](T x, double width) { return zeroed_near_zero(x, x, width); })
      .doc("Zeroes the elements within `lambd` of 0.")
      .gradient(zeroed_near_zero)
      .aten("hardshrink", kPointwise)
      .aten_backward("hardshrink_backward", kPointwise);
  ops.elementwise(kFunctional, "softshrink(input, lambd=0.5)", Takes::Floats, shrink_softly)
      .doc("Moves each element towards 0 by `lambd`, and no further.")
      .gradient(zeroed_near_zero)
      .aten("softshrink", kPointwise)
      .aten_backward("softshrink_backward", kPointwise);
}

}  // namespace samebits::table
