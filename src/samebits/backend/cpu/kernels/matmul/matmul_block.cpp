#include "samebits/backend/cpu/kernels/matmul/matmul_block.h"

#include <cstdlib>

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// `first_tile(left, result)` may compute the block's first kTileRows rows in its own way, and says whether it did.
template <class T, class FirstTile>
void multiply_bands(Matrix<T> a, Panels<T> b, const ProductBlock<T>& block, const Upcoming& upcoming, T* band,
                    const FirstTile& first_tile) {
  const auto [rows, columns, depth] = block.size;
  // Steps along k that are far apart miss the first-level cache. Only the widest tiles have the fmas to hide that.
  const bool gather =
      sizeof(Vec<T>) < 64 && band != nullptr && a.row_stride == 1 && std::abs(a.column_stride) > kBandRows;
  // A shallow product spends its time writing the result, which goes fastest a few rows at a time.
  constexpr std::int64_t kShallow = 24;
  const std::int64_t band_rows = depth < kShallow ? kTileRows : kBandRows;
  const TileStretches stretches(block.join, depth, gather ? kBandRows : a.column_stride);
  BandLookahead ahead;
  for (std::int64_t row = 0, count = 0; (count = block.claim(row, band_rows)) > 0; row += count) {
    Matrix<T> left = a.from(row, 0);
    if (gather) {
      const Rows<T> gathered{band, kBandRows};
      copy_matrix(left.transposed(), depth, count, gathered);
      left = gathered.matrix().transposed();
    }
    const std::int64_t done = row == 0 && first_tile(left, block.result) ? kTileRows : 0;
    multiply_stretches(left.from(done, 0), b, stretches.span(), {count - done, columns, depth}, block.join,
                       block.result.from(row + done, 0), ahead.plan(a, block, upcoming, row, count));
    block.report(row, count);
  }
}

// For a `b` whose rows are runs. The first tile of rows packs its whole panels as it reads them.
template <class T>
void multiply_while_packing(Matrix<T> a, Matrix<T> b, const ProductBlock<T>& block, const Upcoming& upcoming,
                            BlockScratch<T> scratch) {
  const std::int64_t depth = block.size.depth;
  const std::int64_t ragged = block.size.columns % kPanelWidth<T>;
  const std::int64_t whole = block.size.columns - ragged;
  const Rows<T> last{scratch.panels + whole * depth, kPanelWidth<T>};
  pack_matrix(b.from(0, whole), depth, ragged, last);
  const Panels<T> packed{scratch.panels, kPanelWidth<T>, depth * kPanelWidth<T>};
  multiply_bands(a, packed, block, upcoming, scratch.band, [&](Matrix<T> left, Rows<T> result) {
    multiply_packing(left, Panels<T>{b.data, b.row_stride}, {kTileRows, whole, depth}, block.join, result,
                     scratch.panels);
    multiply_panels(left, Panels<T>{last.data, last.stride}, {kTileRows, ragged, depth}, block.join,
                    result.from(0, whole));
    return true;
  });
}

// For so few rows that packing does not pay. Returns false if it is needed all the same.
template <class T>
bool multiply_in_place(Matrix<T> a, Matrix<T> b, const ProductBlock<T>& block, T* scratch) {
  const auto [rows, columns, depth] = block.size;
  if (b.row_stride == 1 && rows <= kFewRows) {
    multiply_transposing(a, b, block.size, block.join, block.result);
    return true;
  }
  if (b.column_stride != 1 || rows > 2 * kTileRows) return false;
  const std::int64_t ragged = columns % kVectorWidth<T>;
  const std::int64_t whole = columns - ragged;
  multiply_panels(a, Panels<T>{b.data, b.row_stride}, {rows, whole, depth}, block.join, block.result);
  if (ragged != 0) {
    multiply_panels(a, pack_panels(b.from(0, whole), depth, ragged, scratch), {rows, ragged, depth}, block.join,
                    block.result.from(0, whole));
  }
  return true;
}

}  // namespace

template <class T>
void multiply_block(Matrix<T> a, Panels<T> b, const ProductBlock<T>& block, const Upcoming& upcoming, T* band) {
  multiply_bands(a, b, block, upcoming, band, [](Matrix<T> /*left*/, Rows<T> /*result*/) { return false; });
}

template <class T>
void multiply_block(Matrix<T> a, Matrix<T> b, const ProductBlock<T>& block, const Upcoming& upcoming,
                    BlockScratch<T> scratch) {
  const auto [rows, columns, depth] = block.size;
  const bool one_panel =
      b.column_stride == 1 && b.row_stride == columns && columns <= kPanelWidth<T> && columns % kVectorWidth<T> == 0;
  if (one_panel) return multiply_block(a, Panels<T>{b.data, b.row_stride}, block, upcoming, scratch.band);
  static_assert(RowShare::kLeastRows > 2 * kTileRows, "so few rows are never shared, and need no claim");
  if (multiply_in_place(a, b, block, scratch.panels)) return block.report(0, rows);
  if (b.column_stride == 1 && columns >= kPanelWidth<T>) return multiply_while_packing(a, b, block, upcoming, scratch);
  multiply_block(a, pack_panels(b, depth, columns, scratch.panels), block, upcoming, scratch.band);
}

#define SAMEBITS_INSTANTIATE(T)                                                                    \
  template void multiply_block(Matrix<T>, Panels<T>, const ProductBlock<T>&, const Upcoming&, T*); \
  template void multiply_block(Matrix<T>, Matrix<T>, const ProductBlock<T>&, const Upcoming&, BlockScratch<T>);
SAMEBITS_INSTANTIATE(float)
SAMEBITS_INSTANTIATE(double)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
