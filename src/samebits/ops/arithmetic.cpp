#include "samebits/ops/arithmetic.h"

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/functions.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/logic.h"
#include "samebits/ops/reduction.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

using graph::Op;
using internal::as_tensor;
using internal::binary_op;
using internal::float_type;
using internal::map_elements;
using internal::promote;
using internal::unary_op;

bool is_bool(const Operand& x) { return (x.is_tensor() ? x.tensor().dtype() : x.scalar().dtype()) == DType::Bool; }

void check_factor(std::string_view op, std::string_view what, Scalar factor, DType dtype) {
  SAMEBITS_CHECK(is_floating(dtype) || !factor.is_floating(), "{}: expected an integer {} for {} tensors, got {}", op,
                 what, to_string(dtype), factor.to_string());
}

void check_broadcast(std::string_view op, const Tensor& a, const Tensor& b, const Tensor& c) {
  internal::broadcast_shape(op, internal::broadcast_shape(op, a.shape(), b.shape()), c.shape());
}

Tensor add_scaled(std::string_view op, Op primitive, const Operand& a, const Operand& b, Scalar alpha) {
  const DType dtype = promote({a, b});
  check_factor(op, "alpha", alpha, dtype);
  if (dtype == DType::Bool) primitive = Op::Or;
  if (alpha.to_double() == 1) return binary_op(op, primitive, dtype, a, b);
  tracing::arguments("alpha={}", alpha);
  return run_formula(op, {as_tensor(a, dtype), as_tensor(b, dtype)}, [=](Inputs in) {
    const Tensor second = to(in[1], compute_type(dtype));
    if (!is_floating(dtype)) return binary_op(op, primitive, dtype, in[0], second * as_tensor(alpha, dtype));
    const Tensor first = to(in[0], compute_type(dtype));
    const Tensor factor = as_tensor(primitive == Op::Sub ? -alpha.to_double() : alpha.to_double(), dtype);
    const std::initializer_list<Tensor> terms{second, factor, first};
    return run_op("fma", terms, [&] { return map_elements(op, Op::Fma, dtype, terms, {first, second}); });
  });
}

