#include "samebits/ops/elementwise/logic.h"

#include <algorithm>

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

using graph::Op;
using internal::as_tensor;
using internal::binary_op;
using internal::kInfinity;
using internal::promote;

Tensor compare(std::string_view op, Op primitive, const Operand& a, const Operand& b) {
  DType dtype = promote({a, b});
  // A number that the tensor's dtype cannot hold is compared by its value, not wrapped.
  for (const Operand* operand : {&a, &b}) {
    if (!operand->is_tensor() && !operand->scalar().fits(dtype)) dtype = DType::Int64;
  }
  if (!is_half(dtype)) return binary_op(op, primitive, dtype, a, b);
  // The op computes in float32, where a stored 0.1 would not equal the number 0.1.
  const auto stored = [dtype](const Operand& x) {
    return x.is_tensor() ? Operand(to(x.tensor().detach(), dtype)) : internal::rounded_to_storage(x.scalar(), dtype);
  };
  return binary_op(op, primitive, dtype, stored(a), stored(b));
}

Tensor select_by(std::string_view op, const Tensor& condition, const Tensor& a, const Tensor& b, DType dtype) {
  SAMEBITS_CHECK(condition.dtype() == DType::Bool, "{}: expected a condition of dtype bool, got {}", op,
                 to_string(condition.dtype()));
  const std::initializer_list<Tensor> inputs{condition, a, b};
  return run_op({.name = "where", .inputs = inputs, .dtype = dtype},
                [&] { return internal::map_elements(op, Op::Where, dtype, inputs); });
}

Tensor triangle(std::string_view op, const Tensor& input, std::int64_t diagonal, bool lower) {
  SAMEBITS_CHECK(input.dim() >= 2, "{}: expected at least 2 dimensions, got shape {}", op, to_string(input.shape()));
  // Without elements, one of the two sizes may be too large to count through.
  if (input.numel() == 0) return clone(input);
  const DeviceGuard placed(input.device());
  const Tensor last_column =
      wrap(graph::iota({input.size(-2), 1})) + std::clamp(diagonal, -input.size(-2), input.size(-1));
  const Tensor column = wrap(graph::iota({input.size(-1)}));
  return where(lower ? le(column, last_column) : ge(column, last_column), input, false);
}

}  // namespace

Tensor eq(const Operand& a, const Operand& b) { return compare("eq", Op::Equal, a, b); }
Tensor ne(const Operand& a, const Operand& b) { return compare("ne", Op::NotEqual, a, b); }
Tensor lt(const Operand& a, const Operand& b) { return compare("lt", Op::Less, a, b); }
Tensor le(const Operand& a, const Operand& b) { return compare("le", Op::LessEqual, a, b); }
Tensor gt(const Operand& a, const Operand& b) { return compare("gt", Op::Less, b, a); }
Tensor ge(const Operand& a, const Operand& b) { return compare("ge", Op::LessEqual, b, a); }

Tensor isnan(const Tensor& input) { return ne(input, input); }

Tensor isinf(const Tensor& input) {
  if (input.is_complex() || is_float8(input.dtype())) {
    const Tensor z = to(input.detach(), complex_type(input.dtype()));
    return bitwise_or(isinf(internal::real_part(z)), isinf(internal::imaginary_part(z)));
  }
  return input.is_floating_point() ? eq(abs(input.detach()), kInfinity) : isnan(input);
}

Tensor isfinite(const Tensor& input) {
  if (input.is_complex() || is_float8(input.dtype())) return logical_not(bitwise_or(isinf(input), isnan(input)));
  return input.is_floating_point() ? lt(abs(input.detach()), kInfinity) : eq(input, input);
}

