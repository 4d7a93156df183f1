#include "samebits/ops/scalar/gamma.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <numbers>

#include "samebits/ops/scalar/elementary.h"

namespace samebits::scalar {
namespace {

// B(2), B(4) and so on. Series in them reach float64's precision from kBernoulliFrom on.
constexpr std::array<double, 8> kBernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                           5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
constexpr double kBernoulliFrom = 10;
constexpr double kHalfLogTwoPi = 0.9189385332046728;

// x^-s. Small whole exponents, which are polygamma's, need no logarithm.
double inverse_power(double x, double s) {
  if (s > 8 || s != floor(s)) return pow(x, -s);
  const double inverse = 1 / x;
  double power = inverse;
  for (int i = 1; i < s; ++i) power *= inverse;
  return power;
}

// Euler and Maclaurin's formula, after as many terms as it needs to converge.
double zeta_of_positive(double s, double q) {
  double sum = 0;
  for (; q < kBernoulliFrom + 1.5 * s; ++q) {
    const double term = inverse_power(q, s);
    sum += term;
    if (!(term > sum * kNegligible)) return sum;
  }
  double tail = 0.5;
  double factor = s / (2 * q);
  for (std::size_t i = 0; i < kBernoulli.size(); ++i) {
    const auto n = static_cast<double>(2 * i + 2);
    tail += kBernoulli[i] * factor;
    factor *= (s + n - 1) / q * ((s + n) / q) / ((n + 1) * (n + 2));
  }
  return sum + tail * inverse_power(q, s) + inverse_power(q, s - 1) / (s - 1);
}

// digamma(x) - log(x), for x above 0.
double digamma_less_log(double x) {
  double shifted = x;
  double steps = 0;
  for (; shifted < kBernoulliFrom; ++shifted) steps += 1 / shifted;
  double series = 0;
  for (std::size_t i = kBernoulli.size(); i-- > 0;) {
    series = (series + kBernoulli[i] / static_cast<double>(2 * i + 2)) / (shifted * shifted);
  }
  return (shifted == x ? 0 : log(shifted / x)) - 0.5 / shifted - series - steps;
}

// log(a / b), which keeps its relative accuracy where they are close.
double log_ratio(double a, double b) { return abs(a - b) < b / 2 ? log1p((a - b) / b) : log(a) - log(b); }

double log_less_digamma(double x, double a) { return log_ratio(x, a) - digamma_less_log(a); }

// log(x!), which keeps its relative accuracy near 0.
double log_factorial(double x) {
  if (x > 0.25) return stirling_error(x) + (x + 0.5) * log(x) - x + kHalfLogTwoPi;
  static const auto kSeries = [] {
    std::array<double, 28> series{std::numbers::egamma};
    for (std::size_t i = 1; i < series.size(); ++i) {
      const auto k = static_cast<double>(i + 1);
      series[i] = zeta_of_positive(k, 1) / k;
    }
    return series;
  }();
  double sum = 0;
  for (std::size_t i = kSeries.size(); i-- > 0;) sum = (sum + kSeries[i]) * -x;
  return sum;
}

// A number and its derivative by the shape parameter.
struct Dual {
  double value;
  double slope = 0;

