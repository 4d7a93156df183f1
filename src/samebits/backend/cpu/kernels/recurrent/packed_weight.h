// A recurrent layer's weight, packed once for the products of all its steps.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>

#include "samebits/backend/cpu/kernels/matmul/matmul_block.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_pairs.h"
#include "samebits/backend/cpu/simd/stored.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Panels of the weight's columns. Those of bfloat16 are packed both as pairs and widened, since each step's left
// operand decides whether pairs have the contract's bits.
template <class Stored>
class PackedWeight {
 public:
  static constexpr std::int64_t kColumns = kPanelWidth<float>;

  PackedWeight(WorkspaceCutter& cutter, Matrix<Stored> weight, std::int64_t depth, std::int64_t panels, int threads)
      : weight_(weight),
        depth_(depth),
        chunks_(ceil_div(depth, kChunk)),
        has_pairs_(takes_pairs(weight)),
        wide_(cutter.take<float>(panels * depth * kColumns)),
        pair_panels_(cutter.take<float>(has_pairs_ ? panels * chunks_ * kPairsSize : 0)),
        pairs_(cutter.take<PairProduct>(has_pairs_ ? panels * chunks_ : 0)),
        bands_(cutter.take<float>(Half<Stored> ? threads * kBandSize : 0)),
        rounded_(cutter.take<Stored>(Half<Stored> ? threads * kBandSize : 0)) {}

  // Gives the panel at most kColumns of the weight's columns.
  void pack(std::int64_t panel, std::int64_t column, std::int64_t columns) const {
    for (std::int64_t k = 0; k < depth_; k += kChunk) {
      const std::int64_t depth = std::min(kChunk, depth_ - k);
      pack_matrix(weight_.from(k, column), depth, columns, Rows<float>{wide_at(panel, k), kColumns});
      if constexpr (Half<Stored>) {
        const std::int64_t index = panel * chunks_ + k / kChunk;
        if (has_pairs_)
          std::construct_at(pairs_ + index, weight_.from(k, column), depth, columns, pair_panels_ + index * kPairsSize);
      }
    }
  }

  // Multiplies at most kBandRows rows of `a`, which are runs and are rounded to the weight's type, by `count` panels
  // from `first` on. Each panel's products take kBandRows rows of `products`.
  template <class Left>
  void multiply(Matrix<Left> a, std::int64_t rows, std::int64_t first, std::int64_t count, std::int64_t columns,
                float* products, std::span<Lookahead> ahead, int worker) const {
    for (std::int64_t k = 0; k < depth_; k += kChunk) {
      const ProductSize size{rows, round_up(columns, kVectorWidth<float>), std::min(kChunk, depth_ - k)};
      const Join join = k == 0 ? Join::Fresh : Join::Add;
      const Matrix<Stored> left = rounded(a.from(0, k), size, worker);
      for (std::int64_t panel = first; panel < first + count; ++panel) {
        const Rows<float> result{products + (panel - first) * kBandRows * kColumns, kColumns};
        const Panels<float> right{wide_at(panel, k), kColumns};
        if constexpr (Half<Stored>) {
          const Rows<float> band{bands_ + worker * kBandSize, size.depth};
          if (has_pairs_ && pairs_[panel * chunks_ + k / kChunk].try_band(left, rows, band.data, join, result, ahead))
            continue;
          copy_matrix(left, rows, size.depth, band);
          multiply_panels(band.matrix(), right, size, join, result, ahead);
        } else {
          multiply_panels(left, right, size, join, result, ahead);
        }
      }
    }
  }

 private:
  static constexpr std::int64_t kChunk = graph::kMatmulChunk;
  static constexpr std::int64_t kPairsSize = kChunk / 2 * kColumns;
  static constexpr std::int64_t kBandSize = kBandRows * kChunk;

  static bool takes_pairs([[maybe_unused]] Matrix<Stored> weight) {
    if constexpr (Half<Stored>) return PairProduct::suits({nullptr, kChunk, 1}, weight);
    return false;
  }

  float* wide_at(std::int64_t panel, std::int64_t k) const { return wide_ + (panel * depth_ + k) * kColumns; }

  template <class Left>
  Matrix<Stored> rounded(Matrix<Left> a, [[maybe_unused]] ProductSize size, [[maybe_unused]] int worker) const {
    if constexpr (std::is_same_v<Left, Stored>) {
      return a;
    } else {
      constexpr std::int64_t kWidth = kVectorWidth<float>;
      const Rows<Stored> copy{rounded_ + worker * kBandSize, kChunk};
      for (std::int64_t r = 0; r < size.rows; ++r) {
        std::int64_t k = 0;
        for (; k + kWidth <= size.depth; k += kWidth) store_as(load(a.at(r, k)), copy.at(r, k));
        if (k < size.depth) store_as(load_partial(a.at(r, k), size.depth - k), copy.at(r, k));
      }
      return copy.matrix();
    }
  }

  Matrix<Stored> weight_;
  std::int64_t depth_;
  std::int64_t chunks_;
  bool has_pairs_;
  float* wide_;
  float* pair_panels_;
  PairProduct* pairs_;  // for each chunk of each panel
  float* bands_;        // this and the next for each worker
  Stored* rounded_;
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
