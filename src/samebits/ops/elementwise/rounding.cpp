// Division, remainders, and rounding to whole numbers.

#include <algorithm>
#include <cstdlib>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

using graph::Op;
using internal::as_tensor;
using internal::binary_op;
using internal::float_type;
using internal::map_elements;
using internal::promote;
using internal::unary_op;

// The operands of an op that divides, in their common dtype. An integer divisor must have no zeros.
Tensor divide(std::string_view op, const Operand& a, const Operand& b,
              Tensor (*compute)(std::string_view, const Tensor&, const Tensor&)) {
  const DType dtype = promote({a, b});
  SAMEBITS_CHECK(dtype != DType::Bool, "{}: not defined for bool, expected a numeric dtype", op);
  const Tensor x = as_tensor(a, dtype);
  const Tensor y = as_tensor(b, dtype);
  internal::broadcast_shape(op, x.shape(), y.shape());
  if (!is_inexact(dtype)) {
    const tracing::Pause own_check;
    const bool nonzero = (b.is_tensor() ? all(to(y, dtype)) : y).item().to_int() != 0;
    SAMEBITS_CHECK(nonzero, "{}: integer division by zero (ZeroDivisionError), expected a divisor without zeros", op);
  }
  return run_op(op, {x, y}, [&] { return compute(op, to(x, dtype), to(y, dtype)); });
}

Tensor truncated_quotient(std::string_view op, const Tensor& a, const Tensor& b) {
  return trunc(map_elements(op, Op::Div, a.dtype(), {a, b}));
}

Tensor truncated_remainder(std::string_view op, const Tensor& a, const Tensor& b) {
  return map_elements(op, Op::Fmod, a.dtype(), {a, b});
}

// Where flooring and truncating division differ.
Tensor rounds_past_zero(const Tensor& rest, const Tensor& divisor) {
  return bitwise_and(ne(rest, 0), ne(lt(rest, 0), lt(divisor, 0)));
}

Tensor floored_remainder(std::string_view op, const Tensor& a, const Tensor& b) {
  const Tensor rest = truncated_remainder(op, a, b);
  return where(rounds_past_zero(rest, b), rest + b, rest);
}

// For floats, Python's rule: it agrees with the exact remainder where floor(a / b) would not.
Tensor floored_quotient(std::string_view op, const Tensor& a, const Tensor& b) {
  const Tensor rest = truncated_remainder(op, a, b);
  const Tensor correction = to(rounds_past_zero(rest, b), a.dtype());
  if (!a.is_floating_point()) return truncated_quotient(op, a, b) - correction;
  const Tensor quotient = (a - rest) / b - correction;
  const Tensor below = floor(quotient);
  const Tensor nearest = where(gt(quotient - below, 0.5), below + 1, below);
  const Tensor plain = a / b;
  return where(eq(b, 0), plain, where(eq(quotient, 0), plain * 0, nearest));
}

Tensor to_whole_number(std::string_view op, Op primitive, const Tensor& input) {
  SAMEBITS_CHECK(input.dtype() != DType::Bool, "{}: not defined for bool, expected a numeric dtype", op);
  return is_inexact(input.dtype()) ? unary_op(op, primitive, input.dtype(), input) : clone(input);
}

}  // namespace

Tensor div(const Operand& a, const Operand& b, Rounding rounding) {
  if (rounding == Rounding::Floor) return floor_divide(a, b);
  if (rounding == Rounding::Trunc) return divide("trunc_divide", a, b, truncated_quotient);
  return binary_op("div", Op::Div, float_type(promote({a, b})), a, b);
}

Tensor floor_divide(const Operand& a, const Operand& b) { return divide("floor_divide", a, b, floored_quotient); }
Tensor fmod(const Operand& a, const Operand& b) { return divide("fmod", a, b, truncated_remainder); }
Tensor remainder(const Operand& a, const Operand& b) { return divide("remainder", a, b, floored_remainder); }

Tensor floor(const Tensor& input) { return to_whole_number("floor", Op::Floor, input); }
Tensor ceil(const Tensor& input) { return to_whole_number("ceil", Op::Ceil, input); }
Tensor trunc(const Tensor& input) { return to_whole_number("trunc", Op::Trunc, input); }
Tensor round(const Tensor& input) { return to_whole_number("round", Op::Round, input); }