Tensor isclose(const Tensor& a, const Tensor& b, double rtol, double atol, bool equal_nan) {
  internal::check_same_dtype("isclose", "a second tensor", b, a);
  internal::broadcast_shape("isclose", a.shape(), b.shape());
  SAMEBITS_CHECK(rtol >= 0 && atol >= 0, "isclose: expected tolerances of at least 0, got rtol {} and atol {}", rtol,
                 atol);
  return run_op("isclose", {a, b}, [&] {
    const DType dtype = is_inexact(a.dtype()) ? a.dtype() : DType::Float64;
    const Tensor reference = to(b, dtype);
    const Tensor error = abs(to(a, dtype) - reference);
    const Tensor close = bitwise_or(eq(a, b), bitwise_and(isfinite(error), le(error, atol + abs(reference * rtol))));
    return equal_nan ? bitwise_or(close, bitwise_and(isnan(a), isnan(b))) : close;
  });
}

bool allclose(const Tensor& a, const Tensor& b, double rtol, double atol, bool equal_nan) {
  const Tensor verdict = all(isclose(a, b, rtol, atol, equal_nan));
  return verdict.item().to_int() != 0;
}

bool equal(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape()) return false;
  const Tensor verdict = all(eq(a, b));
  return verdict.item().to_int() != 0;
}

Tensor logical_not(const Tensor& input) { return internal::unary_op("logical_not", Op::Not, DType::Bool, input); }
Tensor logical_and(const Tensor& a, const Tensor& b) { return binary_op("logical_and", Op::And, DType::Bool, a, b); }
Tensor logical_or(const Tensor& a, const Tensor& b) { return binary_op("logical_or", Op::Or, DType::Bool, a, b); }
Tensor logical_xor(const Tensor& a, const Tensor& b) { return binary_op("logical_xor", Op::Xor, DType::Bool, a, b); }

Tensor bitwise_not(const Tensor& input) { return internal::unary_op("bitwise_not", Op::Not, input.dtype(), input); }
Tensor bitwise_and(const Operand& a, const Operand& b) {
  return binary_op("bitwise_and", Op::And, promote({a, b}), a, b);
}
Tensor bitwise_or(const Operand& a, const Operand& b) { return binary_op("bitwise_or", Op::Or, promote({a, b}), a, b); }
Tensor bitwise_xor(const Operand& a, const Operand& b) {
  return binary_op("bitwise_xor", Op::Xor, promote({a, b}), a, b);
}
Tensor bitwise_left_shift(const Operand& a, const Operand& b) {
  return binary_op("bitwise_left_shift", Op::ShiftLeft, promote({a, b}), a, b);
}
Tensor bitwise_right_shift(const Operand& a, const Operand& b) {
  return binary_op("bitwise_right_shift", Op::ShiftRight, promote({a, b}), a, b);
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  const DType dtype = promote({a, b});
  const auto choice = [&](const Operand& x) {
    return x.is_tensor() ? x.tensor() : internal::as_fill_value("where", x, dtype);
  };
  return select_by("where", condition, choice(a), choice(b), dtype);
}

Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value) {
  const Tensor fill = internal::as_fill_value("masked_fill", value, input.dtype());
  SAMEBITS_CHECK(mask.dtype() == DType::Bool, "masked_fill: expected a mask of dtype bool, got {}",
                 to_string(mask.dtype()));
  return select_by("masked_fill", logical_not(mask), input, fill, input.dtype());
}

Tensor nan_to_num(const Tensor& input, double nan, std::optional<double> posinf, std::optional<double> neginf) {
  if (input.is_complex()) {
    return internal::make_complex(nan_to_num(internal::real_part(input), nan, posinf, neginf),
                                  nan_to_num(internal::imaginary_part(input), nan, posinf, neginf));
  }
  if (!input.is_floating_point()) return clone(input);
  const double largest = largest_finite(input.dtype());
  const auto value = [&](double number) { return to(as_tensor(number, input.dtype()), input.dtype()); };
  const Tensor infinite = where(gt(input, 0), value(posinf.value_or(largest)), value(neginf.value_or(-largest)));
  return where(isfinite(input), input, where(isnan(input), value(nan), infinite));
}

Tensor tril(const Tensor& input, std::int64_t diagonal) { return triangle("tril", input, diagonal, true); }
Tensor triu(const Tensor& input, std::int64_t diagonal) { return triangle("triu", input, diagonal, false); }

}  // namespace samebits

