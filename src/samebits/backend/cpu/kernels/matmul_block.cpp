#include "samebits/backend/cpu/kernels/matmul_block.h"

#include <cstdlib>

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

template <class T>
void multiply_block(Matrix<T> a, Panels<T> b, const ProductBlock<T>& block, const Upcoming& upcoming, T* band) {
  const auto [rows, columns, depth] = block.size;
  // Steps along k that are far apart fall into a few cache sets, and into a page each.
  const bool gather = band != nullptr && a.row_stride == 1 && std::abs(a.column_stride) > kBandRows;
  // A shallow product spends its time writing the result, which goes fastest a few rows at a time.
  constexpr std::int64_t kShallow = 24;
  const std::int64_t band_rows = depth < kShallow ? kTileRows : kBandRows;
  Lookahead ahead[3];
  bool nearly_done = false;
  for (std::int64_t row = 0; row < rows; row += band_rows) {
    const ProductSize size{std::min(band_rows, rows - row), columns, depth};
    Matrix<T> left = a.from(row, 0);
    if (gather) {
      const Rows<T> gathered{band, kBandRows};
      copy_matrix(left.transposed(), depth, size.rows, gathered);
      left = gathered.matrix().transposed();
    }
    const std::int64_t next = row + size.rows;
    const std::int64_t next_rows = std::min(band_rows, rows - next);
    ahead[0] = next < rows ? Lookahead(a.from(next, 0), next_rows, depth) : upcoming.left;
    ahead[1] = next < rows ? Lookahead(block.result.from(next, 0).matrix(), next_rows, columns) : upcoming.result;
    // Fetched any earlier, the next right operand would be pushed out again.
    if (!nearly_done && rows - next < 2 * kBandRows) {
      nearly_done = true;
      ahead[2] = upcoming.right;
    }
    multiply_panels(left, b, size, block.join, block.result.from(row, 0), ahead);
    block.report(row, size.rows);
  }
}

template <class T>
void multiply_block(Matrix<T> a, Matrix<T> b, const ProductBlock<T>& block, const Upcoming& upcoming,
                    BlockScratch<T> scratch) {
  const auto [rows, columns, depth] = block.size;
  const bool one_panel =
      b.column_stride == 1 && b.row_stride == columns && columns <= kPanelWidth<T> && columns % kVectorWidth<T> == 0;
  if (one_panel) return multiply_block(a, Panels<T>{b.data, b.row_stride}, block, upcoming, scratch.band);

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
    return multiply_block(a, pack_panels(b, depth, columns, scratch.panels), block, upcoming, scratch.band);
  }
  block.report(0, rows);
}

#define SAMEBITS_INSTANTIATE(T)                                                                    \
  template void multiply_block(Matrix<T>, Panels<T>, const ProductBlock<T>&, const Upcoming&, T*); \
  template void multiply_block(Matrix<T>, Matrix<T>, const ProductBlock<T>&, const Upcoming&, BlockScratch<T>);
SAMEBITS_INSTANTIATE(float)
SAMEBITS_INSTANTIATE(double)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
