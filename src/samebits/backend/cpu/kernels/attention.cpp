// Attention and its gradient, one block of queries at a time.
//
// A hidden key's weight is +0, so multiplying it in changes nothing unless the other factor is infinite or NaN. The
// tiled products do multiply it in, and the rare block where that could matter takes the loop that leaves it out.

#include <algorithm>

#include "samebits/backend/cpu/kernels/attention_weights.h"
#include "samebits/backend/cpu/kernels/matmul_grid.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::AttentionOptions;
using graph::kMatmulChunk;

struct Sizes {
  explicit Sizes(const KernelCall& call)
      : options(AttentionOptions::from(call.attrs)),
        heads(numel(call.inputs[AttentionOptions::kQuery].shape.first(2))),
        queries(call.inputs[AttentionOptions::kQuery].shape[2]),
        keys(call.inputs[AttentionOptions::kKey].shape[2]),
        key_width(call.inputs[AttentionOptions::kKey].shape[3]),
        value_width(call.inputs[AttentionOptions::kValue].shape[3]),
        seen_keys(options.causal ? std::min(keys, queries) : keys),
        // Short blocks skip more under a causal mask; tall ones reread long keys and values less often.
        block_rows(std::clamp<std::int64_t>(queries, 1, seen_keys < 512 ? 32 : 64)) {}

  bool hides_keys() const { return options.causal || options.has_mask; }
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

  AttentionOptions options;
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
  DotOperand(WorkspaceCutter& cutter, const ArrayRef& array, const Sizes& sizes)
      : array_(array),
        keys_(sizes.seen_keys),
        packed_(sizes.queries > kFewRows || array.strides[3] != 1),
        memory_(cutter.take<T>(packed_ ? panels_size<T>(array.shape[3], keys_) : 0)) {}

  void fetch(std::int64_t head) {
    matrix_ = matrix_of<T>(array_, head).transposed();
    if (packed_) panels_ = pack_panels(matrix_, array_.shape[3], keys_, memory_);
  }

