// Cases for the elementwise ops. Sizes leave a partial vector on every instruction set.

#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {

void add_elementwise_cases(CaseList& list) {
  list.add(kFloats, {{real({67})}, {wild({131})}},
           {SAMEBITS_CASE(exp(a)),   SAMEBITS_CASE(exp2(a)),
            SAMEBITS_CASE(expm1(a)), SAMEBITS_CASE(sin(a)),
            SAMEBITS_CASE(cos(a)),   SAMEBITS_CASE(tan(a)),
            SAMEBITS_CASE(atan(a)),  SAMEBITS_CASE(sinh(a)),
            SAMEBITS_CASE(cosh(a)),  SAMEBITS_CASE(tanh(a)),
            SAMEBITS_CASE(asinh(a)), SAMEBITS_CASE(erf(a)),
            SAMEBITS_CASE(erfc(a)),  SAMEBITS_CASE(sigmoid(a)),
            SAMEBITS_CASE(floor(a)), SAMEBITS_CASE(ceil(a)),
            SAMEBITS_CASE(trunc(a)), SAMEBITS_CASE(round(a)),
            SAMEBITS_CASE(frac(a)),  SAMEBITS_CASE(nan_to_num(a, 0.5, 7.0, -7.0))});
  list.add(kFloats, {{positive({67})}, {wild({131})}},
           {SAMEBITS_CASE(log(a)), SAMEBITS_CASE(log2(a)), SAMEBITS_CASE(log10(a)), SAMEBITS_CASE(log1p(a)),
            SAMEBITS_CASE(sqrt(a)), SAMEBITS_CASE(rsqrt(a)), SAMEBITS_CASE(reciprocal(a))});
  list.add(
      kFloats, {{unit({67})}, {wild({131})}},
      {SAMEBITS_CASE(asin(a)), SAMEBITS_CASE(acos(a)), SAMEBITS_CASE(atanh(a)), SAMEBITS_CASE(acosh(reciprocal(a)))});
  list.add(kFloats, {{positive({67})}},
           {SAMEBITS_CASE(pow(a, 2)), SAMEBITS_CASE(pow(a, 3)), SAMEBITS_CASE(pow(a, 0.5)), SAMEBITS_CASE(pow(a, -1)),
            SAMEBITS_CASE(pow(a, 1.7)), SAMEBITS_CASE(pow(1.7, a))});
  list.add(
      kFloats, {{real({67})}},
      {SAMEBITS_CASE(relu6(a * 4)), SAMEBITS_CASE(hardtanh(a)), SAMEBITS_CASE(leaky_relu(a, 0.1)),
       SAMEBITS_CASE(elu(a, 0.7)), SAMEBITS_CASE(gelu(a)), SAMEBITS_CASE(gelu(a, GeluApproximation::Tanh)),
       SAMEBITS_CASE(silu(a)), SAMEBITS_CASE(mish(a)), SAMEBITS_CASE(softplus(a, 1.5)), SAMEBITS_CASE(logsigmoid(a))});
  list.add(kFloats, {{real({5, 14})}}, {SAMEBITS_CASE(glu(a))});
  list.add(kNumbers, {{real({67})}, {wild({131})}},
           {SAMEBITS_CASE(neg(a)), SAMEBITS_CASE(abs(a)), SAMEBITS_CASE(square(a)), SAMEBITS_CASE(relu(a)),
            SAMEBITS_CASE(clamp(a, 1, 2))});
  list.add(kNumbers, {{real({67})}}, {SAMEBITS_CASE(sign(a))});
  list.add(kFloats, {{wild({131})}}, {SAMEBITS_CASE(isnan(a)), SAMEBITS_CASE(isinf(a)), SAMEBITS_CASE(isfinite(a))});
  // A wild column and row meet in every pair of special values.
  list.add(kNumbers, {{real({67}), real({67})}, {wild({15, 1}), wild({19})}},
           {SAMEBITS_CASE(add(a, b)), SAMEBITS_CASE(sub(a, b)), SAMEBITS_CASE(mul(a, b)), SAMEBITS_CASE(maximum(a, b)),
            SAMEBITS_CASE(minimum(a, b))});
  list.add(kFloats, {{positive({67}), real({67})}, {wild({15, 1}), wild({19})}},
           {SAMEBITS_CASE(div(a, b)), SAMEBITS_CASE(pow(a, b)), SAMEBITS_CASE(atan2(a, b))});
  list.add(kEveryDType, {{wild({15, 1}), wild({19})}},
           {SAMEBITS_CASE(eq(a, b)), SAMEBITS_CASE(ne(a, b)), SAMEBITS_CASE(lt(a, b)), SAMEBITS_CASE(le(a, b)),
            SAMEBITS_CASE(gt(a, b)), SAMEBITS_CASE(ge(a, b))});
  list.add(kNumbers, {{real({67}), positive({67})}},
           {SAMEBITS_CASE(add(a, b, 3)), SAMEBITS_CASE(fmod(a, b)), SAMEBITS_CASE(remainder(a, b)),
            SAMEBITS_CASE(floor_divide(a, b)), SAMEBITS_CASE(div(a, b, Rounding::Trunc))});
  list.add(kWideFloats, {{wild({15, 1}), wild({19})}},
           {SAMEBITS_CASE(fmod(a, b)), SAMEBITS_CASE(isclose(a, b, 0.3, 0.1))});
  list.add(kFloats, {{real({5, 13}), real({13}), positive({5, 1})}},
           {SAMEBITS_CASE(fma(a, b, c)), SAMEBITS_CASE(lerp(a, b, c)), SAMEBITS_CASE(addcmul(a, b, c, 0.3)),
            SAMEBITS_CASE(addcdiv(a, b, c, 0.3)), SAMEBITS_CASE(clamp(a, b, c))});
  // A compiler that contracts would round these once less.
  list.add(kWideFloats, {{real({5, 13}), real({13}), positive({5, 1})}},
           {SAMEBITS_CASE(a * b + c), SAMEBITS_CASE(tanh(a * 0.3 - b * c) / c)});
  list.add(kWideFloats, {{real({67}), real({67})}},
           {SAMEBITS_CASE(full({1}, equal(a, b))), SAMEBITS_CASE(full({1}, allclose(a, b, 0.0, 7.0)))});
  list.add(kIntegers, {{real({67}), positive({67})}}, {SAMEBITS_CASE(pow(a, b)), SAMEBITS_CASE(div(a, b))});
  list.add(kIntegers, {{wild({67}), indices({67}, 8)}},
           {SAMEBITS_CASE(bitwise_left_shift(a, to(b, dtype))), SAMEBITS_CASE(bitwise_right_shift(a, to(b, dtype)))});
  list.add(kBits, {{wild({67}), wild({67})}},
           {SAMEBITS_CASE(bitwise_not(a)), SAMEBITS_CASE(bitwise_and(a, b)), SAMEBITS_CASE(bitwise_or(a, b)),
            SAMEBITS_CASE(bitwise_xor(a, b)), SAMEBITS_CASE(logical_not(a)), SAMEBITS_CASE(logical_and(a, b)),
            SAMEBITS_CASE(logical_or(a, b)), SAMEBITS_CASE(logical_xor(a, b))});
  list.add(kEveryDType, {{real({5, 13}), real({13}), mask({5, 13})}},
           {SAMEBITS_CASE(where(c, a, b)), SAMEBITS_CASE(masked_fill(a, c, 1) + b), SAMEBITS_CASE(copy_(clone(a), b)),
            SAMEBITS_CASE(zeros({2}, result_type(a, 2.5)))});
  list.add(
      kEveryDType, {{wild({131})}},
      {SAMEBITS_CASE(to(a, DType::Bool)), SAMEBITS_CASE(to(a, DType::UInt8)), SAMEBITS_CASE(to(a, DType::Int32)),
       SAMEBITS_CASE(to(a, DType::Int64)), SAMEBITS_CASE(to(a, DType::Float16)), SAMEBITS_CASE(to(a, DType::BFloat16)),
       SAMEBITS_CASE(to(a, DType::Float32)), SAMEBITS_CASE(to(a, DType::Float64))});
  list.add(kFloats, {{real({5, 13}), positive({13})}},
           {SAMEBITS_CASE(add_(clone(a), b, 0.3)), SAMEBITS_CASE(sub_(clone(a), b)), SAMEBITS_CASE(mul_(clone(a), b)),
            SAMEBITS_CASE(div_(clone(a), b)), SAMEBITS_CASE(update_("mul_", clone(a), a * b))});
  list.add(kEveryDType, {{real({5, 13})}}, {SAMEBITS_CASE(fill_(clone(a), 1)), SAMEBITS_CASE(zero_(clone(a)))});
}

}  // namespace samebits::selftest
