#include "samebits/ops/elementwise/functions.h"

#include <numbers>

#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"

namespace samebits {

using internal::float_type;

#define SAMEBITS_DEFINE(Enumerator, function)                                                      \
  Tensor function(const Tensor& input) {                                                           \
    return internal::unary_op(#function, graph::Op::Enumerator, float_type(input.dtype()), input); \
  }
SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_DEFINE)
#undef SAMEBITS_DEFINE

Tensor rsqrt(const Tensor& input) {
  return run_op("rsqrt", {input}, [&] { return 1 / sqrt(input); });
}

Tensor sigmoid(const Tensor& input) {
  return run_op("sigmoid", {input}, [&] { return 1 / (1 + exp(-to(input, float_type(input.dtype())))); });
}

Tensor atan2(const Tensor& y, const Tensor& x) {
  return internal::binary_op("atan2", graph::Op::Atan2, float_type(result_type(y, x)), y, x);
}

}  // namespace samebits

namespace samebits::table {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;

Tensor over_radius_squared(C c, std::size_t numerator) {
  const DType dtype = c.grad().dtype();
  const Tensor radius_squared = square(to(c.input(0), dtype)) + square(to(c.input(1), dtype));
  return c.grad() * where(eq(radius_squared, 0), 0, c.input(numerator) / radius_squared);
}

Tensor tanh_backward(T g, T y) { return g * (1 - y * y); }
Tensor sigmoid_backward(T g, T y) { return g * ((1 - y) * y); }

}  // namespace

void declare_functions(Table& ops) {
  const auto unary = [&](const std::string& name, Tensor (*function)(T), std::string_view summary,
                         std::string_view gradient, Rule rule) -> Op& {
    return ops.add(kEveryForm, name + "(input)", function)
        .doc(summary, "", gradient)
        .derivative(std::move(rule))
        .aten(name, kPointwise);
  };
  unary("exp", exp, "e to the power of each element.", "`g * y`", from_result([](T g, T y) { return g * y; }));
  unary("exp2", exp2, "2 to the power of each element.", "`g * y * {ln 2}`",
        from_result([](T g, T y) { return g * y * ln2; }));
  unary("expm1", expm1, "`exp(x) - 1`, accurate near 0.", "`g * (y + 1)`",
        from_result([](T g, T y) { return g * (y + 1); }));
  unary("log", log, "The natural logarithm.", "`g / x`", from_input([](T g, T x) { return g / x; }));
  unary("log2", log2, "The logarithm to base 2.", "`g / (x * {ln 2})`",
        from_input([](T g, T x) { return g / (x * ln2); }));
  unary("log10", log10, "The logarithm to base 10.", "`g / (x * {ln 10})`",
        from_input([](T g, T x) { return g / (x * ln10); }));
  unary("log1p", log1p, "`log(1 + x)`, accurate near 0.", "`g / (x + 1)`",
        from_input([](T g, T x) { return g / (x + 1); }));
  unary("sqrt", sqrt, "The square root.", "`g / (y * 2)`", from_result([](T g, T y) { return g / (y * 2); }));
  unary("rsqrt", rsqrt, "`1 / sqrt(x)`, in two roundings.", "`g * -0.5 * (y * y * y)`",
        from_result([](T g, T y) { return g * -0.5 * (y * y * y); }))
      .traced();
  unary("sin", sin, "The sine.", "`g * cos(x)`", from_input([](T g, T x) { return g * cos(x); }));
  unary("cos", cos, "The cosine.", "`g * -sin(x)`", from_input([](T g, T x) { return g * -sin(x); }));
  unary("tan", tan, "The tangent.", "`g * (1 + y * y)`", from_result([](T g, T y) { return g * (1 + y * y); }));
  unary("asin", asin, "The inverse sine.", "`g / sqrt((1 - x) * (1 + x))`",
        from_input([](T g, T x) { return g / sqrt((1 - x) * (1 + x)); }));
  unary("acos", acos, "The inverse cosine.", "`-g / sqrt((1 - x) * (1 + x))`",
        from_input([](T g, T x) { return -g / sqrt((1 - x) * (1 + x)); }));
  unary("atan", atan, "The inverse tangent.", "`g / (1 + x * x)`",
        from_input([](T g, T x) { return g / (1 + x * x); }));
  unary("sinh", sinh, "The hyperbolic sine.", "`g * cosh(x)`", from_input([](T g, T x) { return g * cosh(x); }));
  unary("cosh", cosh, "The hyperbolic cosine.", "`g * sinh(x)`", from_input([](T g, T x) { return g * sinh(x); }));
  unary("tanh", tanh, "The hyperbolic tangent.", "`g * (1 - y * y)`",
        from_result([](T g, T y) { return tanh_backward(g, y); }))
      .aten("tanh_backward", kPointwise, [](T g, T y) { return tanh_backward(g, internal::conjugate(y)); })
      .also(kFunctional);
  unary("asinh", asinh, "The inverse hyperbolic sine.", "`g / sqrt(x * x + 1)`",
        from_input([](T g, T x) { return g / sqrt(x * x + 1); }));
  unary("acosh", acosh, "The inverse hyperbolic cosine.", "`g / sqrt((x - 1) * (x + 1))`", from_input([](T g, T x) {
          return g / (x.is_complex() ? sqrt(x - 1) * sqrt(x + 1) : sqrt((x - 1) * (x + 1)));
        }));
  unary("atanh", atanh, "The inverse hyperbolic tangent.", "`g / ((1 - x) * (1 + x))`",
        from_input([](T g, T x) { return g / ((1 - x) * (1 + x)); }));
  unary("erf", erf, "The error function.", "`g * (exp(-(x * x)) * {2 / sqrt(pi)})`",
        from_input([](T g, T x) { return g * (exp(-(x * x)) * (2 * inv_sqrtpi)); }))
      .also(kSpecial);
  unary("erfc", erfc, "`1 - erf(x)`, accurate in the tail.", "`g * (exp(-(x * x)) * {-2 / sqrt(pi)})`",
        from_input([](T g, T x) { return g * (exp(-(x * x)) * (-2 * inv_sqrtpi)); }))
      .also(kSpecial);
  unary("sigmoid", sigmoid, "The logistic function, as `1 / (1 + exp(-x))`.", "`g * ((1 - y) * y)`",
        from_result([](T g, T y) { return sigmoid_backward(g, y); }))
      .traced()
      .aten("sigmoid_backward", kPointwise, [](T g, T y) { return sigmoid_backward(g, internal::conjugate(y)); })
      .also(kFunctional);
  ops.add(kEveryForm, "atan2(input, other)", atan2)
      .doc("The angle of the point (`other`, `input`).", "",
           "`g * (b / r)` and `-(g * (a / r))` with `r = a * a + b * b`")
      .derivative({{{kFirst | kSecond, [](C c) { return over_radius_squared(c, 1); }},
                    {kFirst | kSecond, [](C c) { return -over_radius_squared(c, 0); }}}})
      .aten("atan2", kPointwise);
}

}  // namespace samebits::table
