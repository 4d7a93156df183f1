#pragma once

// The samplers that take a varying number of random numbers. docs/reference/numerics.md describes each.

#include <cstdint>

namespace samebits::scalar {

// One element's random numbers: those at its position in successive draws of the generator with this key. So however
// many it takes, no other element's change.
class ElementStream {
 public:
  ElementStream(std::uint64_t key, std::int64_t position) : key_(key), position_(position) {}

  // As `rand` and `randn` in float64.
  double uniform();
  double normal();

 private:
  std::uint64_t key_;
  std::uint64_t position_;
  std::uint64_t draw_ = 0;
};

// Each gives NaN for parameters that have no distribution.
double sample_gamma(double shape, ElementStream stream);
double sample_poisson(double rate, ElementStream stream);
double sample_binomial(double count, double probability, ElementStream stream);

}  // namespace samebits::scalar
