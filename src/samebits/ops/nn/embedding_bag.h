#pragma once

// The parts of embedding_bag that PyTorch's kernels save for the gradient.

#include <cstdint>

#include "samebits/tensor/tensor.h"

namespace samebits::internal {

// In the order of PyTorch's codes.
enum class BagMode : std::uint8_t { Sum, Mean, Max };

// All are int64.
struct Bags {
  Tensor indices;  // checked
  Tensor owners;   // each index's bag, or -1
  Tensor sizes;    // of each bag, without the padding row
  Tensor winners;  // for Max, the row that has each bag's maximum in each column, or -1
  BagMode mode;
  std::int64_t padding_row;  // or -1
};

Bags find_bags(const Tensor& table, const Tensor& indices, const Tensor& offsets, BagMode mode, bool has_last_offset,
               std::int64_t padding_row);

// The op's result, which is linear in the table and in the weights. Those may be undefined.
Tensor reduce_bags(const Tensor& table, const Bags& bags, const Tensor& weights);

}  // namespace samebits::internal
