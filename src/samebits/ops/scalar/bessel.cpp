// Three methods cover all arguments, and none needs fitted coefficients: the power series near 0, Hankel's asymptotic
// series far from it, and between them the trapezoidal rule for
//
//   exp(z) K(z) = the integral over all s of exp(-s^2) (1 + order s^2 / z) / sqrt(2 z + s^2),
//
// whose error falls exponentially with the step. J and Y are the two parts of K at z = -i x.

#include "samebits/ops/scalar/bessel.h"

#include <array>
#include <cstddef>
#include <numbers>

#include "samebits/ops/scalar/elementary.h"

namespace samebits::scalar {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;

// From here on the asymptotic series' smallest term is negligible.
constexpr double kHankelFrom = 20;

struct PowerSeries {
  double regular = 0;   // J or I
  double weighted = 0;  // the same terms, times the mean of digamma(k + 1) and digamma(k + order + 1)
};

// `sign` is -1 for J and 1 for I.
PowerSeries power_series(int order, double x, double sign) {
  const double ratio = sign * x * x / 4;
  double term = order == 0 ? 1 : x / 2;
  double weight = order * 0.5 - std::numbers::egamma;
  PowerSeries sums;
  for (double k = 1; abs(term) > abs(sums.regular) * kNegligible; ++k) {
    sums.regular += term;
    sums.weighted += term * weight;
    const double inverse = 1 / (k * (k + order));
    term *= ratio * inverse;
    weight += (k + order * 0.5) * inverse;
  }
  return sums;
}

// The parts of a complex number, or the even and the odd terms of a series.
struct Parts {
  double first = 0;
  double second = 0;
};

// Hankel's series in 1 / x, or with `is_imaginary` in i / x. It stops at its smallest term.
Parts hankel_series(double order, double x, bool is_imaginary) {
  Parts sums{1, 0};
  double term = 1;
  for (int k = 1; k < 2 * x && abs(term) > kNegligible; ++k) {
    term *= (4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
    (k % 2 == 0 ? sums.first : sums.second) += is_imaginary && k % 4 >= 2 ? -term : term;
  }
  return sums;
}

struct GaussianNode {
  double square;
  double weight;
};

// The trapezoidal rule for an even function times exp(-s^2), with the smallest terms first.
const std::array<GaussianNode, 36>& gaussian_nodes() {
  static const auto kNodes = [] {
    constexpr double kStep = 0.1875;
    std::array<GaussianNode, 36> nodes{};
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const double s = static_cast<double>(nodes.size() - 1 - i) * kStep;
      nodes[i] = {s * s, exp(-s * s) * (s == 0 ? kStep : 2 * kStep)};
    }
    return nodes;
  }();
  return kNodes;
}

// exp(z) K(z) at z = -i x, for x of 2 or more.
Parts scaled_k_on_imaginary_axis(int order, double x) {
  if (x >= kHankelFrom) {
    const auto [real, imaginary] = hankel_series(order, x, true);
    const double scale = sqrt(pi / 4) / sqrt(x);
    return {(real - imaginary) * scale, (real + imaginary) * scale};
  }
  Parts sum;
  for (const auto [square, weight] : gaussian_nodes()) {
    const double modulus = sqrt(square * square + 4 * x * x);
    const double root = sqrt((modulus + square) / 2);
    const double scale = weight / (modulus * root);
    const double real = root * root * scale;
    const double imaginary = x * scale;
    const double turn = order * square / x;
    sum.first += real - imaginary * turn;
    sum.second += imaginary + real * turn;
  }
  return sum;
}

// J and Y, for x of 2 or more.
Parts hankel_function(int order, double x) {
  const auto [a, b] = scaled_k_on_imaginary_axis(order, x);
  const double sine = sin(x);
  const double cosine = cos(x);
  const double real = (a * cosine - b * sine) * (2 / pi);
  const double imaginary = (a * sine + b * cosine) * (2 / pi);
  return order == 0 ? Parts{imaginary, -real} : Parts{-real, -imaginary};
}

// log(x / 2) times the regular function, less the weighted series: what Y and K have in common near 0.
double logarithmic_part(int order, double x, double sign) {
  const PowerSeries series = power_series(order, x, sign);
  return (log(x) - std::numbers::ln2) * series.regular - series.weighted;
}

double k_near_zero(int order, double x) {
  if (!(x > 0)) return x == 0 ? kInfinity : kNan;
  return order == 0 ? -logarithmic_part(0, x, 1) : 1 / x + logarithmic_part(1, x, 1);
}

// A solution of y'' = x y and its slope, at `from + step`, by Taylor's series.
Parts airy_step(Parts start, double from, double step) {
  Parts end{start.first + start.second * step, start.second};
  std::array<double, 3> coefficients{0, start.first, start.second};
  double power = step;
  for (double n = 2; n < 32; ++n) {
    const double next = (from * coefficients[1] + coefficients[0]) / (n * (n - 1));
    coefficients = {coefficients[1], coefficients[2], next};
    end.second += n * next * power;
    power *= step;
    end.first += next * power;
  }
  return end;
}

constexpr int kAiryReach = 9;

// Ai and its slope, from kAiryReach on.
Parts decaying_airy(double x) {
  const double phase = x * sqrt(x) * 2 / 3;
  const double scale = exp(-phase) * (inv_sqrtpi / 2);
  const Parts value = hankel_series(1.0 / 3, phase, false);
  const Parts slope = hankel_series(2.0 / 3, phase, false);
  return {(value.first + value.second) * scale / sqrt(sqrt(x)), -(slope.first + slope.second) * scale * sqrt(sqrt(x))};
}

// Ai and its slope at the integers from kAiryReach down. That is the direction in which errors do not grow.
const std::array<Parts, 2 * kAiryReach>& airy_at_integers() {
  static const auto kValues = [] {
    std::array<Parts, 2 * kAiryReach> values{decaying_airy(kAiryReach)};
    for (int i = 1; i < 2 * kAiryReach; ++i) values[i] = airy_step(values[i - 1], kAiryReach + 1 - i, -1);
    return values;
  }();
  return kValues;
}

}  // namespace

