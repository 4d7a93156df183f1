// Elementary functions and activations.

#include <numbers>

#include "samebits/autograd/rule.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/creation.h"
#include "samebits/ops/functions.h"
#include "samebits/ops/logic.h"
#include "samebits/tensor/gate.h"

namespace samebits::autograd {
namespace {

using C = const Context&;
using T = const Tensor&;
using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::sqrt2;

// Rules from a function of the gradient and the input, or of the gradient and the result.
template <class Derivative>
Rule from_input(Derivative /*stateless*/) {
  return {{{kFirst, [](C c) { return Derivative{}(c.grad(), c.input(0)); }}}};
}
template <class Derivative>
Rule from_result(Derivative /*stateless*/) {
  return {{{kResult, [](C c) { return Derivative{}(c.grad(), c.result()); }}}};
}

// Marks a gradient as a step function of `x`, so that its derivative for x is zero, as in PyTorch, and not missing.
Tensor stepping_with(const Tensor& x, const Tensor& gradient) {
  return needs_gradient({&x, 1}) ? run_op("step", {gradient, x}, [&] { return gradient; }) : gradient;
}

Tensor leaky_relu_gradient(C c) {
  return stepping_with(c.input(0), where(gt(c.input(0), 0), c.grad(), c.grad() * c.attrs().real));
}

// Not from the result, in which a small exp(x) is lost beside 1. The branch not taken must not overflow.
Tensor elu_gradient(C c) {
  const Tensor positive = gt(c.input(0), 0);
  return where(positive, c.grad(), c.grad() * (exp(where(positive, 0, c.input(0))) * c.attrs().real));
}

Tensor over_radius_squared(C c, std::size_t numerator) {
  const DType dtype = c.grad().dtype();
  const Tensor radius_squared = square(to(c.input(0), dtype)) + square(to(c.input(1), dtype));
  return c.grad() * where(eq(radius_squared, 0), 0, c.input(numerator) / radius_squared);
}

}  // namespace

void add_function_rules(Rules& rules) {
  rules["exp"] = from_result([](T g, T y) { return g * y; });
  rules["exp2"] = from_result([](T g, T y) { return g * y * ln2; });
  rules["expm1"] = from_result([](T g, T y) { return g * (y + 1); });
  rules["log"] = from_input([](T g, T x) { return g / x; });
  rules["log2"] = from_input([](T g, T x) { return g / (x * ln2); });
  rules["log10"] = from_input([](T g, T x) { return g / (x * ln10); });
  rules["log1p"] = from_input([](T g, T x) { return g / (x + 1); });
  rules["sqrt"] = from_result([](T g, T y) { return g / (y * 2); });
  rules["rsqrt"] = from_result([](T g, T y) { return g * -0.5 * (y * y * y); });
  rules["sin"] = from_input([](T g, T x) { return g * cos(x); });
  rules["cos"] = from_input([](T g, T x) { return g * -sin(x); });
  rules["tan"] = from_result([](T g, T y) { return g * (1 + y * y); });
  rules["asin"] = from_input([](T g, T x) { return g / sqrt((1 - x) * (1 + x)); });
  rules["acos"] = from_input([](T g, T x) { return -g / sqrt((1 - x) * (1 + x)); });
  rules["atan"] = from_input([](T g, T x) { return g / (1 + x * x); });
  rules["sinh"] = from_input([](T g, T x) { return g * cosh(x); });
  rules["cosh"] = from_input([](T g, T x) { return g * sinh(x); });
  rules["tanh"] = from_result([](T g, T y) { return g * (1 - y * y); });
  rules["asinh"] = from_input([](T g, T x) { return g / sqrt(x * x + 1); });
  rules["acosh"] = from_input([](T g, T x) { return g / sqrt((x - 1) * (x + 1)); });
  rules["atanh"] = from_input([](T g, T x) { return g / ((1 - x) * (1 + x)); });
  rules["erf"] = from_input([](T g, T x) { return g * (exp(-(x * x)) * (2 * inv_sqrtpi)); });
  rules["erfc"] = from_input([](T g, T x) { return g * (exp(-(x * x)) * (-2 * inv_sqrtpi)); });
  rules["atan2"] = {{{kFirst | kSecond, [](C c) { return over_radius_squared(c, 1); }},
                     {kFirst | kSecond, [](C c) { return -over_radius_squared(c, 0); }}}};

  rules["sigmoid"] = from_result([](T g, T y) { return g * ((1 - y) * y); });
  rules["logsigmoid"] = from_input([](T g, T x) { return g / (1 + exp(x)); });
  rules["relu"] = from_result([](T g, T y) { return stepping_with(y, where(le(y, 0), 0, g)); });
  rules["leaky_relu"] = {{{kFirst, leaky_relu_gradient}}};
  rules["elu"] = {{{kFirst, elu_gradient}}};
  rules["step"] = {{{kNothing, [](C c) { return c.grad(); }}, {kNothing, [](C c) { return zeros_like(c.grad()); }}}};
  rules["gelu"] = from_input([](T g, T x) {
    const Tensor cdf = fma(erf(x * (sqrt2 / 2)), 0.5, 0.5);
    return g * fma(x * (inv_sqrtpi / sqrt2), exp(x * x * -0.5), cdf);
  });
  rules["silu"] = from_input([](T g, T x) {
    const Tensor s = sigmoid(x);
    return g * (s * fma(x, 1 - s, 1));
  });
}

}  // namespace samebits::autograd
