// Products in the order of a chunked MaskedChain: each row's chain starts afresh after every kChainChunk of its nonzero
// weights. Rows therefore need not end their chunks at the same step, as they do not under a sliding window.
#pragma once

#include <cstdint>
#include <span>

#include "samebits/backend/cpu/kernels/matmul/matmul_tile.h"
#include "samebits/graph/op.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// What sums need beside their result while they grow. Sums of at most one chunk need nothing.
template <class T>
struct ChunkMemory {
  ChunkMemory(WorkspaceCutter& cutter, ProductSize largest)
      : is_needed(largest.depth > graph::kChainChunk),
        totals(cutter.take<T>(is_needed ? largest.rows * largest.columns : 0)),
        counts(cutter.take<T>(is_needed ? largest.rows : 0)) {}

  bool is_needed;
  T* totals;  // of the chunks that have ended
  T* counts;  // for each row, the nonzero weights in its present chunk
};

// Sums of `weights` times `terms`, which arrive at most kChainChunk steps at a time. Threads may extend different rows.
template <class T>
class ChunkedSums {
 public:
  // The sums grow in `result`, whose rows touch.
  ChunkedSums(Rows<T> result, std::int64_t rows, const ChunkMemory<T>& memory)
      : chains_(result), rows_(rows), memory_(memory) {}

  Rows<T> result() const { return chains_; }

  void start() const;
  // Adds to `rows` rows from `first_row` on. The weights' rows or columns must be runs. With `keep`, the steps where
  // that is zero are left out, as in multiply_kept; their weights must be zero.
  void extend(std::int64_t first_row, std::int64_t rows, std::int64_t depth, Matrix<T> weights,
              const Matrix<std::uint8_t>* keep, Panels<T> terms, std::span<Lookahead> ahead) const;
  void finish() const;

 private:
  void end_chunk(std::int64_t row) const;

  Rows<T> chains_;
  std::int64_t rows_;
  ChunkMemory<T> memory_;
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