double bessel_j(int order, double x) {
  if (!is_finite(x)) return kNan;
  if (x < 0) return order == 0 ? bessel_j(0, -x) : -bessel_j(1, -x);
  return x < 2 ? power_series(order, x, -1).regular : hankel_function(order, x).first;
}

double bessel_y(int order, double x) {
  if (!(x > 0 && x < kInfinity)) return x == 0 ? -kInfinity : kNan;
  if (x >= 2) return hankel_function(order, x).second;
  return (logarithmic_part(order, x, -1) - (order == 0 ? 0 : 1 / x)) * (2 / pi);
}

double scaled_bessel_i(int order, double x) {
  if (is_nan(x)) return x;
  if (x < 0) return order == 0 ? scaled_bessel_i(0, -x) : -scaled_bessel_i(1, -x);
  if (x < kHankelFrom) return power_series(order, x, 1).regular * exp(-x);
  const auto [even, odd] = hankel_series(order, x, false);
  return (even - odd) * (inv_sqrtpi / std::numbers::sqrt2) / sqrt(x);
}

double bessel_i(int order, double x) {
  if (abs(x) < kHankelFrom) return power_series(order, x, 1).regular;
  const double half_growth = exp(abs(x) / 2);  // the whole would overflow before the result does
  return scaled_bessel_i(order, x) * half_growth * half_growth;
}

double scaled_bessel_k(int order, double x) {
  if (!(x > 1)) return x > 0 ? k_near_zero(order, x) * exp(x) : k_near_zero(order, x);
  if (x >= kHankelFrom) {
    const auto [even, odd] = hankel_series(order, x, false);
    return (even + odd) * sqrt(pi / 2) / sqrt(x);
  }
  double sum = 0;
  for (const auto [square, weight] : gaussian_nodes()) sum += weight * (x + order * square) / sqrt(2 * x + square);
  return sum / x;
}

double bessel_k(int order, double x) { return x > 1 ? scaled_bessel_k(order, x) * exp(-x) : k_near_zero(order, x); }

double spherical_bessel_j0(double x) {
  if (abs(x) == kInfinity) return 0;
  return x == 0 ? 1 : sin(x) / x;
}

double airy_ai(double x) {
  if (!is_finite(x)) return kNan;
  if (x >= kAiryReach) return x > 200 ? 0 : decaying_airy(x).first;
  if (x > -kAiryReach) {
    const double above = -floor(-x);
    return airy_step(airy_at_integers()[static_cast<std::size_t>(kAiryReach - above)], above, x - above).first;
  }
  const double phase = -x * sqrt(-x) * 2 / 3;
  const auto [real, imaginary] = hankel_series(1.0 / 3, phase, true);
  const double sum = (real + imaginary) * cos(phase) + (real - imaginary) * sin(phase);
  return sum * (inv_sqrtpi / std::numbers::sqrt2) / sqrt(sqrt(-x));
}

}  // namespace samebits::scalar