  friend Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
  friend Dual operator+(Dual a, double b) { return {a.value + b, a.slope}; }
  friend Dual operator*(Dual a, Dual b) { return {a.value * b.value, a.slope * b.value + a.value * b.slope}; }
  friend Dual operator*(Dual a, double b) { return {a.value * b, a.slope * b}; }
  Dual inverse() const { return {1 / value, -slope / value / value}; }
  bool is_negligible_beside(Dual sum) const {
    return !(abs(value) > abs(sum.value) * kNegligible || abs(slope) > abs(sum.slope) * kNegligible);
  }
};

struct Quotient {
  Dual numerator;
  Dual denominator;
};

// 1 / (first + n1 / (d1 + n2 / (d2 + ...))) by Steed's method, which adds up the differences of the convergents.
template <class QuotientAt>
Dual continued_fraction(Dual first, QuotientAt quotient_at) {
  constexpr int kMostQuotients = 20000;
  Dual ratio = first.inverse();
  Dual change = ratio;
  Dual sum = change;
  for (int k = 1; k < kMostQuotients && !change.is_negligible_beside(sum); ++k) {
    const Quotient quotient = quotient_at(k);
    const Dual carried = quotient.numerator * ratio;
    ratio = (quotient.denominator + carried).inverse();
    change = change * carried * ratio * -1;
    sum = sum + change;
  }
  return sum;
}

// The tail of Gamma(a) beyond x that is the smaller one, or nearly, over x^a exp(-x) / Gamma(a). It is `value` times
// `factor`, and the derivative of the tail itself by `a` is `slope` times the same.
struct GammaTail {
  bool is_upper;
  Dual scaled;
  double factor = 1;
};

// exp(u) - 1 - u
double exp_remainder(double u) {
  if (abs(u) > 0.25) return expm1(u) - u;
  double sum = 0;
  for (double n = 14; n >= 2; --n) sum = (sum + 1) * u / n;
  return sum * u;
}

// The density's integral over u = log(t / x), by the trapezoidal rule after a substitution that makes both of its ends
// fall doubly exponentially. The series would take about sqrt(a) terms.
GammaTail tail_by_quadrature(double a, double x) {
  struct Node {
    double place;
    double weight;
  };
  static const auto kNodes = [] {
    constexpr double kStep = 0.09375;
    std::array<Node, 84> nodes{};
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const double t = static_cast<double>(i) * kStep - 3.75;
      const double place = exp(t - exp(-t));
      nodes[i] = {place, place * (1 + exp(-t)) * kStep};
    }
    return nodes;
  }();
  const double width = 1 / (abs(x - a) + sqrt(x));
  const double centre = log_less_digamma(x, a);
  Dual sum{0};
  for (const auto [place, weight] : kNodes) {
    const double u = x >= a ? place * width : -place * width;
    const double density = exp((a - x) * u - x * exp_remainder(u));
    sum = sum + Dual{1, centre + u} * (density * weight);
  }
  return {x >= a, sum, width};
}

GammaTail gamma_tail(double a, double x) {
  if (a > 1000 && abs(x - a) < a / 4) return tail_by_quadrature(a, x);
  if (x > a + 1) {
    const Dual fraction = continued_fraction({x - a + 1, -1}, [&](double k) {
      return Quotient{{k * (a - k), k}, {x - a + 2 * k + 1, -1}};
    });
    return {true, fraction * Dual{1, log_less_digamma(x, a)}};
  }
  Dual term{1};
  Dual sum{1};
  for (double k = 1; !term.is_negligible_beside(sum); ++k) {
    term = term * Dual{a + k, 1}.inverse() * x;
    sum = sum + term;
  }
  return {false, sum * Dual{1, log_less_digamma(x, a + 1)}, 1 / a};
}

// Q for a below 1 and x up to 1 + a, where 1 - P could cancel.
double upper_gamma_of_small(double a, double x) {
  double sum = 0;
  double term = -x;
  for (double k = 1; abs(term) > abs(sum) * kNegligible; ++k) {
    sum += term / (a + k);
    term *= -x / (k + 1);
  }
  const double exponent = a * log(x) - log_factorial(a);
  return -expm1(exponent) - exp(exponent) * a * sum;
}

double incomplete_gamma(double a, double x, bool is_upper) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == kInfinity))) return kNan;
  if (a == 0 || x == kInfinity) return is_upper ? 0 : 1;
  if (x == 0 || a == kInfinity) return is_upper ? 1 : 0;
  if (is_upper && a < 1 && x <= a + 1) return upper_gamma_of_small(a, x);
  const GammaTail tail = gamma_tail(a, x);
  const double value = std::min(poisson_density(a, x) * tail.scaled.value * (a * tail.factor), 1.0);
  return tail.is_upper == is_upper ? value : 1 - value;
}

// The incomplete beta function over x^a (1 - x)^b / (a B(a, b)). It converges quickly below the mean.
Dual beta_fraction(Dual a, Dual b, double x) {
  return continued_fraction({1}, [&](int k) {
    const double m = floor(k / 2.0);
    const Dual top = k % 2 == 0 ? (b + -m) * m : (a + m) * (a + b + m) * -1;
    return Quotient{top * ((a + (k - 1)) * (a + k)).inverse() * x, {1}};
  });
}

}  // namespace

