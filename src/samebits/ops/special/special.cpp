// The inverse error function, the gamma family and their kin. All are computed in float64 and rounded once.

#include <array>
#include <numbers>
#include <span>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/host_loops.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/scalar/gamma.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"

namespace samebits::table {
namespace {

using internal::kInfinity;
using std::numbers::pi;

constexpr double kRootPi = 1.772453850905516;
constexpr double kLogPi = 1.1447298858494002;
constexpr double kHalfLogTwoPi = 0.9189385332046728;
// How far an argument is moved up for a series in the Bernoulli numbers to reach float64's precision.
constexpr int kShift = 10;

// B(2), B(4) and so on, each over `divisor(n)` with n from 0, in one rounding.
template <class Divisor>
constexpr std::array<double, 8> bernoulli_over(Divisor divisor) {
  constexpr std::array<double, 8> kNumerators{1, -1, 1, -1, 5, -691, 7, -3617};
  constexpr std::array<double, 8> kDenominators{6, 30, 42, 30, 66, 2730, 6, 510};
  std::array<double, 8> numbers{};
  for (int n = 0; n < 8; ++n) numbers[n] = kNumerators[n] / (kDenominators[n] * divisor(n));
  return numbers;
}

// The lowest power comes first.
Tensor polynomial(T x, std::span<const double> coefficients) {
  Tensor total = full_like(x, coefficients.back());
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) total = fma(total, x, coefficients[i]);
  return total;
}

template <Tensor (*kFormula)(T)>
Tensor in_float64(T x) {
  return to(kFormula(to(x, DType::Float64)), x.dtype());
}

// The gradient of a function whose slope is `kSlope`.
template <Tensor (*kSlope)(T)>
Tensor with_slope(T g, T x) {
  return g * in_float64<kSlope>(x);
}

// The x >= 0 with erf(x) = y and erfc(x) = rest: Winitzki's estimate, and then three of Halley's steps.
Tensor inverse_error(T y, T rest) {
  const Tensor logarithm = log(rest * (1 + y));
  const Tensor middle = logarithm * 0.5 + 2 / (pi * 0.147);
  // The branch not taken gets a harmless argument: its gradient of 0 must not meet an infinity.
  const Tensor is_small = y < 0.05;
  Tensor x =
      where(is_small, y * (kRootPi / 2), sqrt(where(is_small, 1, sqrt(middle * middle - logarithm / 0.147) - middle)));
  for (int i = 0; i < 3; ++i) {
    const Tensor half_growth = exp(x * x * 0.5);
    const Tensor step = where(y < 0.5, erf(x) - y, rest - erfc(x)) * half_growth * half_growth * (kRootPi / 2);
    x = x - step / fma(x, step, 1);
  }
  return where(eq(rest, 0), kInfinity, x);
}

Tensor inverse_erf(T y) { return where(eq(y, 0), y, inverse_error(abs(y), 1 - abs(y)) * sign(y)); }
Tensor inverse_erf_slope(T y) { return exp(square(inverse_erf(y))) * (kRootPi / 2); }

Tensor normal_quantile(T p) {
  const Tensor y = p * 2 - 1;
  return inverse_error(abs(y), minimum(p, 1 - p) * 2) * sign(y) * std::numbers::sqrt2;
}
Tensor normal_quantile_slope(T p) { return exp(square(normal_quantile(p)) * 0.5) * (kRootPi * std::numbers::sqrt2); }

// The asymptotic series of erfcx(x) * x * sqrt(pi) in 1 / (2 x^2), which serves from kFarTail on.
constexpr double kFarTail = 12;
constexpr std::array<double, 12> kTailSeries{1,     -1,      3,       -15,       105,       -945,
                                             10395, -135135, 2027025, -34459425, 654729075, -13749310575};

Tensor scaled_erfc(T x) {
  const Tensor is_near = x < kFarTail;
  const Tensor near = where(is_near, x, 0);
  const Tensor far = where(is_near, kFarTail, x);
  return where(is_near, exp(near * near) * erfc(near), polynomial(0.5 / (far * far), kTailSeries) / (far * kRootPi));
}

// 2 x erfcx(x) - 2 / sqrt(pi). In the tail those cancel, as the series' first term.
Tensor scaled_erfc_slope(T x) {
  const Tensor is_near = x < kFarTail;
  const Tensor far = where(is_near, kFarTail, x);
  const Tensor small = 0.5 / (far * far);
  const Tensor tail = polynomial(small, std::span(kTailSeries).subspan(1)) * small * (2 / kRootPi);
  return where(is_near, x * 2 * scaled_erfc(x) - 2 / kRootPi, tail);
}

Tensor log_normal_cdf(T x) {
  const Tensor t = x * (std::numbers::sqrt2 / 2);
  return where(x < -1, log(scaled_erfc(-t) * 0.5) - t * t, log1p(erfc(t) * -0.5));
}
Tensor log_normal_cdf_slope(T x) {
  return (std::numbers::sqrt2 / kRootPi) / scaled_erfc(x * (-std::numbers::sqrt2 / 2));
}

// Stirling's series at a shifted argument, and reflection for a negative one.
Tensor log_gamma(T x) {
  constexpr auto kSeries = bernoulli_over([](int n) { return (2 * n + 2) * (2 * n + 1); });
  const Tensor z = where(x < 0, 1 - x, x);
  const Tensor is_small = z < kShift;
  Tensor product = z;
  for (int k = 1; k < kShift; ++k) product = product * (z + k);
  const Tensor w = where(is_small, z + kShift, z);
  const Tensor series = polynomial(1 / (w * w), kSeries) / w;
  const Tensor value = (w - 0.5) * (log(w) - 1) + (kHalfLogTwoPi - 0.5) + series - log(where(is_small, product, 1));
  const Tensor reflected = kLogPi - log(abs(sin((x - round(x)) * pi))) - value;
  return where(isinf(x), kInfinity, where(eq(x, 1) | eq(x, 2), 0, where(x < 0, reflected, value)));
}

// What the reflection formulas take of x. Where they are not used, it is a number at which they are finite.
Tensor reflected_fraction(T x) { return where(x < 0, x - round(x), 0.25); }

Tensor digamma_formula(T x) {
  constexpr auto kSeries = bernoulli_over([](int n) { return 2 * n + 2; });
  const Tensor z = where(x < 0, 1 - x, x);
  const Tensor w = z + kShift;
  const Tensor inverse_square = 1 / (w * w);
  Tensor value = log(w) - 0.5 / w - polynomial(inverse_square, kSeries) * inverse_square;
  for (int k = kShift - 1; k > 0; --k) value = value - 1 / (z + k);
  value = value - 1 / z;
  const Tensor fraction = reflected_fraction(x);
  return where(x < 0, where(eq(fraction, 0), internal::kNan, value - pi / tan(fraction * pi)), value);
}

Tensor trigamma_formula(T x) {
  constexpr auto kSeries = bernoulli_over([](int /*n*/) { return 1; });
  const Tensor z = where(x < 0, 1 - x, x);
  const Tensor w = z + kShift;
  Tensor value = (1 + (0.5 + polynomial(1 / (w * w), kSeries) / w) / w) / w;
  for (int k = kShift - 1; k >= 0; --k) value = value + 1 / square(z + k);
  return where(x < 0, square(pi / sin(reflected_fraction(x) * pi)) - value, value);
}

Tensor polygamma_formula(std::int64_t order, T x) {
  SAMEBITS_CHECK(order >= 0, "polygamma: expected an order of at least 0, got {}", order);
  if (order > 1) {
    return internal::map_on_host(
        {x}, x.dtype(), [order](const double* in, std::int64_t /*i*/) { return scalar::polygamma(order, in[0]); });
  }
  return order == 0 ? in_float64<digamma_formula>(x) : in_float64<trigamma_formula>(x);
}

Tensor polygamma_op(std::int64_t order, T x) {
  return std::get<Tensor>(function_of("polygamma", 0)(std::array{box(order), box(x)}));
}

// The sum of `kFormula` over x, x - 1/2 and so on, for p terms.
template <Tensor (*kFormula)(T)>
Tensor sum_over_halves(T x, std::int64_t p) {
  SAMEBITS_CHECK(p >= 1, "mvlgamma: expected a p of at least 1, got {}", p);
  return sum(kFormula(unsqueeze(to(x, DType::Float64), -1) - arange(p, DType::Float64) * 0.5), {-1});
}

Tensor multivariate_log_gamma(T x, std::int64_t p) {
  const auto terms = static_cast<double>(p);
  return to(sum_over_halves<log_gamma>(x, p) + terms * (terms - 1) * kLogPi / 4, x.dtype());
}

}  // namespace

