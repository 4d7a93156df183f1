// One block of a product whose operands are stored as float16 or bfloat16. Its chains are those of their float32
// values.
#pragma once

#include "samebits/backend/cpu/kernels/matmul/matmul_block.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

struct HalfScratch {
  HalfScratch(WorkspaceCutter& cutter, ProductSize largest)
      : wide(cutter, {largest.rows, largest.columns, round_up(largest.depth, 2 * kVectorWidth<float>)}),
        pair_panels(cutter.take<float>(panels_size<float>(ceil_div(largest.depth, 2), largest.columns))) {}

  BlockScratch<float> wide;  // its band also serves for pairs
  float* pair_panels;
};

// As for float32 operands.
template <Half Stored>
void multiply_block(Matrix<Stored> a, Matrix<Stored> b, const ProductBlock<float>& block, const Upcoming& upcoming,
                    HalfScratch scratch);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