double zeta(double s, double q) {
  if (s == 1) return kInfinity;
  if (s < 1) return kNan;
  if (q <= 0 && q == floor(q)) return kInfinity;
  if (is_nan(s) || is_nan(q) || (q < 0 && s != floor(s))) return kNan;
  if (q > 0) return zeta_of_positive(s, q);
  const double fraction = q - floor(q);
  const double negative_terms = zeta_of_positive(s, floor(q) + 1 - q) - zeta_of_positive(s, 1 - q);
  return zeta_of_positive(s, fraction) + (is_odd(s) ? -negative_terms : negative_terms);
}

double polygamma(std::int64_t order, double x) {
  double factorial = 1;
  for (std::int64_t k = 2; k <= order && factorial < kInfinity; ++k) factorial *= static_cast<double>(k);
  return (order % 2 == 0 ? -factorial : factorial) * zeta(static_cast<double>(order) + 1, x);
}

double stirling_error(double x) {
  double shifted = x;
  double product = 1;
  while (shifted < kBernoulliFrom) product *= ++shifted;
  double series = 0;
  for (std::size_t i = kBernoulli.size(); i-- > 0;) {
    series = series / (shifted * shifted) + kBernoulli[i] / static_cast<double>((2 * i + 2) * (2 * i + 1));
  }
  if (shifted == x) return series / x;
  return series / shifted + (shifted + 0.5) * log(shifted) - (x + 0.5) * log(x) - (shifted - x) - log(product);
}

double deviance(double x, double mean) {
  const double v = (x - mean) / (x / 2 + mean / 2) / 2;
  if (abs(v) > 0.3) {
    const double ratio = x / mean;
    return x * (ratio > 0x1p-1000 && ratio < kInfinity ? log(ratio) : log(x) - log(mean)) + (mean - x);
  }
  double series = 0;  // of atanh(v) / v - 1
  for (double n = 33; n >= 3; n -= 2) series = (series + 1 / n) * (v * v);
  return (x - mean) * v + x * (2 * v * series);
}

double poisson_density(double x, double mean) {
  if (x < 1) return exp(x * log(mean) - mean - log_factorial(x));
  return exp(-stirling_error(x) - deviance(x, mean) - kHalfLogTwoPi) / sqrt(x);
}

double lower_gamma(double a, double x) { return incomplete_gamma(a, x, false); }
double upper_gamma(double a, double x) { return incomplete_gamma(a, x, true); }

double gamma_sample_slope(double a, double x) {
  if (!(a > 0 && x > 0 && a < kInfinity && x < kInfinity)) return x == 0 && a >= 0 ? 0 : kNan;
  const GammaTail tail = gamma_tail(a, x);
  return (tail.is_upper ? x : -x) * tail.factor * tail.scaled.slope;
}

double beta_sample_slope(double a, double b, double x) {
  if (!(a > 0 && b >= 0 && x >= 0 && x <= 1 && a + b < kInfinity)) return kNan;
  if (x == 0) return 0;
  // The caller finds b by a subtraction, which can leave 0. The slope has a limit there, but its formula cancels.
  b = std::max(b, 1e-8);
  x = std::min(x, 1 - 0x1p-53);
  if (std::min(a, b) > 1e7) {
    // The logit is normal, with a variance of 1 / a + 1 / b, up to terms that change the slope by about 1 / a.
    const double deviation = log(x / (1 - x) * (b / a));
    return x / a * (1 - deviation / 2 * (b / (a + b)));
  }
  const double digamma_of_total = digamma_less_log(a + b);
  if (x * (a + b + 2) < a + 1) {
    const double log_slope = log_less_digamma(x * (a + b), a + 1) + digamma_of_total;
    return -x / a * (beta_fraction({a, 1}, {b}, x) * Dual{1, log_slope}).slope;
  }
  const double log_slope = log(x) + log1p(b / a) - digamma_less_log(a) + digamma_of_total;
  return x / b * (beta_fraction({b}, {a, 1}, 1 - x) * Dual{1, log_slope}).slope;
}

}  // namespace samebits::scalar
