#include "samebits/backend/cpu/kernels/matmul/matmul_halves.h"

#include <optional>
#include <type_traits>

#include "samebits/backend/cpu/kernels/matmul/matmul_pairs.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// Its elements keep their order in memory.
template <Half Stored>
Matrix<float> widened_band(Matrix<Stored> a, std::int64_t rows, std::int64_t depth, float* band) {
  if (a.row_stride != 1 || a.column_stride == 1) {
    copy_matrix(a, rows, depth, Rows<float>{band, depth});
    return {band, depth, 1};
  }
  copy_matrix(a.transposed(), depth, rows, Rows<float>{band, kBandRows});
  return {band, 1, kBandRows};
}

}  // namespace

template <Half Stored>
void multiply_block(Matrix<Stored> a, Matrix<Stored> b, const ProductBlock<float>& block, const Upcoming& upcoming,
                    HalfScratch scratch) {
  const std::int64_t columns = block.size.columns;
  const std::int64_t depth = block.size.depth;
  std::optional<PairProduct> pairs;
  if constexpr (std::is_same_v<Stored, BFloat16>) {
    if (PairProduct::suits(a, b)) pairs.emplace(b, depth, columns, scratch.pair_panels);
  }
  std::optional<Panels<float>> wide;  // packed when a band first needs it
  BandLookahead lookahead;
  for (std::int64_t row = 0, count = 0; (count = block.claim(row, kBandRows)) > 0; row += count) {
    const std::span<Lookahead> ahead = lookahead.plan(a, block, upcoming, row, count);
    const Rows<float> result = block.result.from(row, 0);
    bool is_done = false;
    if constexpr (std::is_same_v<Stored, BFloat16>) {
      is_done = pairs && pairs->try_band(a.from(row, 0), count, scratch.wide.band, block.join, result, ahead);
    }
    if (!is_done) {
      if (!wide) wide = pack_panels(b, depth, columns, scratch.wide.panels);
      const Matrix<float> left = widened_band(a.from(row, 0), count, depth, scratch.wide.band);
      multiply_stretches(left, *wide, TileStretches(block.join, depth, left.column_stride).span(),
                         {count, columns, depth}, block.join, result, ahead);
    }
    block.report(row, count);
  }
}

template void multiply_block(Matrix<Float16>, Matrix<Float16>, const ProductBlock<float>&, const Upcoming&,
                             HalfScratch);
template void multiply_block(Matrix<BFloat16>, Matrix<BFloat16>, const ProductBlock<float>&, const Upcoming&,
                             HalfScratch);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