// The operands of an op that divides, in their common dtype. An integer divisor must have no zeros.
Tensor divide(std::string_view op, const Operand& a, const Operand& b,
              Tensor (*compute)(std::string_view, const Tensor&, const Tensor&)) {
  const DType dtype = promote({a, b});
  SAMEBITS_CHECK(dtype != DType::Bool, "{}: not defined for bool, expected a numeric dtype", op);
  const Tensor x = as_tensor(a, dtype);
  const Tensor y = as_tensor(b, dtype);
  internal::broadcast_shape(op, x.shape(), y.shape());
  if (!is_floating(dtype)) {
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

Tensor power_of_scalar(const Tensor& base, Scalar exponent, DType dtype) {
  const double value = exponent.to_double();
  SAMEBITS_CHECK(is_floating(dtype) || value >= 0, "pow: expected an exponent of at least 0 for {} tensors, got {}",
                 to_string(dtype), exponent.to_string());
  return run_op("pow_scalar", {base}, {{}, value}, [&] {
    const Tensor x = to(base, dtype);
    if (value == 2) return x * x;
    if (value == 3) return x * x * x;
    if (value == 0.5) return sqrt(x);
    if (value == -1) return 1 / x;
    return map_elements("pow", Op::Pow, dtype, {x, as_tensor(exponent, dtype)});
  });
}

Tensor to_whole_number(std::string_view op, Op primitive, const Tensor& input) {
  SAMEBITS_CHECK(input.dtype() != DType::Bool, "{}: not defined for bool, expected a numeric dtype", op);
  return input.is_floating_point() ? unary_op(op, primitive, input.dtype(), input) : clone(input);
}

}  // namespace

DType result_type(const Operand& a, const Operand& b) { return promote({a, b}); }

Tensor to(const Tensor& input, DType dtype) {
  return input.dtype() == apparent_type(dtype) ? input : unary_op("to", Op::Cast, dtype, input);
}

Tensor to(const Tensor& input, Device device, DType dtype) {
  // The conversion is the GPU's work either way.
  return device.is_cuda() ? to(input.to(device), dtype) : to(input, dtype).to(device);
}

Tensor clone(const Tensor& input) {
  const TensorImpl& impl = input.impl();
  const bool whole = input.numel() == numel(impl.storage->value()->shape) && !impl.layout.overlaps_itself();
  return whole ? run_op("clone", {input}, [&] { return snapshot(input); })
               : unary_op("clone", Op::Cast, input.dtype(), input);
}

Tensor add(const Operand& a, const Operand& b, Scalar alpha) { return add_scaled("add", Op::Add, a, b, alpha); }

Tensor sub(const Operand& a, const Operand& b, Scalar alpha) {
  SAMEBITS_CHECK(!is_bool(a) && !is_bool(b), "sub: not defined for bool; use logical_xor or logical_not");
  return add_scaled("sub", Op::Sub, a, b, alpha);
}

Tensor mul(const Operand& a, const Operand& b) {
  const DType dtype = promote({a, b});
  return binary_op("mul", dtype == DType::Bool ? Op::And : Op::Mul, dtype, a, b);
}

Tensor div(const Operand& a, const Operand& b, Rounding rounding) {
  if (rounding == Rounding::Floor) return floor_divide(a, b);
  if (rounding == Rounding::Trunc) return divide("trunc_divide", a, b, truncated_quotient);
  return binary_op("div", Op::Div, float_type(promote({a, b})), a, b);
}

Tensor floor_divide(const Operand& a, const Operand& b) { return divide("floor_divide", a, b, floored_quotient); }
Tensor fmod(const Operand& a, const Operand& b) { return divide("fmod", a, b, truncated_remainder); }
Tensor remainder(const Operand& a, const Operand& b) { return divide("remainder", a, b, floored_remainder); }

Tensor pow(const Operand& base, const Operand& exponent) {
  const DType dtype = promote({base, exponent});
  if (!exponent.is_tensor()) return power_of_scalar(as_tensor(base, dtype), exponent.scalar(), dtype);
  return binary_op("pow", Op::Pow, dtype, base, exponent);
}

Tensor maximum(const Operand& a, const Operand& b) { return binary_op("maximum", Op::Maximum, promote({a, b}), a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return binary_op("minimum", Op::Minimum, promote({a, b}), a, b); }

Tensor clamp(const Tensor& input, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  SAMEBITS_CHECK(min || max, "clamp: expected at least one of min and max");
  const DType dtype = promote({input, min.value_or(input), max.value_or(input)});
  const auto bound = [&](const std::optional<Operand>& limit) {
    if (!limit) return Tensor();
    return limit->is_tensor() ? limit->tensor() : internal::as_fill_value("clamp", *limit, dtype);
  };
  const Tensor low = bound(min);
  const Tensor high = bound(max);
  const auto limit = [dtype](Inputs in) {
    const Tensor raised = in[1].defined() ? binary_op("clamp_min", Op::Maximum, dtype, in[0], in[1]) : in[0];
    return in[2].defined() ? binary_op("clamp_max", Op::Minimum, dtype, raised, in[2]) : raised;
  };
  // As in PyTorch, an input equal to a bound shares the gradient with a tensor, and gets none against a number.
  const std::initializer_list<Tensor> inputs{input, low, high};
  const bool has_tensor = (min && min->is_tensor()) || (max && max->is_tensor());
  if (has_tensor && !(min && max)) return run_formula("clamp", inputs, limit);
  return run_op("clamp", inputs, {{has_tensor ? 1 : 0}}, [&] { return limit(inputs); });
}

Tensor fma(const Operand& a, const Operand& b, const Operand& c) {
  const DType dtype = float_type(promote({a, b, c}));
  const std::initializer_list<Tensor> inputs{as_tensor(a, dtype), as_tensor(b, dtype), as_tensor(c, dtype)};
  return run_op("fma", inputs, [&] { return map_elements("fma", Op::Fma, dtype, inputs); });
}

Tensor lerp(const Tensor& start, const Tensor& end, const Operand& weight) {
  internal::check_floating("lerp", start);
  internal::check_same_dtype("lerp", "an end", end, start);
  const Tensor share = as_tensor(weight, start.dtype());
  check_broadcast("lerp", start, end, share);
  // Counting from the nearer end makes the weights 0 and 1 exact.
  if (weight.is_tensor()) {
    const Tensor result = run_formula("lerp", {start, end, share}, [](Inputs in) {
      const Tensor w = to(in[2], in[0].dtype());
      const Tensor span = in[1] - in[0];
      return where(lt(abs(w), 0.5), in[0] + w * span, in[1] - span * (1 - w));
    });
    return to(result, start.dtype());
  }
  // A number takes its side here, which saves the kernels that would decide it.
  const double w = tracing::unrecorded_item(share).to_double();
  const double rest = in_default_float_environment([&] { return 1 - w; });
  tracing::arguments("weight={}", w);
  return run_formula("lerp", {start, end}, [=](Inputs in) {
    const Tensor span = in[1] - in[0];
    return w > -0.5 && w < 0.5 ? in[0] + w * span : in[1] - span * rest;
  });
}

Tensor addcmul(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, Scalar value) {
  const DType dtype = compute_type(promote({input, tensor1, tensor2}));
  SAMEBITS_CHECK(dtype != DType::Bool, "addcmul: not defined for bool, expected a numeric dtype");
  check_factor("addcmul", "value", value, dtype);
  check_broadcast("addcmul", input, tensor1, tensor2);
  tracing::arguments("value={}", value);
  return run_formula("addcmul", {input, tensor1, tensor2},
                     [=](Inputs in) { return to(in[0], dtype) + to(in[1], dtype) * value * to(in[2], dtype); });
}

Tensor addcdiv(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, Scalar value) {
  SAMEBITS_CHECK(tensor1.is_floating_point() || tensor2.is_floating_point(),
                 "addcdiv: expected a floating-point tensor1 or tensor2, got {} and {}", to_string(tensor1.dtype()),
                 to_string(tensor2.dtype()));
  const DType dtype = compute_type(promote({input, tensor1, tensor2}));
  check_broadcast("addcdiv", input, tensor1, tensor2);
  tracing::arguments("value={}", value);
  return run_formula("addcdiv", {input, tensor1, tensor2},
                     [=](Inputs in) { return to(in[0], dtype) + to(in[1], dtype) * value / to(in[2], dtype); });
}

Tensor neg(const Tensor& input) { return unary_op("neg", Op::Neg, input.dtype(), input); }
Tensor abs(const Tensor& input) { return unary_op("abs", Op::Abs, input.dtype(), input); }

Tensor sign(const Tensor& input) {
  if (input.dtype() == DType::Bool) return clone(input);
  return run_op("sign", {input}, [&] { return to(gt(input, 0), input.dtype()) - to(lt(input, 0), input.dtype()); });
}

Tensor square(const Tensor& input) { return pow(input, 2); }
Tensor reciprocal(const Tensor& input) { return pow(input, -1.0); }
Tensor floor(const Tensor& input) { return to_whole_number("floor", Op::Floor, input); }
Tensor ceil(const Tensor& input) { return to_whole_number("ceil", Op::Ceil, input); }
Tensor trunc(const Tensor& input) { return to_whole_number("trunc", Op::Trunc, input); }
Tensor round(const Tensor& input) { return to_whole_number("round", Op::Round, input); }

Tensor frac(const Tensor& input) {
  internal::check_floating("frac", input);
  return run_op("frac", {input}, [&] { return input - trunc(input); });
}

}  // namespace samebits
