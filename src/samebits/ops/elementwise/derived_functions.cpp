// Functions that are short formulas over the elementary ones.

#include <numbers>

#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"

namespace samebits {

Tensor internal::logaddexp(const Tensor& a, const Tensor& b) {
  return where(isinf(a) & eq(a, b), a, maximum(a, b) + log1p(exp(-abs(a - b))));
}

}  // namespace samebits

namespace samebits::table {
namespace {

using internal::kInfinity;
using internal::kNan;
using std::numbers::pi;
using X = const Operand&;  // a tensor by the time that a formula sees it

Tensor hypotenuse(T a, T b) {
  const Tensor larger = to(maximum(abs(a), abs(b)), DType::Float64);
  const Tensor ratio = where(eq(larger, 0), 0, to(minimum(abs(a), abs(b)), DType::Float64) / larger);
  return to(where(isinf(a) | isinf(b), kInfinity, larger * sqrt(fma(ratio, ratio, 1))), a.dtype());
}

Tensor logaddexp_base2(T a, T b) {
  return where(isinf(a) & eq(a, b), a, maximum(a, b) + log1p(exp2(-abs(a - b))) / std::numbers::ln2);
}

// `x * logarithm`, in which 0 wins over an infinity.
Tensor times_logarithm(X x, X y, T logarithm) { return where(eq(x, 0) & ~isnan(y.tensor()), 0, x * logarithm); }

// The same for a gradient, which must stay linear in `g` wherever the logarithm is finite.
Tensor gradient_times(T g, T logarithm) { return g * where(eq(g, 0) & isinf(logarithm), 0, logarithm); }

// An operand's gradient in fmax or fmin.
Tensor chosen_share(T g, T a, T b, T is_chosen) { return where(eq(a, b), g * 0.5, where(is_chosen, g, 0)); }

Tensor log_odds(T x, std::optional<double> eps) {
  const Tensor p = eps >= 0 ? where(x < *eps, *eps, minimum(x, 1 - full({}, *eps, x.dtype()))) : x;
  return log(p / (1 - p));
}

Tensor log_odds_backward(T g, T x, std::optional<double> eps) {
  const double low = eps >= 0 ? *eps : 0;
  return where((x < low) | (x > 1 - full({}, low, x.dtype())), eps >= 0 ? 0 : kNan, g / (x * (1 - x)));
}

Tensor normalized_sine(T x) {
  const Tensor angle = x * pi;
  return where(eq(x, 0), 1, sin(angle) / angle);
}

Tensor normalized_sine_backward(T g, T x) {
  const Tensor nonzero = to(where(eq(x, 0), 1, x), internal::widest_type(x.dtype()));  // the two terms cancel near 0
  return where(eq(x, 0), 0, g * to((cos(nonzero * pi) - normalized_sine(nonzero)) / nonzero, x.dtype()));
}

Tensor angle_of(T input) {
  const DType dtype = internal::float_type(input.dtype());
  return run_op({.name = "angle", .inputs = {&input, 1}, .dtype = real_type(dtype)}, [&] {
    if (input.is_complex()) return internal::complex_angle(input);
    const Tensor x = to(input, compute_type(dtype));
    return where(isnan(x), x, to((x < 0) | (1 / x < 0), x.dtype()) * pi);
  });
}

Tensor angle_gradient(C c) {
  if (!c.input(0).is_complex()) return zero_gradient(c);
  const Tensor is_zero = eq(c.input(0), 0);
  return where(is_zero, 0, c.grad() * Scalar::complex(0, 1) / internal::conjugate(where(is_zero, 1, c.input(0))));
}

}  // namespace

void declare_derived_functions(Table& ops) {
  ops.elementwise(kFunctionAndMethod, "fmax(input, other)", Takes::Numbers,
                  [](T a, T b) { return where(isnan(a), b, where(isnan(b), a, maximum(a, b))); })
      .doc("The larger of two elements, leaving out a NaN.", "", "`g` to the larger, and half to each on a tie")
      .gradient([](T g, T a, T b) { return chosen_share(g, a, b, (a > b) | isnan(b)); },
                [](T g, T a, T b) { return chosen_share(g, a, b, ~((a > b) | isnan(b))); })
      .aten("fmax", kPointwiseForFloats);
  ops.elementwise(kFunctionAndMethod, "fmin(input, other)", Takes::Numbers,
                  [](T a, T b) { return where(isnan(a), b, where(isnan(b), a, minimum(a, b))); })
      .doc("The smaller of two elements, leaving out a NaN.", "", "`g` to the smaller, and half to each on a tie")
      .gradient([](T g, T a, T b) { return chosen_share(g, a, b, (a < b) | isnan(b)); },
                [](T g, T a, T b) { return chosen_share(g, a, b, ~((a < b) | isnan(b))); })
      .aten("fmin", kPointwiseForFloats);
  ops.elementwise(kEveryForm, "hypot(input, other)", Takes::AsFloats, hypotenuse)
      .doc("`sqrt(a * a + b * b)`, without overflow.",
           "in float64, `m * sqrt(fma(r, r, 1))`, where `m` is the larger magnitude and `r` the smaller over it",
           "`g * (a / y)`, and `g * (b / y)`")
      .gradient([](T g, T a, T b) { return g * (a / hypotenuse(a, b)); },
                [](T g, T a, T b) { return g * (b / hypotenuse(a, b)); })
      .aten("hypot", kPointwise);
  ops.elementwise(kFunctionAndMethod, "logaddexp(input, other)", Takes::AsFloats, internal::logaddexp)
      .doc("`log(exp(a) + exp(b))`, without overflow.", "`maximum(a, b) + log1p(exp(-abs(a - b)))`",
           "`g / (1 + exp(b - a))`, and likewise")
      .gradient([](T g, T a, T b) { return g / (1 + exp(b - a)); }, [](T g, T a, T b) { return g / (1 + exp(a - b)); })
      .aten("logaddexp", kPointwise);
  ops.elementwise(kFunctionAndMethod, "logaddexp2(input, other)", Takes::AsFloats, logaddexp_base2)
      .doc("`logaddexp` in base 2.", "`maximum(a, b) + log1p(exp2(-abs(a - b))) / {ln 2}`",
           "`g / (1 + exp2(b - a))`, and likewise")
      .gradient([](T g, T a, T b) { return g / (1 + exp2(b - a)); },
                [](T g, T a, T b) { return g / (1 + exp2(a - b)); })
      .aten("logaddexp2", kPointwise);
  ops.elementwise(kEveryForm | kSpecial, "xlogy(input, other)", Takes::AsFloats,
                  [](X x, X y) { return times_logarithm(x, y, log(y.tensor())); })
      .doc("`a * log(b)`, or 0 where `a` is 0.", "", "`g * log(b)`, or 0 where `a` is 0 and `b <= 0`; and `g * a / b`")
      .gradient([](T g, T x, T y) { return where(eq(x, 0) & (y <= 0), 0, gradient_times(g, log(y))); },
                [](T g, T x, T y) { return g * x / y; })
      .aten("xlogy.Tensor", kPointwise);
  ops.elementwise(kSpecial, "xlog1py(input, other)", Takes::AsFloats,
                  [](X x, X y) { return times_logarithm(x, y, log1p(y.tensor())); })
      .doc("`a * log1p(b)`, or 0 where `a` is 0.", "",
           "`g * log1p(b)`, or 0 where `a` is 0 and `b <= -1`; and `g * a / (b + 1)`")
      .gradient([](T g, T x, T y) { return where(eq(x, 0) & (y <= -1), 0, gradient_times(g, log1p(y))); },
                [](T g, T x, T y) { return g * x / (y + 1); })
      .aten("special_xlog1py", kPointwise);
  ops.elementwise(kEveryForm, "deg2rad(input)", Takes::AsFloats, [](T x) { return x * (pi / 180); })
      .doc("Converts degrees to radians.", "`x * {pi / 180}`", "`g * {pi / 180}`")
      .gradient([](T g, T /*x*/) { return g * (pi / 180); })
      .aten("deg2rad", kPointwise);
  ops.elementwise(kEveryForm, "rad2deg(input)", Takes::AsFloats, [](T x) { return x * (180 / pi); })
      .doc("Converts radians to degrees.", "`x * {180 / pi}`", "`g * {180 / pi}`")
      .gradient([](T g, T /*x*/) { return g * (180 / pi); })
      .aten("rad2deg", kPointwise);
  ops.elementwise(kSpecial, "entr(input)", Takes::AsFloats,
                  [](T x) { return where(eq(x, 0), 0, where(x < 0, -kInfinity, -x * log(x))); })
      .doc("The entropy term `-x * log(x)`, which is 0 at 0 and minus infinity below.", "", "`g * -(1 + log(x))`")
      .gradient([](T g, T x) { return g * -(1 + log(x)); })
      .aten("special_entr", kPointwise);
  ops.add(kFunctionAndMethod, "angle(input)", angle_of)
      .doc("Each element's angle in the complex plane: for a real one, pi if it is negative or -0, and otherwise 0.",
           "`atan2(imag(x), real(x))`", "`g * 1j / conj(x)`, or 0 for 0 and for real numbers")
      .derivative({{{kFirst, angle_gradient}}})
      .traced()
      .aten("angle", kPointwise);
  ops.elementwise(kEveryForm | kSpecial, "sinc(input)", Takes::AsFloats, normalized_sine)
      .doc("The normalised sinc function.", "`sin(x * pi) / (x * pi)`, or 1 at 0",
           "`g * ((cos(x * pi) - y) / x)`, with the bracket in float64")
      .gradient(normalized_sine_backward)
      .aten("sinc", kPointwise);
  ops.elementwise(kEveryForm | kSpecial, "logit(input, eps=None)", Takes::AsFloats, log_odds)
      .doc("The inverse of `sigmoid`, after clamping to `eps` from 0 and 1.", "`log(x / (1 - x))`",
           "`g / (x * (1 - x))`")
      .gradient(log_odds_backward)
      .aten("logit", kPointwise)
      .aten("logit_backward", kPointwise, log_odds_backward);
}

}  // namespace samebits::table