void declare_special(Table& ops) {
  ops.elementwise(kEveryForm | kSpecial, "erfinv(input)", Takes::AsFloats, in_float64<inverse_erf>)
      .doc("The inverse of `erf`.", "in float64, Winitzki's estimate and three of Halley's steps")
      .gradient(with_slope<inverse_erf_slope>)
      .aten("erfinv", kPointwise);
  ops.elementwise(kSpecial, "ndtri(input)", Takes::AsFloats, in_float64<normal_quantile>)
      .doc("The quantile function of the standard normal distribution.", "as `erfinv`")
      .gradient(with_slope<normal_quantile_slope>)
      .aten("special_ndtri", kPointwise);
  ops.elementwise(kSpecial, "erfcx(input)", Takes::AsFloats, in_float64<scaled_erfc>)
      .doc("`exp(x * x) * erfc(x)`, without overflow.",
           "in float64, as written below 12, and then an asymptotic series")
      .gradient(with_slope<scaled_erfc_slope>)
      .aten("special_erfcx", kPointwise);
  ops.elementwise(kSpecial, "log_ndtr(input)", Takes::AsFloats, in_float64<log_normal_cdf>)
      .doc("The logarithm of the standard normal distribution function.",
           "in float64, from `erfcx` below -1, and otherwise from `erfc`")
      .gradient(with_slope<log_normal_cdf_slope>)
      .aten("special_log_ndtr", kPointwise);
  ops.elementwise(kEveryForm, "lgamma(input)", Takes::AsFloats, in_float64<log_gamma>)
      .doc("The logarithm of the gamma function's magnitude.",
           "in float64, Stirling's series at an argument of 10 or more, and reflection below 0", "`g * digamma(x)`")
      .gradient(with_slope<digamma_formula>)
      .aten("lgamma", kPointwise);
  ops.elementwise(kEveryForm | kSpecial, "digamma(input)", Takes::AsFloats, in_float64<digamma_formula>)
      .doc("The derivative of `lgamma`.", "in float64, an asymptotic series at `x + 10`, and reflection below 0")
      .gradient(with_slope<trigamma_formula>)
      .aten("digamma", kPointwise);
  ops.elementwise(kFunction | kSpecial, "polygamma(n, input)", Takes::AsFloats, polygamma_formula)
      .doc("The derivative of order `n` of `digamma`.", "as `digamma` up to order 1, and then `n!` times `zeta`")
      .gradient([](T g, std::int64_t n, T x) { return g * polygamma_op(n + 1, x); })
      .aten("polygamma", kPointwise)
      .define(kMethod | kInPlace, "polygamma(input, n)", [](T x, std::int64_t n) { return polygamma_op(n, x); });
  ops.elementwise(kEveryForm, "mvlgamma(input, p)", Takes::AsFloats, multivariate_log_gamma)
      .doc("The logarithm of the multivariate gamma function.",
           "in float64, the sum of `lgamma(x - i / 2)` for `i` below `p`, plus `{p * (p - 1) * log(pi) / 4}`")
      .gradient([](T g, T x, std::int64_t p) { return g * to(sum_over_halves<digamma_formula>(x, p), x.dtype()); })
      .aten("mvlgamma", kPointwise);
}

}  // namespace samebits::table
