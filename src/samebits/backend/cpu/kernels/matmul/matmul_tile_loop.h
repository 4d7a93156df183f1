// Covers a product with register tiles, for either kind of step: an fma, or a pair of bfloat16 products.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "samebits/backend/cpu/kernels/matmul/matmul_chains.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

template <class T>
struct TileProduct {
  Matrix<T> a;
  Panels<T> b;
  std::span<const Stretch> stretches;
  Join join;
  Lookahead* ahead;
};

template <class Step, class T, int kRows, int kVectors>
void run_tile(const TileProduct<T>& tile, Rows<T> result) {
  // Lines are asked for no faster than memory can deliver them.
  constexpr std::int64_t kFloatFmasPerLine = 384;
  constexpr std::int64_t kStepsPerLine = ceil_div(kFloatFmasPerLine, kVectorWidth<float> * kRows * kVectors);
  Chains<T, kRows, kVectors, Step> chains(tile.join, result);
  for (const Stretch& stretch : tile.stretches) {
    // Where cores share no cache, a line that another has read takes long to become writable. These stores wait for
    // that while the fmas go on. The first stretch gives the last tile's stores time to leave.
    if (tile.join == Join::Fresh && &stretch - tile.stretches.data() == 1) {
      chains.each(result, [](Vec<T>& /*sum*/, T* place) { *place = T{0}; });
    }
    Matrix<T> a = tile.a;
    a.data += stretch.a_offset;
    Panels<T> b = tile.b.below(stretch.b_row);
    std::int64_t left = stretch.steps;
    // A copy, in registers: the loop must not store, or it would queue behind the last tile's stores.
    Lookahead ahead = *tile.ahead;
    for (; left >= kStepsPerLine && !ahead.done(); left -= kStepsPerLine) {
      ahead.step();
#pragma GCC unroll 1
      for (std::int64_t i = 0; i < kStepsPerLine; ++i) chains.advance(a, b);
    }
    *tile.ahead = ahead;
    for (; left > 0; --left) chains.advance(a, b);
  }
  chains.finish(tile.join, result);
}

template <class Step, class T, int... kIndex>
constexpr auto tile_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&run_tile<Step, T, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
}

// See multiply_stretches.
template <class Step, class T>
SAMEBITS_INLINE void run_tiles(Matrix<T> a, Panels<T> b, std::span<const Stretch> stretches, ProductSize size,
                               Join join, Rows<T> result, std::span<Lookahead> ahead) {
  static constexpr auto kTiles = tile_table<Step, T>(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  Lookahead nothing;
  TileProduct<T> tile{a, b, stretches, join, &nothing};
  for (std::int64_t c = 0; c < size.columns; c += kPanelWidth<T>, tile.b.data += b.panel_stride) {
    const std::int64_t columns = std::min(kPanelWidth<T>, size.columns - c);
    const std::int64_t vectors = ceil_div(columns, kVectorWidth<T>);
    for (std::int64_t r = 0, rows = 0; r < size.rows; r += rows) {
      // The last two tiles share their rows evenly: too few chains cannot hide the latency of an fma.
      const std::int64_t left = size.rows - r;
      rows = left <= kTileRows ? left : std::min(kTileRows, ceil_div(left, 2));
      tile.a.data = a.at(r, 0);
      for (; tile.ahead->done() && !ahead.empty(); ahead = ahead.subspan(1)) tile.ahead = ahead.data();
      // An index, as GCC 16 crashes on a captured pointer to a function that takes a type of this file.
      const std::int64_t shape = (rows - 1) * kTileVectors + vectors - 1;
      in_whole_vectors(rows, columns, join, result.from(r, c), [&](Rows<T> target) { kTiles[shape](tile, target); });
    }
  }
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
