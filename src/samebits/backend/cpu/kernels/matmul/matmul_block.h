// Computes one block of a product on one thread, packing only the operands that repay it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Rows that cross all of a block's panels together, and are then reported.
inline constexpr std::int64_t kBandRows = 8 * kTileRows;

template <class T>
struct BlockScratch {
  BlockScratch(WorkspaceCutter& cutter, ProductSize largest)
      : panels(cutter.take<T>(panels_size<T>(largest.depth, largest.columns))),
        band(cutter.take<T>(largest.depth * kBandRows)) {}

  T* panels;
  T* band;
};

// What the worker's next block reads and writes first.
struct Upcoming {
  Lookahead right;
  Lookahead left;
  Lookahead result;
};

template <class T>
Lookahead first_band_of(const ProductBlock<T>& block) {
  return {block.result.matrix(), std::min(kBandRows, block.size.rows), block.size.columns};
}

// `a` and `b` start at the block's first row, column and k. These claim their rows, and report those they finish.
template <class T>
void multiply_block(Matrix<T> a, Matrix<T> b, const ProductBlock<T>& block, const Upcoming& upcoming,
                    BlockScratch<T> scratch);
// Reads both operands where they are, unless `band` is there for a's rows to be gathered in.
template <class T>
void multiply_block(Matrix<T> a, Panels<T> b, const ProductBlock<T>& block, const Upcoming& upcoming,
                    T* band = nullptr);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
