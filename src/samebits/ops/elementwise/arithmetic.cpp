#include "samebits/ops/elementwise/arithmetic.h"

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/table/table.h"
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

struct ClampBounds {
  bool has_tensor;  // and then there are two. Otherwise they are numbers, of which one may be absent
};

bool is_bool(const Operand& x) { return (x.is_tensor() ? x.tensor().dtype() : x.scalar().dtype()) == DType::Bool; }

void check_factor(std::string_view op, std::string_view what, Scalar factor, DType dtype) {
  SAMEBITS_CHECK(is_complex(dtype) || !factor.is_complex(), "{}: expected a real {} for {} tensors, got {}", op, what,
                 to_string(dtype), factor.to_string());
  SAMEBITS_CHECK(is_inexact(dtype) || !factor.is_floating(), "{}: expected an integer {} for {} tensors, got {}", op,
                 what, to_string(dtype), factor.to_string());
}

void check_broadcast(std::string_view op, const Tensor& a, const Tensor& b, const Tensor& c) {
  internal::broadcast_shape(op, internal::broadcast_shape(op, a.shape(), b.shape()), c.shape());
}

Tensor add_scaled(std::string_view op, Op primitive, const Operand& a, const Operand& b, Scalar alpha) {
  const DType dtype = promote({a, b});
  check_factor(op, "alpha", alpha, dtype);
  if (dtype == DType::Bool) primitive = Op::Or;
  if (alpha.equals(1)) return binary_op(op, primitive, dtype, a, b);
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

Tensor power_of_scalar(const Tensor& base, Scalar exponent, DType dtype) {
  const double value = exponent.to_double();
  SAMEBITS_CHECK(is_inexact(dtype) || value >= 0, "pow: expected an exponent of at least 0 for {} tensors, got {}",
                 to_string(dtype), exponent.to_string());
  if (value == 2) {
    return run_op("square", {base}, [&] {
      const Tensor x = to(base, dtype);
      return x * x;
    });
  }
  return run_op("pow_scalar", {base}, internal::NamedNumber{"exponent", value}, [&] {
    const Tensor x = to(base, dtype);
    if (value == 1) return x * 1;  // as in the gradient of a square. The general formula is exact there too
    if (value == 3) return x * x * x;
    if (value == 0.5) return sqrt(x);
    if (value == -1) return 1 / x;
    return map_elements("pow", Op::Pow, dtype, {x, as_tensor(exponent, dtype)});
  });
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

Tensor pow(const Operand& base, const Operand& exponent) {
  const DType dtype = promote({base, exponent});
  if (!exponent.is_tensor() && !exponent.scalar().is_complex()) {
    return power_of_scalar(as_tensor(base, dtype), exponent.scalar(), dtype);
  }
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
  return run_op("clamp", inputs, ClampBounds{has_tensor}, [&] { return limit(inputs); });
}

Tensor fma(const Operand& a, const Operand& b, const Operand& c) {
  const DType dtype = float_type(promote({a, b, c}));
  const std::initializer_list<Tensor> inputs{as_tensor(a, dtype), as_tensor(b, dtype), as_tensor(c, dtype)};
  return run_op("fma", inputs, [&] { return map_elements("fma", Op::Fma, dtype, inputs); });
}

Tensor lerp(const Tensor& start, const Tensor& end, const Operand& weight) {
  internal::check_inexact("lerp", start);
  internal::check_same_dtype("lerp", "an end", end, start);
  const Tensor share = as_tensor(weight, start.dtype());
  check_broadcast("lerp", start, end, share);
  // Counting from the nearer end makes the weights 0 and 1 exact.
  if (weight.is_tensor() || start.is_complex()) {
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
  SAMEBITS_CHECK(is_inexact(tensor1.dtype()) || is_inexact(tensor2.dtype()),
                 "addcdiv: expected a floating-point tensor1 or tensor2, got {} and {}", to_string(tensor1.dtype()),
                 to_string(tensor2.dtype()));
  const DType dtype = compute_type(promote({input, tensor1, tensor2}));
  check_broadcast("addcdiv", input, tensor1, tensor2);
  tracing::arguments("value={}", value);
  return run_formula("addcdiv", {input, tensor1, tensor2},
                     [=](Inputs in) { return to(in[0], dtype) + to(in[1], dtype) * value / to(in[2], dtype); });
}

Tensor neg(const Tensor& input) { return unary_op("neg", Op::Neg, input.dtype(), input); }
Tensor abs(const Tensor& input) {
  return input.is_complex() ? internal::complex_magnitude(input) : unary_op("abs", Op::Abs, input.dtype(), input);
}

Tensor sign(const Tensor& input) {
  if (input.dtype() == DType::Bool) return clone(input);
  return run_op("sign", {input}, [&] { return to(gt(input, 0), input.dtype()) - to(lt(input, 0), input.dtype()); });
}

Tensor square(const Tensor& input) { return pow(input, 2); }
Tensor reciprocal(const Tensor& input) { return pow(input, -1.0); }
}  // namespace samebits

namespace samebits::table {
namespace {

// An input in the dtype that the op computed in.
Tensor promoted(C c, std::size_t i) { return to(c.input(i), c.grad().dtype()); }

// The gradient for one side of maximum or minimum: none where it `loses`, and half on a tie.
Tensor share(C c, const Tensor& loses) {
  return where(loses, 0, where(eq(c.input(0), c.input(1)), c.grad() * 0.5, c.grad()));
}
Tensor share_unless_first_is_less(C c) { return share(c, lt(c.input(0), c.input(1))); }
Tensor share_unless_first_is_greater(C c) { return share(c, gt(c.input(0), c.input(1))); }

Tensor scalar_power(C c) {
  const double exponent = c.attributes<internal::NamedNumber>().value;
  if (exponent == 0) return zero_gradient(c);
  if (exponent == 1) return c.grad();
  const Tensor& x = c.input(0);
  if (exponent == 0.5) return c.grad() / (sqrt(x) * 2);
  if (exponent == -1) return -c.grad() / x / x;
  return c.grad() * (pow(x, in_default_float_environment([&] { return exponent - 1; })) * exponent);
}

Tensor power_base(C c) {
  const Tensor exponent = promoted(c, 1);
  return where(eq(exponent, 0), 0, c.grad() * (exponent * pow(promoted(c, 0), exponent - 1)));
}

Tensor power_exponent(C c) {
  const Tensor base = promoted(c, 0);
  return where(bitwise_and(eq(base, 0), ge(internal::real_part(c.input(1)), 0)), 0,
               c.grad() * (c.result() * log(base)));
}

// As in PyTorch. An input equal to one bound shares the gradient with it, and one equal to both keeps it all.
void gradients_between_tensors(C c, std::span<Tensor> gradients) {
  const Tensor& x = c.input(0);
  const Tensor& low = c.input(1);
  const Tensor& high = c.input(2);
  const Tensor ordered = lt(low, high);
  const auto shared_with = [&](const Tensor& bound, const Tensor& otherwise) {
    return where(bitwise_and(eq(x, bound), ordered), c.grad() * 0.5, otherwise);
  };
  const Tensor outside = bitwise_or(lt(x, low), gt(x, high));
  if (c.needs(0)) gradients[0] = shared_with(low, shared_with(high, where(outside, 0, c.grad())));
  const Tensor unless_crossed = where(le(low, high), c.grad(), 0);
  if (c.needs(1)) gradients[1] = shared_with(low, where(lt(x, low), unless_crossed, 0));
  if (c.needs(2))
    gradients[2] = shared_with(high, where(gt(low, high), c.grad(), where(gt(x, high), unless_crossed, 0)));
}

void clamp_gradients(C c, std::span<Tensor> gradients) {
  if (c.attributes<ClampBounds>().has_tensor) return gradients_between_tensors(c, gradients);
  const Tensor& x = c.input(0);
  const Tensor above = c.input(1).defined() ? where(gt(x, c.input(1)), c.grad(), 0) : c.grad();
  gradients[0] = c.input(2).defined() ? where(lt(x, c.input(2)), above, 0) : above;
}

constexpr auto kBoth = kFirst | kSecond;
constexpr Partial kNegated{kNothing, [](C c) { return -c.grad(); }};
constexpr Partial kTimesSecond{kSecond, [](C c) { return c.grad() * c.input(1); }};
constexpr Partial kTimesFirst{kFirst, [](C c) { return c.grad() * c.input(0); }};

void declare_extremes(Table& ops) {
  const Rule of_larger{{{kBoth, share_unless_first_is_less}, {kBoth, share_unless_first_is_greater}}};
  const Rule of_smaller{{{kBoth, share_unless_first_is_greater}, {kBoth, share_unless_first_is_less}}};
  ops.add(kFunctionAndMethod, "maximum(input, other)", maximum)
      .doc("The larger of two elements, or NaN if either is.", "", "`g * 0.5` to each on a tie")
      .derivative(of_larger)
      .aten("maximum", kPointwiseForFloats);
  ops.add(kFunctionAndMethod, "minimum(input, other)", minimum)
      .doc("The smaller of two elements, or NaN if either is.", "", "`g * 0.5` to each on a tie")
      .derivative(of_smaller)
      .aten("minimum", kPointwiseForFloats);
  ops.add(kEveryForm, "clamp|clip(input, min=None, max=None)", clamp)
      .doc("Keeps each element between two bounds.", "`minimum(maximum(x, min), max)`",
           "against numbers, `g` strictly between them. A tensor bound that `x` equals takes half, unless `x` equals "
           "both")
      .derivative(joint_rule(kAllInputs, clamp_gradients))
      .traced("input min max")
      .aten("clamp clamp.Tensor", kPointwiseForFloats);
  ops.add(kEveryForm, "clamp_min(input, min)", [](T input, const Operand& min) { return clamp(input, min); })
      .doc("`clamp` with a lower bound.")
      .derivative(of_larger)
      .aten("clamp_min clamp_min.Tensor", kPointwiseForFloats);
  ops.add(kEveryForm, "clamp_max(input, max)", [](T input, const Operand& max) { return clamp(input, {}, max); })
      .doc("`clamp` with an upper bound.")
      .derivative(of_smaller)
      .aten("clamp_max clamp_max.Tensor", kPointwiseForFloats);
}

void declare_powers(Table& ops) {
  ops.add(kEveryForm, "pow(input, exponent)", pow)
      .doc("Raises each element to a power.",
           "by the number 2, 3, 0.5 or -1: `x * x`, `x * x * x`, `sqrt(x)`, `1 / x`. Otherwise a primitive",
           "`g * (pow(x, e - 1) * e)` and `g * (y * log(x))`, or 0 where the limit is. By the number 2, 0.5 or -1: "
           "`g * (x * 2)`, `g / (sqrt(x) * 2)`, `-g / x / x`")
      .derivative({{{kBoth, power_base}, {kBoth | kResult, power_exponent}}})
      .aten("pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", kPointwiseForFloats);
  ops.add("pow_scalar").derivative({{{kFirst, scalar_power}}}).traced("input", "pow");
  ops.add(kEveryForm, "square(input)", square)
      .doc("Each element times itself.", "`x * x`", "`g * (x * 2)`")
      .derivative(from_input([](T g, T x) { return g * (x * 2); }))
      .traced();
  ops.add(kEveryForm, "reciprocal(input)", reciprocal)
      .doc("One over each element.", "`1 / x`", "`-g / x / x`")
      .aten("reciprocal", kPointwise);
}

}  // namespace

void declare_arithmetic(Table& ops) {
  ops.add("to").derivative({{kPassedOn}}).moves_only();
  ops.add(kFunctionAndMethod, "clone(input)", clone)
      .doc("A copy, which passes gradients on.")
      .derivative({{kPassedOn}})
      .moves_only();
  ops.add(kFunction, "result_type(tensor, other)", result_type).doc("The dtype that two operands promote to.");
  ops.add(kFunction, "promote_types(type1, type2)", promote_types).doc("The dtype that holds both.");

  ops.add(kEveryForm, "add(input, other, *, alpha=1)", add)
      .doc("Adds `alpha` times `other`.", "`a + b`, or `fma(b, alpha, a)`")
      .derivative({{kPassedOn, kPassedOn}})
      .aten("add.Tensor add.Scalar", kPointwiseForFloats);
  ops.add(kEveryForm, "sub|subtract(input, other, *, alpha=1)", sub)
      .doc("Subtracts `alpha` times `other`.", "`a - b`, or `fma(b, -alpha, a)`")
      .derivative({{kPassedOn, kNegated}})
      .aten("sub.Tensor sub.Scalar", kPointwiseForFloats)
      .aten("rsub.Tensor rsub.Scalar", {ResultLayout::PointwiseFromLast, Exact::OnIntegers},
            [](const Operand& a, const Operand& b, Scalar alpha) { return sub(b, a, alpha); });
  ops.add(kEveryForm, "mul|multiply(input, other)", mul)
      .doc("Multiplies the elements.")
      .derivative({{kTimesSecond, kTimesFirst}})
      .aten("mul.Tensor mul.Scalar", kPointwiseForFloats);
  ops.add(kFunction, "fma(input, other, addend)", fma)
      .doc("`input * other + addend`, in one rounding. PyTorch has no such function.")
      .derivative({{kTimesSecond, kTimesFirst, kPassedOn}})
      .traced("a b c");
  ops.add(kEveryForm, "lerp(input, end, weight)", lerp)
      .doc("Interpolates linearly from `input` to `end`.",
           "`a + w * (b - a)` if `abs(w) < 0.5`, else `b - (b - a) * (1 - w)`")
      .aten("lerp.Scalar lerp.Tensor", kPointwise);
  ops.add(kEveryForm, "addcmul(input, tensor1, tensor2, *, value=1)", addcmul)
      .doc("Adds a scaled product.", "`x + a * value * b`")
      .aten("addcmul", kPointwiseForFloats);
  ops.add(kEveryForm, "addcdiv(input, tensor1, tensor2, *, value=1)", addcdiv)
      .doc("Adds a scaled quotient.", "`x + a * value / b`")
      .aten("addcdiv", kPointwise);
  ops.add(kEveryForm, "neg|negative(input)", neg)
      .doc("Negates each element.")
      .derivative({{kNegated}})
      .aten("neg", kPointwiseForFloats);
  ops.add(kEveryForm, "abs(input)", abs)
      .doc("Each element's magnitude.", "", "`g * sign(x)`")
      .derivative(from_input([](T g, T x) { return g * sign(x); }))
      .aten("abs", kPointwiseForFloats);
  ops.add(kEveryForm, "sign(input)", sign)
      .doc("1, -1 or 0 for each element, and 0 for NaN.")
      .derivative({{kFlat}})
      .traced()
      .aten("sign", kPointwiseForFloats);
  declare_extremes(ops);
  declare_powers(ops);
}

}  // namespace samebits::table
