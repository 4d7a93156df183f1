#pragma once

// The few numbers that a row norm and its gradient take from each row, for the overloads that hand them from the
// forward pass to the backward. On the CPU one kernel finds them all while a row is in cache. Outside autograd.

#include <cstdint>

#include "samebits/ops/internal/moments.h"

namespace samebits::internal {

// A row is the last `rank` dimensions, which these keep with size 1.
struct RowStatistics {
  Center center;
  Tensor inverse_deviation;

  Tensor normalized(const Tensor& x) const;
};
RowStatistics row_statistics(const Tensor& x, std::int64_t rank, double eps);

struct RowGradients {
  Tensor of_x;
  Tensor normalized;  // the values that the gradient was given for
};
// The saved mean is rounded, so this finds the center again.
RowGradients row_gradients(const Tensor& gradient, const Tensor& x, std::int64_t rank, const Tensor& inverse_deviation);

}  // namespace samebits::internal
