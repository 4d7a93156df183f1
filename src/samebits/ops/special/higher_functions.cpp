// The entries of the special functions that ops/scalar computes: on the host, in float64, and rounded once.

#include <array>
#include <string>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/host_loops.h"
#include "samebits/ops/scalar/bessel.h"
#include "samebits/ops/scalar/gamma.h"
#include "samebits/ops/scalar/polynomials.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/table/table.h"

namespace samebits::table {
namespace {

using scalar::Chebyshev;

template <double (*kFunction)(double)>
Tensor of_each(T x) {
  return internal::map_on_host({x}, x.dtype(), [](const double* in, std::int64_t /*i*/) { return kFunction(in[0]); });
}

template <double (*kFunction)(int, double), int kOrder>
Tensor of_order(T x) {
  return internal::map_on_host({x}, x.dtype(),
                               [](const double* in, std::int64_t /*i*/) { return kFunction(kOrder, in[0]); });
}

// The table has made tensors of both operands.
template <double (*kFunction)(double, double)>
Tensor of_pairs(const Operand& a, const Operand& b) {
  return internal::map_on_host({a.tensor(), b.tensor()}, a.tensor().dtype(),
                               [](const double* in, std::int64_t /*i*/) { return kFunction(in[0], in[1]); });
}

// Calls another entry, so that a gradient has a derivative in turn.
template <class... Arguments>
Tensor entry(std::string_view name, const Arguments&... arguments) {
  return std::get<Tensor>(function_of(name, 0)(std::array{box(arguments)...}));
}

// The slope of J1, I1 or the scaled I1 is a function of order 0 less `value / x`, which is 1/2 at 0.
Tensor over_argument(T value, T x) { return where(eq(x, 0), 0.5, value / where(eq(x, 0), 1, x)); }

Tensor no_gradient_of_parameter(T /*g*/, T /*a*/, T /*b*/) {
  throw NotImplementedError("igamma, igammac and zeta have no derivative by their first argument");
}

Tensor gamma_density(T g, T a, T x) {
  const Tensor shape = to(a, DType::Float64);
  const Tensor point = to(x, DType::Float64);
  return g * to(exp(entry("xlogy", shape - 1, point) - point - entry("lgamma", shape)), g.dtype());
}

void declare_modified_bessel(Table& ops) {
  constexpr std::string_view kRegular = "the power series below 20, and then Hankel's asymptotic series";
  constexpr std::string_view kSingular = "the power series up to 1, the trapezoidal rule below 20, and then Hankel's";
  ops.elementwise(kEveryForm | kSpecial, "i0(input)", Takes::AsFloats, of_order<scalar::bessel_i, 0>)
      .doc("The modified Bessel function of the first kind and order 0.", kRegular, "`g * i1(x)`")
      .gradient([](T g, T x) { return g * entry("i1", x); })
      .aten("i0 special_modified_bessel_i0", kPointwise)
      .define(kSpecial, "modified_bessel_i0(input)", [](T x) { return entry("i0", x); });
  ops.elementwise(kSpecial, "i1|modified_bessel_i1(input)", Takes::AsFloats, of_order<scalar::bessel_i, 1>)
      .doc("The modified Bessel function of the first kind and order 1.", "as `i0`")
      .gradient([](T g, T x) { return g * (entry("i0", x) - over_argument(entry("i1", x), x)); })
      .aten("special_i1 special_modified_bessel_i1", kPointwise);
  ops.elementwise(kSpecial, "i0e(input)", Takes::AsFloats, of_order<scalar::scaled_bessel_i, 0>)
      .doc("`exp(-abs(x)) * i0(x)`, without overflow.", "as `i0`")
      .gradient([](T g, T x) { return g * (entry("i1e", x) - sign(x) * entry("i0e", x)); })
      .aten("special_i0e", kPointwise);
  ops.elementwise(kSpecial, "i1e(input)", Takes::AsFloats, of_order<scalar::scaled_bessel_i, 1>)
      .doc("`exp(-abs(x)) * i1(x)`, without overflow.", "as `i0`")
      .gradient([](T g, T x) {
        const Tensor y = entry("i1e", x);
        return g * (entry("i0e", x) - sign(x) * y - over_argument(y, x));
      })
      .aten("special_i1e", kPointwise);
  ops.elementwise(kSpecial, "modified_bessel_k0(input)", Takes::AsFloats, of_order<scalar::bessel_k, 0>)
      .doc("The modified Bessel function of the second kind and order 0.", kSingular)
      .gradient([](T g, T x) { return -g * entry("modified_bessel_k1", x); })
      .aten("special_modified_bessel_k0", kPointwise);
  ops.elementwise(kSpecial, "modified_bessel_k1(input)", Takes::AsFloats, of_order<scalar::bessel_k, 1>)
      .doc("The modified Bessel function of the second kind and order 1.", "as `modified_bessel_k0`")
      .gradient([](T g, T x) { return -g * (entry("modified_bessel_k0", x) + entry("modified_bessel_k1", x) / x); })
      .aten("special_modified_bessel_k1", kPointwise);
  ops.elementwise(kSpecial, "scaled_modified_bessel_k0(input)", Takes::AsFloats, of_order<scalar::scaled_bessel_k, 0>)
      .doc("`exp(x) * modified_bessel_k0(x)`, without underflow.", "as `modified_bessel_k0`")
      .gradient(
          [](T g, T x) { return g * (entry("scaled_modified_bessel_k0", x) - entry("scaled_modified_bessel_k1", x)); })
      .aten("special_scaled_modified_bessel_k0", kPointwise);
  ops.elementwise(kSpecial, "scaled_modified_bessel_k1(input)", Takes::AsFloats, of_order<scalar::scaled_bessel_k, 1>)
      .doc("`exp(x) * modified_bessel_k1(x)`, without underflow.", "as `modified_bessel_k0`")
      .gradient([](T g, T x) {
        return g * (entry("scaled_modified_bessel_k1", x) * (1 - 1 / x) - entry("scaled_modified_bessel_k0", x));
      })
      .aten("special_scaled_modified_bessel_k1", kPointwise);
}

void declare_oscillating(Table& ops) {
  constexpr std::string_view kWaves = "the power series below 2, the trapezoidal rule below 20, and then Hankel's";
  ops.elementwise(kSpecial, "bessel_j0(input)", Takes::AsFloats, of_order<scalar::bessel_j, 0>)
      .doc("The Bessel function of the first kind and order 0.", kWaves)
      .gradient([](T g, T x) { return -g * entry("bessel_j1", x); })
      .aten("special_bessel_j0", kPointwise);
  ops.elementwise(kSpecial, "bessel_j1(input)", Takes::AsFloats, of_order<scalar::bessel_j, 1>)
      .doc("The Bessel function of the first kind and order 1.", "as `bessel_j0`")
      .gradient([](T g, T x) { return g * (entry("bessel_j0", x) - over_argument(entry("bessel_j1", x), x)); })
      .aten("special_bessel_j1", kPointwise);
  ops.elementwise(kSpecial, "bessel_y0(input)", Takes::AsFloats, of_order<scalar::bessel_y, 0>)
      .doc("The Bessel function of the second kind and order 0.", "as `bessel_j0`")
      .gradient([](T g, T x) { return -g * entry("bessel_y1", x); })
      .aten("special_bessel_y0", kPointwise);
  ops.elementwise(kSpecial, "bessel_y1(input)", Takes::AsFloats, of_order<scalar::bessel_y, 1>)
      .doc("The Bessel function of the second kind and order 1.", "as `bessel_j0`")
      .gradient([](T g, T x) { return g * (entry("bessel_y0", x) - entry("bessel_y1", x) / x); })
      .aten("special_bessel_y1", kPointwise);
  ops.elementwise(kSpecial, "spherical_bessel_j0(input)", Takes::AsFloats, of_each<scalar::spherical_bessel_j0>)
      .doc("The spherical Bessel function of the first kind and order 0.", "`sin(x) / x`")
      .gradient([](T g, T x) { return g * where(eq(x, 0), 0, (cos(x) - entry("spherical_bessel_j0", x)) / x); })
      .aten("special_spherical_bessel_j0", kPointwise);
  ops.elementwise(kSpecial, "airy_ai(input)", Takes::AsFloats, of_each<scalar::airy_ai>)
      .doc("The Airy function Ai.", "Taylor's series at the next integer between -9 and 9, and Hankel's outside")
      .gradient([](T /*g*/, T /*x*/) -> Tensor { throw NotImplementedError("airy_ai has no derivative"); })
      .aten("special_airy_ai", kPointwise);
}

void declare_incomplete_gamma(Table& ops) {
  ops.elementwise(kEveryForm, "igamma(input, other)", Takes::AsFloats, of_pairs<scalar::lower_gamma>)
      .doc("The regularised lower incomplete gamma function of the shape `input`, at `other`.",
           "the power series up to `a + 1` and Legendre's continued fraction beyond, or near an `a` above 1000 the "
           "trapezoidal rule",
           "for `other` alone, `g` times the density")
      .gradient(no_gradient_of_parameter, gamma_density)
      .aten("igamma", kPointwise)
      .define(kSpecial, "gammainc(input, other)", [](T a, T x) { return entry("igamma", a, x); });
  ops.elementwise(kEveryForm, "igammac(input, other)", Takes::AsFloats, of_pairs<scalar::upper_gamma>)
      .doc("`1 - igamma(input, other)`, without cancellation.", "as `igamma`")
      .gradient(no_gradient_of_parameter, [](T g, T a, T x) { return gamma_density(-g, a, x); })
      .aten("igammac", kPointwise)
      .define(kSpecial, "gammaincc(input, other)", [](T a, T x) { return entry("igammac", a, x); });
  ops.elementwise(kSpecial, "zeta(input, other)", Takes::AsFloats, of_pairs<scalar::zeta>)
      .doc("Hurwitz's zeta function: the sum of `(other + k) ** -input` over `k` from 0.",
           "Euler and Maclaurin's formula", "for `other` alone, `-g * s * zeta(s + 1, q)`")
      .gradient(no_gradient_of_parameter, [](T g, T s, T q) { return -g * s * entry("zeta", s + 1, q); })
      .aten("special_zeta", kPointwise);
}

template <Chebyshev kKind, bool kIsShifted>
double chebyshev_of(double x, double degree) {
  return scalar::chebyshev(kKind, kIsShifted ? 2 * x - 1 : x, degree);
}

void add_polynomial(Table& ops, const std::string& name, Function formula, std::string_view summary) {
  const auto refuse = [](T /*g*/, T /*x*/, T /*n*/) -> Tensor {
    throw NotImplementedError("the orthogonal polynomials have no derivative");
  };
  ops.elementwise(kSpecial, name + "(input, n)", Takes::AsFloats, formula)
      .doc(summary, "the three-term recurrence")
      .gradient(refuse, refuse)
      .aten("special_" + name, kPointwise);
}

void declare_polynomials(Table& ops) {
  add_polynomial(ops, "chebyshev_polynomial_t", of_pairs<chebyshev_of<Chebyshev::T, false>>,
                 "Chebyshev's polynomial of the first kind. Above degree 64 all four kinds use `acos` where they can.");
  add_polynomial(ops, "chebyshev_polynomial_u", of_pairs<chebyshev_of<Chebyshev::U, false>>,
                 "Chebyshev's polynomial of the second kind.");
  add_polynomial(ops, "chebyshev_polynomial_v", of_pairs<chebyshev_of<Chebyshev::V, false>>,
                 "Chebyshev's polynomial of the third kind.");
  add_polynomial(ops, "chebyshev_polynomial_w", of_pairs<chebyshev_of<Chebyshev::W, false>>,
                 "Chebyshev's polynomial of the fourth kind.");
  add_polynomial(ops, "shifted_chebyshev_polynomial_t", of_pairs<chebyshev_of<Chebyshev::T, true>>,
                 "`chebyshev_polynomial_t` at `2 * x - 1`.");
  add_polynomial(ops, "shifted_chebyshev_polynomial_u", of_pairs<chebyshev_of<Chebyshev::U, true>>,
                 "`chebyshev_polynomial_u` at `2 * x - 1`.");
  add_polynomial(ops, "shifted_chebyshev_polynomial_v", of_pairs<chebyshev_of<Chebyshev::V, true>>,
                 "`chebyshev_polynomial_v` at `2 * x - 1`.");
  add_polynomial(ops, "shifted_chebyshev_polynomial_w", of_pairs<chebyshev_of<Chebyshev::W, true>>,
                 "`chebyshev_polynomial_w` at `2 * x - 1`.");
  add_polynomial(ops, "hermite_polynomial_h", of_pairs<scalar::hermite_h>, "The physicists' Hermite polynomial.");
  add_polynomial(ops, "hermite_polynomial_he", of_pairs<scalar::hermite_he>, "The probabilists' Hermite polynomial.");
  add_polynomial(ops, "laguerre_polynomial_l", of_pairs<scalar::laguerre>, "Laguerre's polynomial.");
  add_polynomial(ops, "legendre_polynomial_p", of_pairs<scalar::legendre>, "Legendre's polynomial.");
}

Tensor kaiser(std::int64_t length, bool periodic, double beta, OptionalDType dtype, OptionalDevice device) {
  SAMEBITS_CHECK(length >= 0, "kaiser_window: expected a length of at least 0, got {}", length);
  SAMEBITS_CHECK(is_floating(dtype.value_or(DType::Float32)), "kaiser_window: expected a floating-point dtype, got {}",
                 to_string(*dtype));
  const DeviceGuard placed(device);
  if (length == 1) return ones({1}, dtype.value_or(DType::Float32));
  const std::int64_t span = periodic ? length : length - 1;
  const Tensor n = arange(length, DType::Float64);
  const Tensor peak = abs(full({}, beta, DType::Float64));
  const Tensor x = sqrt(n * (span - n)) * 2 / span * peak;
  return to(entry("i0e", x) / entry("i0e", peak) * exp(x - peak), dtype.value_or(DType::Float32));
}

}  // namespace

void declare_higher_functions(Table& ops) {
  declare_modified_bessel(ops);
  declare_oscillating(ops);
  declare_incomplete_gamma(ops);
  declare_polynomials(ops);
  ops.add(kFactory | kFunction, "kaiser_window(window_length, periodic=True, beta=12.0, *, dtype=None)", kaiser)
      .doc("Kaiser's window.", "in float64, `i0e(x) / i0e(beta) * exp(x - beta)`");
}

}  // namespace samebits::table
