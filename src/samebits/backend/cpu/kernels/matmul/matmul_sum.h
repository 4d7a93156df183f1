// A block of a sum of shallow products. Each is one chain, and they are added in order.
#pragma once

#include <cstdint>

#include "samebits/backend/cpu/kernels/matmul/matmul_block.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Matrices that lie `stride` apart.
template <class T>
struct Stack {
  Matrix<T> first;
  std::int64_t stride;

  Matrix<T> operator[](std::int64_t i) const {
    return {first.data + i * stride, first.row_stride, first.column_stride};
  }
};

// Takes each tile of the result through all `count` products while it is in the first-level cache. The block's depth is
// that of one product, and all of them together are at most a chunk deep.
template <class T>
void add_products(Stack<T> a, Stack<T> b, std::int64_t count, const ProductBlock<T>& block, BlockScratch<T> scratch);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
