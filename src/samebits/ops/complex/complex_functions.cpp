// Division and the elementary functions of complex numbers, as docs/reference/complex.md defines them. The inverse
// functions follow Kahan's "Branch cuts for complex elementary functions", so the sign of a zero picks a cut's side.

#include <numbers>

#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/tensor/gate.h"

namespace samebits::internal {
namespace {

// The parts of x + iy.
struct Parts {
  Tensor x;
  Tensor y;

  static Parts of(const Tensor& z, DType dtype) { return {to(real_part(z), dtype), to(imaginary_part(z), dtype)}; }
  Parts swapped() const { return {y, x}; }
};

Tensor with_sign_of(const Tensor& magnitude, const Tensor& sign) {
  return where((sign < 0) | (1 / sign < 0), -magnitude, magnitude);
}

// A product in which an exact 0 in `factor` wins over an infinity.
Tensor unless_zero(const Tensor& large, const Tensor& factor) {
  return where(eq(factor, 0) & isinf(large), factor, large * factor);
}

Tensor modulus(const Parts& z) {
  const Tensor larger = maximum(abs(z.x), abs(z.y));
  const Tensor ratio = where(eq(larger, 0), 0, minimum(abs(z.x), abs(z.y)) / larger);
  return where(isinf(z.x) | isinf(z.y), kInfinity, larger * sqrt(fma(ratio, ratio, 1)));
}

// Smith's rule, which divides through by the divisor's larger part.
Parts quotient(const Parts& a, const Parts& b) {
  const Tensor is_wide = abs(b.x) >= abs(b.y);
  const Tensor large = where(is_wide, b.x, b.y);
  const Tensor small = where(is_wide, b.y, b.x);
  const Tensor is_zero = eq(large, 0);
  const Tensor ratio = small / large;
  const Tensor scale = fma(small, ratio, large);
  const Tensor x = where(is_wide, fma(a.y, ratio, a.x), fma(a.x, ratio, a.y));
  const Tensor y = where(is_wide, fma(-a.x, ratio, a.y), fma(a.y, ratio, -a.x));
  const Tensor divisor = where(is_zero, abs(large), scale);
  return {where(is_zero, a.x, x) / divisor, where(is_zero, a.y, y) / divisor};
}

Parts rotated(const Tensor& length, const Tensor& angle) {
  const Tensor finite_angle = where(eq(length, 0) & ~isfinite(angle), 0, angle);
  return {length * cos(finite_angle), unless_zero(length, sin(finite_angle))};
}

Parts logarithm(const Parts& z) {
  const Tensor larger = maximum(abs(z.x), abs(z.y));
  const Tensor smaller = minimum(abs(z.x), abs(z.y));
  const Tensor near_one = 0.5 * log1p(fma(smaller, smaller, (larger - 1) * (larger + 1)));
  return {where((larger > 0.5) & (larger < 2), near_one, log(modulus(z))), atan2(z.y, z.x)};
}

Parts logarithm_of_one_plus(const Parts& z) {
  const Parts plain = logarithm({z.x + 1, z.y});
  const Tensor is_small = (abs(z.x) < 0.5) & (abs(z.y) < 0.5);
  return {where(is_small, 0.5 * log1p(fma(z.x, z.x + 2, z.y * z.y)), plain.x), plain.y};
}

Parts square_root(const Parts& z) {
  const Tensor larger = where(isinf(z.y), kInfinity, sqrt(0.5 * abs(z.x) + 0.5 * modulus(z)));
  const Tensor smaller = where(isinf(z.y) | eq(larger, 0), abs(z.y), abs(z.y) / (2 * larger));
  const Tensor is_left = z.x < 0;
  return {where(is_left, smaller, larger), with_sign_of(where(is_left, larger, smaller), z.y)};
}

Parts hyperbolic_sine(const Parts& z) { return {sinh(z.x) * cos(z.y), unless_zero(cosh(z.x), sin(z.y))}; }

Parts hyperbolic_tangent(const Parts& z) {
  const Tensor t = tan(z.y);
  const Tensor s = sinh(z.x);
  const Tensor secant_squared = fma(t, t, 1);
  const Tensor divisor = fma(secant_squared * s, s, 1);
  const Tensor is_far = abs(z.x) > 22;  // where tanh(x) rounds to 1, and sinh(x) squared may overflow
  return {where(is_far, sign(z.x), secant_squared * cosh(z.x) * s / divisor),
          where(is_far, 4 * t / secant_squared * exp(-2 * abs(z.x)), t / divisor)};
}

Parts inverse_sine(const Parts& z) {
  const Parts a = square_root({1 - z.x, -z.y});
  const Parts b = square_root({1 + z.x, z.y});
  return {atan2(z.x, a.x * b.x - a.y * b.y), asinh(a.x * b.y - a.y * b.x)};
}

Parts inverse_cosine(const Parts& z) {
  const Parts a = square_root({1 - z.x, -z.y});
  const Parts b = square_root({1 + z.x, z.y});
  return {2 * atan2(a.x, b.x), asinh(b.x * a.y - b.y * a.x)};
}

Parts inverse_hyperbolic_cosine(const Parts& z) {
  const Parts a = square_root({z.x - 1, z.y});
  const Parts b = square_root({z.x + 1, z.y});
  return {asinh(a.x * b.x + a.y * b.y), 2 * atan2(a.y, b.x)};
}

Parts inverse_hyperbolic_tangent(const Parts& z) {
  const Tensor x = abs(z.x);
  const Tensor distance = modulus({1 - x, z.y});
  const Tensor ratio = where(isinf(distance), 0, x / distance / distance);
  // So close to the pole, the ratio would overflow.
  const Tensor size = where(distance < 1e-100, 0.5 * log(2 / distance), 0.25 * log1p(4 * ratio));
  return {with_sign_of(size, z.x), 0.5 * atan2(z.y, 0.5 * ((1 - x) * (1 + x) - z.y * z.y))};
}

Parts power(const Parts& base, const Parts& exponent) {
  const Parts l = logarithm(base);
  const Parts result = rotated(exp(exponent.x * l.x - exponent.y * l.y), exponent.x * l.y + exponent.y * l.x);
  const Tensor is_one = eq(exponent.x, 0) & eq(exponent.y, 0);
  return {where(is_one, 1, result.x), where(is_one, 0, result.y)};
}

// An odd function's circular twin is itself with the parts exchanged on the way in and out.
Parts unary_function(graph::Op primitive, const Parts& z) {
  using graph::Op;
  using std::numbers::ln10;
  using std::numbers::ln2;
  const auto over = [](const Parts& parts, double divisor) { return Parts{parts.x / divisor, parts.y / divisor}; };
  switch (primitive) {
    case Op::Exp:
      return rotated(exp(z.x), z.y);
    case Op::Exp2:
      return rotated(exp2(z.x), z.y * ln2);
    case Op::Expm1:
      return {expm1(z.x) * cos(z.y) - 2 * square(sin(0.5 * z.y)), unless_zero(exp(z.x), sin(z.y))};
    case Op::Log:
      return logarithm(z);
    case Op::Log2:
      return over(logarithm(z), ln2);
    case Op::Log10:
      return over(logarithm(z), ln10);
    case Op::Log1p:
      return logarithm_of_one_plus(z);
    case Op::Sqrt:
      return square_root(z);
    case Op::Sinh:
      return hyperbolic_sine(z);
    case Op::Sin:
      return hyperbolic_sine(z.swapped()).swapped();
    case Op::Cosh:
      return {cosh(z.x) * cos(z.y), unless_zero(sinh(z.x), sin(z.y))};
    case Op::Cos:
      return {cosh(z.y) * cos(z.x), -unless_zero(sinh(z.y), sin(z.x))};
    case Op::Tanh:
      return hyperbolic_tangent(z);
    case Op::Tan:
      return hyperbolic_tangent(z.swapped()).swapped();
    case Op::Asin:
      return inverse_sine(z);
    case Op::Asinh:
      return inverse_sine(z.swapped()).swapped();
    case Op::Acos:
      return inverse_cosine(z);
    case Op::Acosh:
      return inverse_hyperbolic_cosine(z);
    case Op::Atanh:
      return inverse_hyperbolic_tangent(z);
    case Op::Atan:
      return inverse_hyperbolic_tangent(z.swapped()).swapped();
    default:
      return {};
  }
}

}  // namespace

Tensor complex_magnitude(const Tensor& z) {
  return run_op("complex_abs", {z}, [&] {
    const Parts parts = Parts::of(z, DType::Float64);
    if (z.dtype() == DType::Complex128) return modulus(parts);
    const Tensor length = sqrt(fma(parts.x, parts.x, parts.y * parts.y));
    return to(where(isinf(parts.x) | isinf(parts.y), kInfinity, length), DType::Float32);
  });
}

Tensor complex_function(graph::Op primitive, DType dtype, std::initializer_list<Tensor> operands) {
  const DType part_type = real_type(dtype);
  const auto parts = [&](std::size_t i, DType wide) { return Parts::of(to(operands.begin()[i], dtype), wide); };
  const Parts result = primitive == graph::Op::Div   ? quotient(parts(0, part_type), parts(1, part_type))
                       : primitive == graph::Op::Pow ? power(parts(0, DType::Float64), parts(1, DType::Float64))
                                                     : unary_function(primitive, parts(0, DType::Float64));
  return result.x.defined() ? make_complex(to(result.x, part_type), to(result.y, part_type)) : Tensor();
}

}  // namespace samebits::internal
