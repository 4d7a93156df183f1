#pragma once

// Scans and sorts. Sorts are stable, with -0 below +0 and NaN above everything.

#include <cstdint>
#include <optional>

#include "samebits/ops/reduction.h"

namespace samebits {

Tensor cumsum(const Tensor& input, std::int64_t dim, std::optional<DType> dtype = {});
Tensor argsort(const Tensor& input, std::int64_t dim = -1, bool descending = false);
ValuesAndIndices sort(const Tensor& input, std::int64_t dim = -1, bool descending = false);
// Always sorted.
ValuesAndIndices topk(const Tensor& input, std::int64_t k, std::int64_t dim = -1, bool largest = true);

}  // namespace samebits
