#include "samebits/ops/scalar/samplers.h"

#include <array>
#include <numbers>

#include "samebits/math/philox.h"
#include "samebits/ops/scalar/elementary.h"
#include "samebits/ops/scalar/gamma.h"

namespace samebits::scalar {
namespace {

// The uniform numbers at twice `position` and after it.
std::array<double, 2> uniform_pair(std::uint64_t key, std::uint64_t draw, std::uint64_t position) {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto block =
      math::philox<std::uint32_t>({{low(position), low(position >> 32), low(draw), low(draw >> 32)}}, key);
  const auto unit = [&](int first) {
    return static_cast<double>((std::uint64_t{block.word[first + 1]} << 32 | block.word[first]) >> 11) * 0x1p-53;
  };
  return {unit(0), unit(2)};
}

// Below this mean a search through the probabilities is quick, and from it on Hörmann's hats are valid.
constexpr double kSearchBelow = 10;

// The first count at which the probabilities add up to more than a uniform number. `ratio(k)` leads from the
// probability of k to the next.
template <class Ratio>
double search_counts(double probability_of_zero, ElementStream& stream, Ratio ratio) {
  while (true) {  // a rounded total can fall short of the number
    double rest = stream.uniform();
    for (double k = 0, probability = probability_of_zero; probability > 0; probability *= ratio(k), ++k) {
      if (rest < probability) return k;
      rest -= probability;
    }
  }
}

// The hat of W. Hörmann's transformed rejection with a squeeze (1993), PTRS for Poisson's distribution and BTRS for
// the binomial. The letters are his.
struct Hat {
  double a;
  double b;
  double centre;
  double squeeze;  // v_r
  double height;   // in units of probability
};

template <class Probability>
double reject_under(const Hat& hat, double largest, ElementStream& stream, Probability probability) {
  while (true) {
    const double u = stream.uniform() - 0.5;
    const double v = 1 - stream.uniform();
    const double margin = 0.5 - abs(u);
    const double k = floor((2 * hat.a / margin + hat.b) * u + hat.centre);
    if (!(k >= 0 && k <= largest)) continue;
    if (margin >= 0.07 && v <= hat.squeeze) return k;
    if (v * hat.height <= probability(k) * (hat.a / (margin * margin) + hat.b)) return k;
  }
}

// In Loader's form, which does not cancel for a large count.
double binomial_probability(double k, double n, double p) {
  if (k == 0 || k == n) return exp(n * (k == 0 ? log1p(-p) : log(p)));
  const double errors = stirling_error(n) - stirling_error(k) - stirling_error(n - k);
  return exp(errors - deviance(k, n * p) - deviance(n - k, n - n * p)) * sqrt(n / (n - k) / k / (2 * std::numbers::pi));
}

}  // namespace

double ElementStream::uniform() { return uniform_pair(key_, draw_++, position_ / 2)[position_ % 2]; }

double ElementStream::normal() {
  const auto [radial, angular] = uniform_pair(key_, draw_++, position_);
  return sqrt(log(1 - radial) * -2) * cos(angular * (2 * std::numbers::pi));
}

// Marsaglia and Tsang's method.
double sample_gamma(double shape, ElementStream stream) {
  if (!(shape >= 0 && shape < kInfinity)) return shape > 0 ? shape : kNan;
  const double first = stream.uniform();
  const double boost = shape < 1 ? pow(1 - first, 1 / shape) : 1;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  while (true) {
    const double x = stream.normal();
    const double u = stream.uniform();
    const double root = 1 + x / sqrt(d * 9);
    const double v = root * root * root;
    // Their squeeze, with a margin beyond the full test's rounding errors, so that it only saves time.
    const bool is_surely_accepted = u < 1 - 0.0331 * (x * x) * (x * x) - (d + 100) * 1e-12;
    if (is_surely_accepted || log(u) < x * x * 0.5 + d * (1 - v + log(v))) return d * v * boost;
  }
}

double sample_poisson(double rate, ElementStream stream) {
  if (!(rate >= 0 && rate < kInfinity)) return rate > 0 ? rate : kNan;
  if (rate < kSearchBelow) return search_counts(exp(-rate), stream, [rate](double k) { return rate / (k + 1); });
  const double b = 0.931 + 2.53 * sqrt(rate);
  const Hat hat{0.02483 * b - 0.059, b, rate + 0.43, 0.9277 - 3.6224 / (b - 2), 1.1239 + 1.1328 / (b - 3.4)};
  return reject_under(hat, std::numeric_limits<double>::max(), stream,
                      [rate](double k) { return poisson_density(k, rate); });
}

double sample_binomial(double count, double probability, ElementStream stream) {
  if (count <= 0 || probability <= 0) return 0;
  if (probability >= 1) return count;
  if (is_nan(probability) || !is_finite(count)) return count + probability;
  const double n = floor(count);
  if (probability > 0.5) return n - sample_binomial(n, 1 - probability, stream);
  const double p = probability;
  if (n * p < kSearchBelow) {
    const double odds = p / (1 - p);
    return search_counts(exp(n * log1p(-p)), stream, [n, odds](double k) { return (n - k) * odds / (k + 1); });
  }
  const double deviation = sqrt(n * p * (1 - p));
  const double b = 1.15 + 2.53 * deviation;
  const double peak = binomial_probability(floor((n + 1) * p), n, p);
  const Hat hat{0.0248 * b + 0.01 * p - 0.0873, b, n * p + 0.5, 0.92 - 4.2 / b, (2.83 + 5.1 / b) * deviation * peak};
  return reject_under(hat, n, stream, [n, p](double k) { return binomial_probability(k, n, p); });
}

}  // namespace samebits::scalar
