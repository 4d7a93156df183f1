// Attention.

#include <algorithm>
#include <array>
#include <type_traits>

#include "samebits/backend/cpu/kernels/attention/attention_operands.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::AttentionOptions;

// The queries, keys or values as the products read them. Those of bfloat16 are widened a head at a time, into memory
// that stays in the worker's cache.
template <class T>
class HeadInput {
 public:
  HeadInput(WorkspaceCutter& cutter, const ArrayRef& stored)
      : stored_(stored), strides_{0, 0, stored.shape[3], 1}, array_(stored) {
    if (!is_narrow()) return;
    array_ = {reinterpret_cast<std::byte*>(cutter.take<T>(numel(stored.shape.last(2)))), dtype_of<T>(), stored.shape,
              strides_};
  }
  HeadInput(const HeadInput&) = delete;
  HeadInput& operator=(const HeadInput&) = delete;

  // Only the rows that were fetched may be read.
  const ArrayRef& array() const { return array_; }

  void fetch([[maybe_unused]] std::int64_t head, [[maybe_unused]] std::int64_t first,
             [[maybe_unused]] std::int64_t rows) const {
    if constexpr (std::is_same_v<T, float>) {
      if (!is_narrow()) return;
      const Rows<T> wide{array_.as<T>(), strides_[2]};
      copy_matrix(matrix_of<BFloat16>(stored_, head).from(first, 0), rows, stored_.shape[3], wide.from(first, 0));
    }
  }

  Lookahead lookahead(std::int64_t head) const {
    return is_narrow() ? lookahead_of<BFloat16>(stored_, head) : lookahead_of<T>(stored_, head);
  }

 private:
  bool is_narrow() const { return stored_.dtype == DType::BFloat16; }

  const ArrayRef& stored_;
  std::array<std::int64_t, 4> strides_;
  ArrayRef array_;
};

template <class T>
class ForwardWorker {
 public:
  ForwardWorker(WorkspaceCutter& cutter, const KernelCall& call, const AttentionSizes& sizes)
      : call_(call),
        sizes_(sizes),
        weights_(cutter, call, sizes.block_rows, sizes.seen_keys),
        queries_(cutter, call.inputs[AttentionOptions::kQuery]),
        keys_(cutter, call.inputs[AttentionOptions::kKey]),
        values_(cutter, call.inputs[AttentionOptions::kValue]),
        key_(cutter, keys_.array(), sizes),
        value_(cutter, values_.array(), sizes) {}

  // Takes every `parts`-th block of the head.
  void run(std::int64_t head, std::int64_t part, std::int64_t parts) {
    const KeyRange keys = keys_in_use({head, 0, sizes_.queries, sizes_.seen_keys});
    keys_.fetch(head, keys.first, keys.count);
    key_.fetch(head, keys);
    values_.fetch(head, keys.first, keys.count);
    value_.fetch(head, keys);
    const Matrix<T> query = matrix_of<T>(queries_.array(), head);
    const std::int64_t width = sizes_.value_width;
    Lookahead ahead[] = {{}, keys_.lookahead(head + 1), values_.lookahead(head + 1), queries_.lookahead(head + 1)};
    for (std::int64_t index = part; index < sizes_.blocks(); index += parts) {
      const QueryBlock block = narrowed(sizes_.block(head, index), keys);
      T* const result = call_.output.as<T>() + (head * sizes_.queries + block.first) * width;
      ahead[0] = {Matrix<T>{result, width, 1}, block.rows, width};
      queries_.fetch(head, block.first, block.rows);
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
  KeyRange keys_in_use(const QueryBlock& block) const {
    const KeyRange keys{block.first_key, block.keys};
    if (!sizes_.options.has_mask) return keys;
    const ArrayRef& mask = call_.inputs[AttentionOptions::kMask];
    return mask.dtype == DType::Bool
               ? unhidden_keys(matrix_of<std::uint8_t>(mask, block.head).from(block.first, 0), block.rows, keys)
               : unhidden_keys(matrix_of<T>(mask, block.head).from(block.first, 0), block.rows, keys);
  }

  // From the first of the head's keys, where its panels start, to the last that the block sees.
  QueryBlock narrowed(QueryBlock block, KeyRange keys) const {
    block.first_key = keys.first;
    block.keys = std::clamp<std::int64_t>(block.keys - keys.first, 0, keys.count);
    if (block.rows < sizes_.queries) block.keys = keys_in_use(block).end() - keys.first;
    return block;
  }

  const KernelCall& call_;
  const AttentionSizes& sizes_;
  AttentionWeights<T> weights_;
  HeadInput<T> queries_;
  HeadInput<T> keys_;
  HeadInput<T> values_;
  DotOperand<T> key_;
  SummedOperand<T> value_;
};

template <class T>
class ForwardJob {
 public:
  ForwardJob(const KernelCall& call, int threads)
      : call_(call),
        sizes_(call),
        threads_(sizes_.threads(kVectorWidth<T>, threads)),
        worker_bytes_(measure<ForwardWorker<T>>(call, sizes_)) {
    // Blocks are independent, so heads are cut up when they do not share out evenly.
    if (sizes_.heads % threads_ != 0)
      parts_ = std::min(sizes_.blocks(), ceil_div(4 * std::int64_t{threads_}, sizes_.heads));
    threads_ = static_cast<int>(std::min<std::int64_t>(threads_, sizes_.heads * parts_));
  }

  std::int64_t workspace_bytes() const { return threads_ * worker_bytes_; }

  void run(const Launch& launch) const {
    run_tasks(threads_, sizes_.heads * parts_, [&](std::int64_t task, int worker) {
      WorkspaceCutter cutter(launch.workspace + worker * worker_bytes_);
      ForwardWorker<T>(cutter, call_, sizes_).run(task / parts_, task % parts_, parts_);
    });
  }

 private:
  const KernelCall& call_;
  AttentionSizes sizes_;
  int threads_;
  std::int64_t worker_bytes_;
  std::int64_t parts_ = 1;
};

}  // namespace

Kernel attention_kernel(graph::Op op, DType dtype) {
  if (op == graph::Op::Attention)
    return floating_kernel<ForwardJob>(dtype == DType::BFloat16 ? DType::Float32 : dtype, /*has_epilogue=*/false);
  return op == graph::Op::AttentionGrad ? attention_gradient_kernel(dtype) : Kernel{};
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
