#include "registry.h"
#include "samebits/ops/activation.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/functions.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/logic.h"

namespace samebits::python {
namespace {

Tensor divide(const Operand& a, const Operand& b, std::optional<std::string_view> mode) {
  if (!mode) return div(a, b);
  const bool truncates = find_choice("rounding_mode", *mode, {"trunc", "floor"}, PyExc_RuntimeError) == 0;
  return div(a, b, truncates ? Rounding::Trunc : Rounding::Floor);
}

void bind_arithmetic(Registry& registry) {
  registry.define(kEveryForm, "add(input, other, *, alpha=1)", add);
  registry.define(kEveryForm, "sub|subtract(input, other, *, alpha=1)", sub);
  registry.define(kEveryForm, "mul|multiply(input, other)", mul);
  registry.define(kEveryForm, "div|divide(input, other, *, rounding_mode=None)", divide);
  registry.define(kEveryForm, "true_divide(input, other)", [](const Operand& a, const Operand& b) { return a / b; });
  registry.define(kEveryForm, "floor_divide(input, other)", floor_divide);
  registry.define(kEveryForm, "fmod(input, other)", fmod);
  registry.define(kEveryForm, "remainder(input, other)", remainder);
  registry.define(kEveryForm, "pow(input, exponent)", pow);
  registry.define(kFunctionAndMethod, "maximum(input, other)", maximum);
  registry.define(kFunctionAndMethod, "minimum(input, other)", minimum);
  registry.define(kEveryForm, "clamp|clip(input, min=None, max=None)", clamp);
  registry.define(kEveryForm, "clamp_min(input, min)",
                  [](const Tensor& input, const Operand& min) { return clamp(input, min); });
  registry.define(kEveryForm, "clamp_max(input, max)",
                  [](const Tensor& input, const Operand& max) { return clamp(input, {}, max); });
  registry.define(kFunction, "fma(input, other, addend)", fma);
  registry.define(kEveryForm, "lerp(input, end, weight)", lerp);
  registry.define(kEveryForm, "addcmul(input, tensor1, tensor2, *, value=1)", addcmul);
  registry.define(kEveryForm, "addcdiv(input, tensor1, tensor2, *, value=1)", addcdiv);
  registry.define(kEveryForm, "atan2(input, other)", atan2);
  registry.define(kFunction, "result_type(tensor, other)", result_type);
  registry.define(kFunction, "promote_types(type1, type2)", promote_types);
}

void bind_unary(Registry& registry) {
#define SAMEBITS_DEFINE(Enumerator, function) registry.define(kEveryForm, #function "(input)", function);
  SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_DEFINE)
#undef SAMEBITS_DEFINE
  registry.define(kEveryForm, "rsqrt(input)", rsqrt);
  registry.define(kEveryForm, "sigmoid(input)", sigmoid);
  registry.define(kEveryForm, "relu(input)", relu);
  registry.define(kEveryForm, "neg|negative(input)", neg);
  registry.define(kEveryForm, "abs(input)", abs);
  registry.define(kEveryForm, "sign(input)", sign);
  registry.define(kEveryForm, "square(input)", square);
  registry.define(kEveryForm, "reciprocal(input)", reciprocal);
  registry.define(kEveryForm, "floor(input)", floor);
  registry.define(kEveryForm, "ceil(input)", ceil);
  registry.define(kEveryForm, "trunc(input)", trunc);
  registry.define(kEveryForm, "round(input)", round);
  registry.define(kEveryForm, "frac(input)", frac);
  registry.define(kFunctionAndMethod, "clone(input)", clone);
}

void bind_logic(Registry& registry) {
  registry.define(kEveryForm, "eq(input, other)", eq);
  registry.define(kEveryForm, "ne(input, other)", ne);
  registry.define(kEveryForm, "lt(input, other)", lt);
  registry.define(kEveryForm, "le(input, other)", le);
  registry.define(kEveryForm, "gt(input, other)", gt);
  registry.define(kEveryForm, "ge(input, other)", ge);
  registry.define(kFunctionAndMethod, "isnan(input)", isnan);
  registry.define(kFunctionAndMethod, "isinf(input)", isinf);
  registry.define(kFunctionAndMethod, "isfinite(input)", isfinite);
  registry.define(kFunctionAndMethod, "isclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)", isclose);
  registry.define(kFunctionAndMethod, "allclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)", allclose);
  registry.define(kFunctionAndMethod, "equal(input, other)", equal);

  registry.define(kEveryForm, "logical_not(input)", logical_not);
  registry.define(kEveryForm, "logical_and(input, other)", logical_and);
  registry.define(kEveryForm, "logical_or(input, other)", logical_or);
  registry.define(kEveryForm, "logical_xor(input, other)", logical_xor);
  registry.define(kEveryForm, "bitwise_not(input)", bitwise_not);
  registry.define(kEveryForm, "bitwise_and(input, other)", bitwise_and);
  registry.define(kEveryForm, "bitwise_or(input, other)", bitwise_or);
  registry.define(kEveryForm, "bitwise_xor(input, other)", bitwise_xor);
  registry.define(kEveryForm, "bitwise_left_shift(input, other)", bitwise_left_shift);
  registry.define(kEveryForm, "bitwise_right_shift(input, other)", bitwise_right_shift);

  registry.define(kFunction, "where(condition, input, other)", where);
  registry.define(
      kMethod, "where(self, condition, other)",
      [](const Tensor& self, const Tensor& condition, const Operand& other) { return where(condition, self, other); });
  registry.define(kEveryForm, "masked_fill(input, mask, value)", masked_fill);
  registry.define(kEveryForm, "nan_to_num(input, nan=0.0, posinf=None, neginf=None)", nan_to_num);
  registry.define(kEveryForm, "tril(input, diagonal=0)", tril);
  registry.define(kEveryForm, "triu(input, diagonal=0)", triu);
}

}  // namespace

void bind_elementwise(Registry& registry) {
  bind_arithmetic(registry);
  bind_unary(registry);
  bind_logic(registry);
  registry.define(kMethod, "copy_(self, src, non_blocking=False)",
                  [](const Tensor& self, const Operand& source, bool /*non_blocking*/) {
                    return source.is_tensor() ? copy_(self, source.tensor()) : fill_(self, source);
                  });
  registry.define(kMethod, "fill_(self, value)", fill_);
  registry.define(kMethod, "zero_(self)", zero_);
  registry.define(
      kFunction, "_update(input, result, op)",
      [](const Tensor& input, const Tensor& result, std::string_view op) { return update_(op, input, result); });
}

}  // namespace samebits::python
