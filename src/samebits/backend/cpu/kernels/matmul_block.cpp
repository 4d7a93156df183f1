#include "samebits/backend/cpu/kernels/matmul_block.h"

#include <cstdlib>

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

template <class T>
void multiply_block(Matrix<T> a, Panels<T> b, const ProductBlock<T>& block, T* band) {
  // Steps along k that are far apart fall into a few cache sets, and into a page each.
  const bool gather = band != nullptr && a.row_stride == 1 && std::abs(a.column_stride) > kBandRows;
  for (std::int64_t row = 0; row < block.size.rows; row += kBandRows) {
    const ProductSize size{std::min(kBandRows, block.size.rows - row), block.size.columns, block.size.depth};
    Matrix<T> left = a.from(row, 0);
    if (gather) {
      const Rows<T> gathered{band, kBandRows};
      copy_matrix(left.transposed(), size.depth, size.rows, gathered);
      left = gathered.matrix().transposed();
    }
    multiply_panels(left, b, size, block.join, block.result.from(row, 0));
    block.report(row, size.rows);
  }
}

template <class T>
void multiply_block(Matrix<T> a, Matrix<T> b, const ProductBlock<T>& block, BlockScratch<T> scratch) {
  const auto [rows, columns, depth] = block.size;
  const bool dense = b.row_stride == columns && columns <= kPanelWidth<T> && columns % kVectorWidth<T> == 0;
  if (b.column_stride == 1 && dense) return multiply_block(a, Panels<T>{b.data, b.row_stride}, block, scratch.band);

  if (b.row_stride == 1 && rows <= kFewRows) {
    multiply_transposing(a, b, block.size, block.join, block.result);
  } else if (b.column_stride == 1 && rows <= 2 * kTileRows) {
    const std::int64_t ragged = columns % kVectorWidth<T>;
    const std::int64_t whole = columns - ragged;
    multiply_panels(a, Panels<T>{b.data, b.row_stride}, {rows, whole, depth}, block.join, block.result);
    if (ragged != 0) {
      multiply_panels(a, pack_panels(b.from(0, whole), depth, ragged, scratch.panels), {rows, ragged, depth},
                      block.join, block.result.from(0, whole));
    }
  } else {
    return multiply_block(a, pack_panels(b, depth, columns, scratch.panels), block, scratch.band);
  }
  block.report(0, rows);
}

#define SAMEBITS_INSTANTIATE(T)                                                   \
  template void multiply_block(Matrix<T>, Panels<T>, const ProductBlock<T>&, T*); \
  template void multiply_block(Matrix<T>, Matrix<T>, const ProductBlock<T>&, BlockScratch<T>);
SAMEBITS_INSTANTIATE(float)
SAMEBITS_INSTANTIATE(double)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
