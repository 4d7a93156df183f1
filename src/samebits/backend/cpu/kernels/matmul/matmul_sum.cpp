#include "samebits/backend/cpu/kernels/matmul/matmul_sum.h"

#include <algorithm>

#include "samebits/backend/cpu/kernels/matmul/matmul_chains.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// The products follow each other along the depth of `a` and `b`.
template <class T>
SAMEBITS_NOINLINE void add_whole_tiles(Matrix<T> a, Panels<T> b, std::int64_t count, std::int64_t depth, Join join,
                                       Rows<T> result) {
  a = {a.data, 1, kBandRows};  // as they are already, which makes them constants
  b.row_stride = kPanelWidth<T>;
  for (; count > 0; --count, join = Join::Add) {
    Chains<T, kTileRows, kTileVectors> chains(Join::Fresh, result);
    for (std::int64_t k = 0; k < depth; ++k) chains.advance(a, b);
    chains.finish(join, result);
  }
}

}  // namespace

template <class T>
void add_products(Stack<T> a, Stack<T> b, std::int64_t count, const ProductBlock<T>& block, BlockScratch<T> scratch) {
  const auto [rows, columns, depth] = block.size;
  const std::int64_t width = std::min(kPanelWidth<T>, round_up(columns, kVectorWidth<T>));
  const auto panel_at = [&, each = depth](std::int64_t column, std::int64_t product) {
    return scratch.panels + (column * count + product * width) * each;
  };
  for (std::int64_t i = 0; i < count; ++i) {
    for (std::int64_t c = 0; c < columns; c += width)
      pack_matrix(b[i].from(0, c), depth, std::min(width, columns - c), Rows<T>{panel_at(c, i), width});
  }
  const Rows<T> band{scratch.band, kBandRows};
  for (std::int64_t row = 0; row < rows; row += kBandRows) {
    const std::int64_t band_rows = std::min(kBandRows, rows - row);
    for (std::int64_t i = 0; i < count; ++i)
      copy_matrix(a[i].from(row, 0).transposed(), depth, band_rows, band.from(i * depth, 0));
    for (std::int64_t c = 0; c < columns; c += width) {
      for (std::int64_t r = 0; r < band_rows; r += kTileRows) {
        const ProductSize tile{std::min(kTileRows, band_rows - r), std::min(width, columns - c), depth};
        const Matrix<T> left = band.matrix().transposed().from(r, 0);
        const Rows<T> result = block.result.from(row + r, c);
        if (tile.rows == kTileRows && tile.columns == kPanelWidth<T>) {
          add_whole_tiles(left, Panels<T>{panel_at(c, 0), width}, count, depth, block.join, result);
          continue;
        }
        for (std::int64_t i = 0; i < count; ++i) {
          multiply_panels(left.from(0, i * depth), Panels<T>{panel_at(c, i), width}, tile,
                          i == 0 ? block.join : Join::Add, result);
        }
      }
    }
    block.report(row, band_rows);
  }
}

template void add_products(Stack<float>, Stack<float>, std::int64_t, const ProductBlock<float>&, BlockScratch<float>);
template void add_products(Stack<double>, Stack<double>, std::int64_t, const ProductBlock<double>&,
                           BlockScratch<double>);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
