#pragma once

// The gamma function's family. None of these takes longer than a bounded time, whatever its arguments.

#include <cstdint>

namespace samebits::scalar {

// Hurwitz's function, the sum of (q + k)^-s over k from 0.
double zeta(double s, double q);
// For an order of 1 or more.
double polygamma(std::int64_t order, double x);

// log(x!) less Stirling's (x + 1/2) log x - x + log(2 pi) / 2, for x above 0.
double stirling_error(double x);
// x log(x / mean) + mean - x, without cancellation. Both are above 0.
double deviance(double x, double mean);
// mean^x exp(-mean) / x!, for any x and mean above 0.
double poisson_density(double x, double mean);

// The regularised incomplete gamma functions P and Q.
double lower_gamma(double a, double x);
double upper_gamma(double a, double x);

// How a sample x of Gamma(a) or Beta(a, b) moves with `a` while its quantile stays the same. The second is divided by
// 1 - x.
double gamma_sample_slope(double a, double x);
double beta_sample_slope(double a, double b, double x);

}  // namespace samebits::scalar
