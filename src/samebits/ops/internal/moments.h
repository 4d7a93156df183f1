#pragma once

// Sums, means and deviations for the ops that must be more accurate than a plain `sum` can make them. All are
// differentiable. `axes` are ascending, and stay with size 1 unless something else is said.

#include "samebits/tensor/tensor.h"

namespace samebits::internal {

// Accumulated in float64 and rounded once. The mean is over all elements, and has no dimensions.
Tensor precise_sum(const Tensor& x, const Shape& axes, bool keepdim);
Tensor precise_sum(const Tensor& x);
Tensor precise_mean(const Tensor& x);

// In float64. The mean of equal elements is exact, so their deviations are 0.
struct Moments {
  Tensor mean;
  Tensor squares;  // the sum of squared deviations
};
Moments moments(const Tensor& x, const Shape& axes);

// A power of two for each line, by which float64 elements are multiplied so that their squares stay in range. Float32
// needs none, and gets an undefined tensor.
Tensor scale_for_squares(const Tensor& x, const Shape& axes);

// The mean as the row norms subtract it, in x's dtype: first an estimate, and then the mean of what that leaves.
struct Center {
  Tensor estimate;
  Tensor correction;
};
Center center_of(const Tensor& x, const Shape& axes);

}  // namespace samebits::internal
