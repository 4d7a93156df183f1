#pragma once

// Scans and sorts. Sorts are stable, with the two zeros equal and NaN above everything.

#include <cstdint>
#include <optional>

#include "samebits/ops/reduction/reduction.h"

namespace samebits {

Tensor cumsum(const Tensor& input, std::int64_t dim, std::optional<DType> dtype = {});
Tensor argsort(const Tensor& input, std::int64_t dim = -1, bool descending = false);
ValuesAndIndices sort(const Tensor& input, std::int64_t dim = -1, bool descending = false);
// Always sorted.
ValuesAndIndices topk(const Tensor& input, std::int64_t k, std::int64_t dim = -1, bool largest = true);

namespace internal {
// An inclusive scan along `dim`. Each round combines an element with the one 1, 2, 4, ... places before it, so later
// elements never affect it.
Tensor scan(Tensor (*combine)(const Tensor&, const Tensor&), const Tensor& input, std::int64_t dim);
}  // namespace internal

}  // namespace samebits