namespace samebits::table {

void declare_logic(Table& ops) {
  const auto comparison = [&](const std::string& name, Function function, std::string_view summary) -> Op& {
    return ops.add(kEveryForm, name + "(input, other)", function)
        .doc(summary)
        .aten(name + ".Tensor " + name + ".Scalar", kExact);
  };
  comparison("eq", eq, "Whether the elements are equal.");
  comparison("ne", ne, "Whether the elements differ.");
  comparison("lt", lt, "Whether `input` is less.");
  comparison("le", le, "Whether `input` is less or equal.");
  // The gate gets the inputs of these two swapped.
  comparison("gt", gt, "Whether `input` is greater.").traced("input other", "lt");
  comparison("ge", ge, "Whether `input` is greater or equal.").traced("input other", "le");
  ops.add(kFunctionAndMethod, "isnan(input)", isnan).doc("Whether each element is NaN.");
  ops.add(kFunctionAndMethod, "isinf(input)", isinf).doc("Whether each element is infinite.");
  ops.add(kFunctionAndMethod, "isfinite(input)", isfinite).doc("Whether each element is neither NaN nor infinite.");
  ops.add(kFunctionAndMethod, "isclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)", isclose)
      .doc("Whether the elements are equal within a tolerance.", "`abs(a - b) <= atol + abs(b * rtol)`");
  ops.add(kFunctionAndMethod, "allclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)", allclose)
      .doc("Whether `isclose` holds everywhere.");
  ops.add(kFunctionAndMethod, "equal(input, other)", equal).doc("Whether two tensors have equal shapes and elements.");

  ops.add(kEveryForm, "logical_not(input)", logical_not).doc("Whether each element is 0.").aten("logical_not", kExact);
  ops.add(kEveryForm, "logical_and(input, other)", logical_and)
      .doc("Whether neither element is 0.")
      .aten("logical_and", kExact);
  ops.add(kEveryForm, "logical_or(input, other)", logical_or).doc("Whether either element is not 0.");
  ops.add(kEveryForm, "logical_xor(input, other)", logical_xor).doc("Whether exactly one element is not 0.");
  ops.add(kEveryForm, "bitwise_not(input)", bitwise_not).doc("Python's `~`.").aten("bitwise_not", kExact);
  ops.add(kEveryForm, "bitwise_and(input, other)", bitwise_and).doc("Python's `&`.").aten("bitwise_and.Tensor", kExact);
  ops.add(kEveryForm, "bitwise_or(input, other)", bitwise_or).doc("Python's `|`.").aten("bitwise_or.Tensor", kExact);
  ops.add(kEveryForm, "bitwise_xor(input, other)", bitwise_xor).doc("Python's `^`.");
  ops.add(kEveryForm, "bitwise_left_shift(input, other)", bitwise_left_shift).doc("Python's `<<`, within the dtype.");
  ops.add(kEveryForm, "bitwise_right_shift(input, other)", bitwise_right_shift).doc("Python's `>>`.");

  ops.add(kFunction, "where(condition, input, other)", where)
      .define(kMethod, "where(self, condition, other)",
              [](T self, T condition, const Operand& other) { return where(condition, self, other); })
      .doc("Takes `input` where the condition holds, and `other` elsewhere.")
      .derivative({{{},
                    {kFirst, [](C c) { return where(c.input(0), c.grad(), 0); }},
                    {kFirst, [](C c) { return where(c.input(0), 0, c.grad()); }}}})
      .traced("condition input other")
      .aten("where.self", kExact);
  ops.add(kEveryForm, "masked_fill(input, mask, value)", masked_fill)
      .doc("Puts `value` where the mask holds.")
      .aten("masked_fill.Scalar", kExact);
  ops.add(kEveryForm, "nan_to_num(input, nan=0.0, posinf=None, neginf=None)", nan_to_num)
      .doc("Replaces NaN and the infinities, the latter by default with the largest finite values.");
  ops.add(kEveryForm, "tril(input, diagonal=0)", tril).doc("Zeroes what lies above a diagonal.").aten("tril", kExact);
  ops.add(kEveryForm, "triu(input, diagonal=0)", triu).doc("Zeroes what lies below a diagonal.").aten("triu", kExact);
}

}  // namespace samebits::table
