#pragma once

// Products with a sparse matrix in coordinate form: `indices` is [2, count] of int64, each entry's row and then its
// column, and `values` is [count]. Entries may come in any order, and may repeat.

#include <cstdint>
#include <string_view>

#include "samebits/tensor/tensor.h"

namespace samebits::internal {

// [rows, dense.size(1)]. `reduce` is "sum", "mean", "amax" or "amin", and a row without entries gives zeros.
Tensor sparse_product(const Tensor& indices, const Tensor& values, std::int64_t rows, const Tensor& dense,
                      std::string_view reduce = "sum");

// For each entry, the dot product of its row of `a` and the row of `b` that its column names.
Tensor sampled_product(const Tensor& indices, const Tensor& a, const Tensor& b);

}  // namespace samebits::internal