  // Fills the result's rows to whole vectors.
  void multiply(Matrix<T> left, const QueryBlock& block, Rows<T> result, std::span<Lookahead> ahead) const {
    const std::int64_t width = array_.shape[3];
    if (!packed_) clear_last_vectors(block.rows, block.keys, result);
    for (std::int64_t k = 0; k == 0 || k < width; k += kMatmulChunk) {
      const Join join = k == 0 ? Join::Fresh : Join::Add;
      const std::int64_t depth = std::min(kMatmulChunk, width - k);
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
  SummedOperand(WorkspaceCutter& cutter, const ArrayRef& array, const Sizes& sizes)
      : array_(array),
        sizes_(sizes),
        packed_(sizes.queries > 2 * kTileRows || array.strides[3] != 1 || array.shape[3] % kVectorWidth<T> != 0),
        memory_(cutter.take<T>(packed_ ? panels_size<T>(sizes.seen_keys, array.shape[3]) : 0)) {}

  void fetch(std::int64_t head) {
    const Matrix<T> matrix = matrix_of<T>(array_, head);
    panels_ = packed_ ? pack_panels(matrix, sizes_.seen_keys, array_.shape[3], memory_)
                      : Panels<T>{matrix.data, matrix.row_stride};
  }

  void sum(Matrix<T> weights, Matrix<std::uint8_t> visible, const QueryBlock& block, T* sums,
           std::span<Lookahead> ahead) const {
    constexpr std::int64_t kKeysInCache = 256;
    const std::int64_t width = array_.shape[3];
    const Rows<T> result{sums, width};
    for (std::int64_t k = 0; k == 0 || k < block.keys; k += kKeysInCache) {
      multiply_panels(weights.from(0, k), panels_.below(k), {block.rows, width, std::min(kKeysInCache, block.keys - k)},
                      k == 0 ? Join::Fresh : Join::Resume, result, ahead);
    }
    if (sizes_.hides_keys() && !all_finite(result.matrix(), 1, block.rows * width)) {
      multiply_kept(weights, visible, panels_, {block.rows, width, block.keys}, Join::Fresh, result);
    }
  }

 private:
  const ArrayRef& array_;
  const Sizes& sizes_;
  bool packed_;
  T* memory_;
  Panels<T> panels_{};
};

// The most elements of one operand of the next head that can wait in the cache.
template <class T>
constexpr std::int64_t kMaxLookahead = 65536 / sizeof(T);

template <class T>
Lookahead lookahead_of(const ArrayRef& array, std::int64_t head) {
  if (head >= numel(array.shape.first(2)) || numel(array.shape.last(2)) > kMaxLookahead<T>) return {};
  return {matrix_of<T>(array, head), array.shape[2], array.shape[3]};
}

template <class T>
class ForwardWorker {
 public:
  ForwardWorker(WorkspaceCutter& cutter, const KernelCall& call, const Sizes& sizes)
      : call_(call),
        sizes_(sizes),
        weights_(cutter, call, sizes.block_rows, sizes.seen_keys),
        key_(cutter, call.inputs[AttentionOptions::kKey], sizes),
        value_(cutter, call.inputs[AttentionOptions::kValue], sizes) {}

  // Blocks are independent, so a head is shared out when there are too few heads for the threads.
  static std::int64_t parts(const Sizes& sizes, int threads) {
    const bool enough = sizes.heads % threads == 0;
    return enough ? 1 : std::min(sizes.blocks(), ceil_div(4 * std::int64_t{threads}, sizes.heads));
  }

  void run(std::int64_t head, std::int64_t part, std::int64_t parts) {
    key_.fetch(head);
    value_.fetch(head);
    const Matrix<T> query = matrix_of<T>(call_.inputs[AttentionOptions::kQuery], head);
    const std::int64_t width = sizes_.value_width;
    Lookahead ahead[] = {{},
                         lookahead_of<T>(call_.inputs[AttentionOptions::kKey], head + 1),
                         lookahead_of<T>(call_.inputs[AttentionOptions::kValue], head + 1),
                         lookahead_of<T>(call_.inputs[AttentionOptions::kQuery], head + 1)};
    for (std::int64_t index = part; index < sizes_.blocks(); index += parts) {
      const QueryBlock block = sizes_.block(head, index);
      T* const result = call_.output.as<T>() + (head * sizes_.queries + block.first) * width;
      ahead[0] = {Matrix<T>{result, width, 1}, block.rows, width};
      key_.multiply(query.from(block.first, 0), block, weights_.weights(), ahead);
      weights_.exponentiate(block);
      weights_.drop(block, weights_.weights());

      value_.sum(weights_.weights().matrix(), weights_.visible(), block, result, ahead);
      for (std::int64_t row = 0; row < block.rows; ++row) {
        // Only a row that sees no key totals zero, and its sums are +0 already.
        const T total = weights_.total(row);
        if (total != T{0}) change_each(result + row * width, width, [total](Vec<T> sum) { return sum / total; });
      }
    }
  }

 private:
  const KernelCall& call_;
  const Sizes& sizes_;
  AttentionWeights<T> weights_;
  DotOperand<T> key_;
  SummedOperand<T> value_;
};

template <class T>
class GradientWorker {
 public:
  GradientWorker(WorkspaceCutter& cutter, const KernelCall& call, const Sizes& sizes)
      : call_(call),
        sizes_(sizes),
        weights_(cutter, call, sizes.block_rows, sizes.seen_keys),
        key_(cutter, call.inputs[AttentionOptions::kKey], sizes),
        value_(cutter, call.inputs[AttentionOptions::kValue], sizes),
        summed_key_(cutter, call.inputs[AttentionOptions::kKey], sizes),
        queries_(cutter.take<T>(sizes.block_rows * spread_stride<T>(sizes.key_width))),
        gradients_(cutter.take<T>(sizes.block_rows * spread_stride<T>(sizes.value_width))) {}

  // The gradient of a key or value is one chain over all the queries, so a head's blocks run in order.
  static std::int64_t parts(const Sizes& /*sizes*/, int /*threads*/) { return 1; }

  void run(std::int64_t head, std::int64_t /*part*/, std::int64_t /*parts*/) {
    const std::int64_t query_size = sizes_.queries * sizes_.key_width;
    const std::int64_t key_size = sizes_.keys * sizes_.key_width;
    const std::int64_t value_size = sizes_.keys * sizes_.value_width;
    T* const query_grad = call_.output.as<T>() + head * query_size;
    T* const key_grad = call_.output.as<T>() + sizes_.heads * query_size + head * key_size;
    T* const value_grad = call_.output.as<T>() + sizes_.heads * (query_size + key_size) + head * value_size;
    std::fill_n(key_grad, key_size, T{0});
    std::fill_n(value_grad, value_size, T{0});
    key_.fetch(head);
    value_.fetch(head);
    summed_key_.fetch(head);
    const auto next_head = [&](std::size_t operand) { return lookahead_of<T>(call_.inputs[operand], head + 1); };
    const auto next_result = [&](const T* result, std::int64_t size) {
      return head + 1 < sizes_.heads && size <= kMaxLookahead<T> ? Lookahead(Matrix<T>{result + size, 0, 1}, 1, size)
                                                                 : Lookahead();
    };
    Lookahead ahead[] = {{},
                         next_head(AttentionOptions::kKey),
                         next_head(AttentionOptions::kValue),
                         next_head(AttentionOptions::kQuery),
                         next_head(sizes_.options.gradient()),
                         next_result(key_grad, key_size),
                         next_result(value_grad, value_size)};
    for (std::int64_t index = 0; index < sizes_.blocks(); ++index) {
      const QueryBlock block = sizes_.block(head, index);
      const Matrix<T> queries = pack_rows(AttentionOptions::kQuery, block, queries_);
      const Matrix<T> gradients = pack_rows(sizes_.options.gradient(), block, gradients_);
      T* const block_grad = query_grad + block.first * sizes_.key_width;
      ahead[0] = {Matrix<T>{block_grad, sizes_.key_width, 1}, block.rows, sizes_.key_width};
      key_.multiply(queries, block, weights_.weights(), ahead);
      weights_.exponentiate(block);
      value_.multiply(gradients, block, weights_.gradients(), ahead);
      weights_.differentiate(block);
      weights_.drop(block, weights_.weights());
      summed_key_.sum(weights_.gradients().matrix(), weights_.visible(), block, block_grad, ahead);
      add_to_keys(weights_.gradients(), queries, block, {key_grad, sizes_.key_width}, ahead);
      add_to_keys(weights_.weights(), gradients, block, {value_grad, sizes_.value_width}, ahead);
    }
    const T scale = *call_.inputs[AttentionOptions::kScale].template as<T>();
    const auto scaled = [scale](Vec<T> sum) { return sum * scale; };
    change_each(query_grad, query_size, scaled);
    change_each(key_grad, key_size, scaled);
  }

 private:
  Matrix<T> pack_rows(std::size_t operand, const QueryBlock& block, T* memory) const {
    const ArrayRef& array = call_.inputs[operand];
    const Rows<T> packed{memory, spread_stride<T>(array.shape[3])};
    pack_matrix(matrix_of<T>(array, block.head).from(block.first, 0), block.rows, array.shape[3], packed);
    return packed.matrix();
  }

  // Carries each key's chain on over the block's queries.
  void add_to_keys(Rows<T> weights, Matrix<T> rows, const QueryBlock& block, Rows<T> chains,
                   std::span<Lookahead> ahead) const {
    const ProductSize size{block.keys, chains.stride, block.rows};
    const Panels<T> panels{rows.data, rows.row_stride};
    const Matrix<T> by_key = weights.matrix().transposed();
    if (sizes_.hides_keys() && !all_finite(rows, block.rows, size.columns)) {
      multiply_kept(by_key, weights_.visible().transposed(), panels, size, Join::Resume, chains);
    } else {
      multiply_panels(by_key, panels, size, Join::Resume, chains, ahead);
    }
  }

  const KernelCall& call_;
  const Sizes& sizes_;
  AttentionWeights<T> weights_;
  DotOperand<T> key_;
  DotOperand<T> value_;
  SummedOperand<T> summed_key_;
  T* queries_;
  T* gradients_;
};

template <class T, class Worker>
class AttentionJob {
 public:
  AttentionJob(const KernelCall& call, int threads)
      : call_(call),
        sizes_(call),
        threads_(sizes_.threads(kVectorWidth<T>, threads)),
        parts_(Worker::parts(sizes_, threads_)),
        worker_bytes_(measure<Worker>(call, sizes_)) {}

  std::int64_t workspace_bytes() const { return std::min<std::int64_t>(threads_, tasks()) * worker_bytes_; }

  void run(const Launch& launch) const {
    const auto threads = static_cast<int>(std::min<std::int64_t>(threads_, tasks()));
    run_tasks(threads, tasks(), [&](std::int64_t task, int worker) {
      WorkspaceCutter cutter(launch.workspace + worker * worker_bytes_);
      Worker(cutter, call_, sizes_).run(task / parts_, task % parts_, parts_);
    });
  }

 private:
  std::int64_t tasks() const { return sizes_.heads * parts_; }

  const KernelCall& call_;
  Sizes sizes_;
  int threads_;
  std::int64_t parts_;
  std::int64_t worker_bytes_;
};

template <class T>
using ForwardJob = AttentionJob<T, ForwardWorker<T>>;
template <class T>
using GradientJob = AttentionJob<T, GradientWorker<T>>;

}  // namespace

Kernel attention_kernel(graph::Op op, DType dtype) {
  if (op == graph::Op::Attention) return floating_kernel<ForwardJob>(dtype, /*has_epilogue=*/false);
  if (op == graph::Op::AttentionGrad) return floating_kernel<GradientJob>(dtype, /*has_epilogue=*/false);
  return {};
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
