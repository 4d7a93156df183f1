#pragma once

// Draws that are formulas over the basic ones. Each takes one draw, after it has checked its arguments.

#include <cstdint>

#include "samebits/ops/random/generator.h"
#include "samebits/tensor/tensor.h"

namespace samebits::internal {

// In `dtype`, which must be one that ops compute in.
Tensor log_normal(const Shape& shape, DType dtype, double mean, double std, const Generator& generator);
Tensor cauchy(const Shape& shape, DType dtype, double median, double sigma, const Generator& generator);
// In float64.
Tensor geometric(const Shape& shape, double p, const Generator& generator);

// `count` integers from `low` on, as int64. A count of 0 stands for 2^64.
Tensor integers_in_range(const Shape& shape, std::int64_t low, std::uint64_t count, const Generator& generator);

}  // namespace samebits::internal
