// The products of attention and its gradient, one block of queries at a time.
//
// A hidden key's weight is +0, so multiplying it in changes nothing unless the other factor is infinite or NaN. The
// tiled products do multiply it in, and the rare block where that could matter takes the loop that leaves it out.
#pragma once

#include <algorithm>
#include <span>

#include "samebits/backend/cpu/kernels/attention/attention_key_range.h"
#include "samebits/backend/cpu/kernels/attention/attention_weights.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_chunked.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

struct AttentionSizes {
  explicit AttentionSizes(const KernelCall& call)
      : options(graph::AttentionOptions::from(call.attrs)),
        heads(numel(call.inputs[graph::AttentionOptions::kQuery].shape.first(2))),
        queries(call.inputs[graph::AttentionOptions::kQuery].shape[2]),
        keys(call.inputs[graph::AttentionOptions::kKey].shape[2]),
        key_width(call.inputs[graph::AttentionOptions::kKey].shape[3]),
        value_width(call.inputs[graph::AttentionOptions::kValue].shape[3]),
        seen_keys(options.causal ? std::min(keys, queries) : keys),
        // Short blocks skip more under a causal mask; tall ones reread long keys and values less often.
        block_rows(std::clamp<std::int64_t>(queries, 1,
                                            seen_keys >= 512 ? 64
                                            : options.causal ? 32
                                                             : 48)) {}

  std::int64_t blocks() const { return ceil_div(queries, block_rows); }
  QueryBlock block(std::int64_t head, std::int64_t index) const {
    const std::int64_t first = index * block_rows;
    const std::int64_t rows = std::min(block_rows, queries - first);
    return {head, first, rows, options.causal ? std::min(keys, first + rows) : keys};
  }
  int threads(std::int64_t vector_width, int available) const {
    const auto vectors = static_cast<double>(heads * (queries + kFewRows)) * static_cast<double>(seen_keys + 1) /
                         static_cast<double>(vector_width);
    return threads_for_work(vectors * static_cast<double>(key_width + value_width + 32), available);
  }

  graph::AttentionOptions options;
  std::int64_t heads;
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t key_width;
  std::int64_t value_width;
  std::int64_t seen_keys;  // by any query
  std::int64_t block_rows;
};

template <class T, class Change>
SAMEBITS_INLINE void change_each(T* values, std::int64_t count, const Change& change) {
  std::int64_t i = 0;
  for (; i + kVectorWidth<T> <= count; i += kVectorWidth<T>) store(change(load(values + i)), values + i);
  if (i < count) store_partial(change(load_partial(values + i, count - i)), values + i, count - i);
}

// The keys or values of one head, for the product of each with each of a block's rows.
template <class T>
class DotOperand {
 public:
  DotOperand(WorkspaceCutter& cutter, const ArrayRef& array, const AttentionSizes& sizes)
      : array_(array),
        keys_(sizes.seen_keys),
        packed_(sizes.queries > kFewRows || array.strides[3] != 1),
        memory_(cutter.take<T>(packed_ ? panels_size<T>(array.shape[3], keys_) : 0)) {}

  void fetch(std::int64_t head) { fetch(head, {0, keys_}); }
  // For blocks that start at the range's first key.
  void fetch(std::int64_t head, KeyRange keys) {
    matrix_ = matrix_of<T>(array_, head).from(keys.first, 0).transposed();
    if (packed_) panels_ = pack_panels(matrix_, array_.shape[3], keys.count, memory_);
  }

  // Fills the result's rows to whole vectors.
  void multiply(Matrix<T> left, const QueryBlock& block, Rows<T> result, std::span<Lookahead> ahead) const {
    const std::int64_t width = array_.shape[3];
    if (!packed_) clear_last_vectors(block.rows, block.keys, result);
    for (std::int64_t k = 0; k == 0 || k < width; k += graph::kMatmulChunk) {
      const Join join = k == 0 ? Join::Fresh : Join::Add;
      const std::int64_t depth = std::min(graph::kMatmulChunk, width - k);
      if (packed_) {
        const ProductSize size{block.rows, round_up(block.keys, kVectorWidth<T>), depth};
        multiply_panels(left.from(0, k), panels_.below(k), size, join, result, ahead);
      } else {
        multiply_transposing(left.from(0, k), matrix_.from(k, 0), {block.rows, block.keys, depth}, join, result);
      }
    }
  }

 private:
  const ArrayRef& array_;
  std::int64_t keys_;
  bool packed_;
  T* memory_;
  Matrix<T> matrix_{};
  Panels<T> panels_{};
};

// The keys or values of one head, for their weighted sum over the keys that each of a block's rows sees.
template <class T>
class SummedOperand {
 public:
  SummedOperand(WorkspaceCutter& cutter, const ArrayRef& array, const AttentionSizes& sizes)
      : array_(array),
        sizes_(sizes),
        packed_(sizes.queries > 2 * kTileRows || array.strides[3] != 1 || array.shape[3] % kVectorWidth<T> != 0),
        memory_(cutter.take<T>(packed_ ? panels_size<T>(sizes.seen_keys, array.shape[3]) : 0)),
        chunks_(cutter, {sizes.block_rows, array.shape[3], sizes.seen_keys}) {}

  void fetch(std::int64_t head) { fetch(head, {0, sizes_.seen_keys}); }
  // For blocks that start at the range's first key.
  void fetch(std::int64_t head, KeyRange keys) {
    const Matrix<T> matrix = matrix_of<T>(array_, head).from(keys.first, 0);
    panels_ =
        packed_ ? pack_panels(matrix, keys.count, array_.shape[3], memory_) : Panels<T>{matrix.data, matrix.row_stride};
  }

  void sum(Matrix<T> weights, Matrix<std::uint8_t> visible, const QueryBlock& block, T* sums,
           std::span<Lookahead> ahead) const {
    const std::int64_t width = array_.shape[3];
    const ChunkedSums<T> result({sums, width}, block.rows, chunks_);
    const auto sum_in_chunks = [&](bool skips_hidden) {
      result.start();
      for (std::int64_t k = 0; k < block.keys; k += graph::kChainChunk) {
        const Matrix<std::uint8_t> keep = visible.from(0, k);
        result.extend(0, block.rows, std::min(graph::kChainChunk, block.keys - k), weights.from(0, k),
                      skips_hidden ? &keep : nullptr, panels_.below(k), ahead);
      }
      result.finish();
    };
    if (block.keys <= graph::kChainChunk) {
      multiply_panels(weights, panels_, {block.rows, width, block.keys}, Join::Fresh, result.result(), ahead);
    } else {
      sum_in_chunks(/*skips_hidden=*/false);
    }
    if (!all_finite(result.result().matrix(), 1, block.rows * width)) sum_in_chunks(/*skips_hidden=*/true);
  }

 private:
  const ArrayRef& array_;
  const AttentionSizes& sizes_;
  bool packed_;
  T* memory_;
  ChunkMemory<T> chunks_;
  Panels<T> panels_{};
};

// The most elements of one operand of the next head that can wait in the cache.
template <class T>
inline constexpr std::int64_t kMaxLookahead = 65536 / sizeof(T);

template <class T>
Lookahead lookahead_of(const ArrayRef& array, std::int64_t head) {
  if (head >= numel(array.shape.first(2)) || numel(array.shape.last(2)) > kMaxLookahead<T>) return {};
  return {matrix_of<T>(array, head), array.shape[2], array.shape[3]};
}

Kernel attention_gradient_kernel(DType dtype);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
