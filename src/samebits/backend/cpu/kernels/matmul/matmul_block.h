// Computes one block of a product on one thread, packing only the operands that repay it.
#pragma once

#include <algorithm>
#include <array>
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

// What the tiles of one band fetch for later, the most urgent first.
class BandLookahead {
 public:
  template <class Stored, class T>
  std::span<Lookahead> plan(Matrix<Stored> a, const ProductBlock<T>& block, const Upcoming& upcoming, std::int64_t row,
                            std::int64_t count) {
    const auto [rows, columns, depth] = block.size;
    const std::int64_t next = row + count;
    const std::int64_t next_rows = std::min(count, rows - next);
    // Fetched any earlier, the next right operand would be pushed out again.
    if (!nearly_done_ && rows - next < 2 * kBandRows) {
      nearly_done_ = true;
      ahead_.back() = upcoming.right;
    }
    auto first = ahead_.end() - 1;
    *--first = next < rows ? Lookahead(block.result.from(next, 0).matrix(), next_rows, columns) : upcoming.result;
    *--first = next < rows ? Lookahead(a.from(next, 0), next_rows, depth) : upcoming.left;
    if (block.epilogue != nullptr) {
      for (const auto [data, bytes] : block.epilogue->streams) {
        if (first == ahead_.begin()) break;
        const Matrix<std::byte> stream{data + block.position * bytes, block.result.stride * bytes, 1};
        *--first = Lookahead(stream.from(row, 0), count, columns * bytes);
      }
    }
    return {first, ahead_.end()};
  }

 private:
  std::array<Lookahead, 7> ahead_;
  bool nearly_done_ = false;
};

// The steps of a block's tiles. A tile takes hold of its part of a fresh result between its first two stretches.
class TileStretches {
 public:
  TileStretches(Join join, std::int64_t depth, std::int64_t left_step)
      : is_split_(join == Join::Fresh && depth >= 8 * kLead),
        stretches_{{0, 0, is_split_ ? kLead : depth}, {kLead * left_step, kLead, depth - kLead}} {}

  std::span<const Stretch> span() const { return {stretches_, is_split_ ? 2U : 1U}; }

 private:
  static constexpr std::int64_t kLead = 16;
  bool is_split_;
  Stretch stretches_[2];
};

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