Tensor frac(const Tensor& input) {
  internal::check_floating("frac", input);
  return run_op("frac", {input}, [&] { return input - trunc(input); });
}

}  // namespace samebits

namespace samebits::table {
namespace {

Tensor divide_and_round(const Operand& a, const Operand& b, std::optional<std::string_view> mode) {
  if (!mode) return div(a, b);
  const bool truncates = choose<int>("rounding_mode", *mode, {"trunc", "floor"}) == 0;
  return div(a, b, truncates ? Rounding::Trunc : Rounding::Floor);
}

Tensor round_to_decimals(T x, std::int64_t decimals) {
  const std::int64_t places = std::abs(std::clamp<std::int64_t>(decimals, -400, 400));
  // The C library parses a decimal number to the nearest double on every platform, which its pow does not promise.
  const double power = std::strtod(fmt::format("1e{}", places).c_str(), nullptr);
  return decimals >= 0 ? round(x * power) / power : round(x / power) * power;
}

}  // namespace

void declare_rounding(Table& ops) {
  constexpr auto kOperands = kFirst | kSecond;
  ops.add(kEveryForm, "div|divide(input, other, *, rounding_mode=None)", divide_and_round)
      .define(kEveryForm, "true_divide(input, other)", [](const Operand& a, const Operand& b) { return a / b; })
      .doc("Divides the elements, and may round the quotients with `'trunc'` or `'floor'`.", "",
           "`g / b`, and `-g * (y / b)`")
      .derivative({{{kSecond, [](C c) { return c.grad() / c.input(1); }},
                    {kSecond | kResult, [](C c) { return -c.grad() * (c.result() / c.input(1)); }}}})
      .aten("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode", kPointwise);
  ops.add("trunc_divide").derivative({{kFlat, kFlat}}).traced();
  ops.add(kEveryForm, "floor_divide(input, other)", floor_divide)
      .doc("Python's `//`.", "`(a - fmod(a, b)) / b`, less 1 where `remainder` adds `b`, to the nearest integer", "0")
      .derivative({{kFlat, kFlat}})
      .traced()
      .aten("floor_divide", kPointwiseForFloats);
  ops.add(kEveryForm, "fmod(input, other)", fmod)
      .doc("The exact remainder, with the sign of `input`.", "", "`g`, and `-g * trunc(a / b)`")
      .derivative(
          {{kPassedOn, {kOperands, [](C c) { return -c.grad() * div(c.input(0), c.input(1), Rounding::Trunc); }}}})
      .traced()
      .aten("fmod.Tensor fmod.Scalar", kPointwiseForFloats);
  ops.add(kEveryForm, "remainder(input, other)", remainder)
      .doc("Python's `%`, with the sign of `other`.", "`fmod(a, b)`, plus `b` if that is not 0 and their signs differ",
           "`g`, and `-g * floor_divide(a, b)`")
      .derivative({{kPassedOn, {kOperands, [](C c) { return -c.grad() * floor_divide(c.input(0), c.input(1)); }}}})
      .traced()
      .aten("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", kPointwiseForFloats);

  const auto whole = [&](const std::string& name, Tensor (*function)(T), std::string_view summary) {
    ops.add(kEveryForm, name + "(input)", function).doc(summary).derivative({{kFlat}}).aten(name, kPointwiseForFloats);
  };
  whole("floor", floor, "Rounds down to a whole number.");
  whole("ceil", ceil, "Rounds up to a whole number.");
  whole("trunc", trunc, "Rounds towards zero.");
  whole("round", round, "Rounds to the nearest whole number, and a tie to the even one.");
  ops.elementwise(kEveryForm, "round_decimals=round(input, *, decimals)", Takes::Floats, round_to_decimals)
      .doc("Rounds to so many decimal places.", "`round(x * p) / p` with `p = {10 ** decimals}`")
      .gradient([](T g) { return zeros_like(g); })
      .aten("round.decimals", kPointwise);
  ops.add(kEveryForm, "frac(input)", frac)
      .doc("What `trunc` removes.", "`x - trunc(x)`", "`g`")
      .derivative({{kPassedOn}})
      .traced()
      .aten("frac", kPointwise);
}

}  // namespace samebits::table
