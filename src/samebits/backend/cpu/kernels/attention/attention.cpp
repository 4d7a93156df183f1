// Attention.

#include <algorithm>

#include "samebits/backend/cpu/kernels/attention/attention_operands.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::AttentionOptions;

template <class T>
class ForwardWorker {
 public:
  ForwardWorker(WorkspaceCutter& cutter, const KernelCall& call, const AttentionSizes& sizes)
      : call_(call),
        sizes_(sizes),
        weights_(cutter, call, sizes.block_rows, sizes.seen_keys),
        key_(cutter, call.inputs[AttentionOptions::kKey], sizes),
        value_(cutter, call.inputs[AttentionOptions::kValue], sizes) {}

  // Takes every `parts`-th block of the head.
  void run(std::int64_t head, std::int64_t part, std::int64_t parts) {
    const KeyRange keys = keys_in_use({head, 0, sizes_.queries, sizes_.seen_keys});
    key_.fetch(head, keys);
    value_.fetch(head, keys);
    const Matrix<T> query = matrix_of<T>(call_.inputs[AttentionOptions::kQuery], head);
    const std::int64_t width = sizes_.value_width;
    Lookahead ahead[] = {{},
                         lookahead_of<T>(call_.inputs[AttentionOptions::kKey], head + 1),
                         lookahead_of<T>(call_.inputs[AttentionOptions::kValue], head + 1),
                         lookahead_of<T>(call_.inputs[AttentionOptions::kQuery], head + 1)};
    for (std::int64_t index = part; index < sizes_.blocks(); index += parts) {
      const QueryBlock block = narrowed(sizes_.block(head, index), keys);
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
  if (op == graph::Op::Attention) return floating_kernel<ForwardJob>(dtype, /*has_epilogue=*/false);
  return op == graph::Op::AttentionGrad ? attention_gradient_kernel(dtype) : Kernel{};
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
