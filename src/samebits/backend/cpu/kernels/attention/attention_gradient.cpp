// AttentionGrad.

#include <algorithm>
#include <new>

#include "samebits/backend/cpu/kernels/attention/attention_operands.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::AttentionOptions;

// Where the sums for one head's keys or values grow.
template <class T>
struct SumMemory {
  SumMemory(WorkspaceCutter& cutter, const AttentionSizes& sizes, std::int64_t width)
      : padded_width(round_up(width, kVectorWidth<T>)),
        padded(padded_width != width ? cutter.take<T>(sizes.keys * padded_width) : nullptr),
        chunks(cutter, {sizes.keys, padded_width, sizes.queries}) {}

  // Every block resumes the chains, which is much cheaper in rows of whole vectors.
  ChunkedSums<T> sums_for(Rows<T> result, std::int64_t keys) const {
    return {{padded != nullptr ? padded : result.data, padded_width}, keys, chunks};
  }

  std::int64_t padded_width;
  T* padded;  // null if the result's own rows are whole vectors
  ChunkMemory<T> chunks;
};

// Where one head's gradients go.
template <class T>
struct HeadGradients {
  HeadGradients(const KernelCall& call, const AttentionSizes& sizes, std::int64_t head, const SumMemory<T>& for_keys,
                const SumMemory<T>& for_values)
      : query_size(sizes.queries * sizes.key_width),
        key_size(sizes.keys * sizes.key_width),
        value_size(sizes.keys * sizes.value_width),
        query{call.output.as<T>() + head * query_size, sizes.key_width},
        key{call.output.as<T>() + sizes.heads * query_size + head * key_size, sizes.key_width},
        value{call.output.as<T>() + sizes.heads * (query_size + key_size) + head * value_size, sizes.value_width},
        key_sums(for_keys.sums_for(key, sizes.keys)),
        value_sums(for_values.sums_for(value, sizes.keys)),
        keys(sizes.keys) {}

  void start() const {
    key_sums.start();
    value_sums.start();
  }

  void finish(T scale) const {
    const auto deliver = [&](const ChunkedSums<T>& sums, Rows<T> to) {
      sums.finish();
      if (sums.result().data != to.data) copy_matrix(sums.result().matrix(), keys, to.stride, to);
    };
    deliver(key_sums, key);
    deliver(value_sums, value);
    const auto scaled = [scale](Vec<T> sum) { return sum * scale; };
    change_each(query.data, query_size, scaled);
    change_each(key.data, key_size, scaled);
  }

  std::int64_t query_size;
  std::int64_t key_size;
  std::int64_t value_size;
  Rows<T> query;
  Rows<T> key;
  Rows<T> value;
  ChunkedSums<T> key_sums;
  ChunkedSums<T> value_sums;
  std::int64_t keys;
};

// Holds one block of queries at a time.
template <class T>
class GradientWorker {
 public:
  GradientWorker(WorkspaceCutter& cutter, const KernelCall& call, const AttentionSizes& sizes)
      : call_(call),
        sizes_(sizes),
        weights_(cutter, call, sizes.block_rows, sizes.seen_keys),
        key_(cutter, call.inputs[AttentionOptions::kKey], sizes),
        value_(cutter, call.inputs[AttentionOptions::kValue], sizes),
        summed_key_(cutter, call.inputs[AttentionOptions::kKey], sizes),
        queries_{cutter.take<T>(sizes.block_rows * spread_stride<T>(sizes.key_width)),
                 spread_stride<T>(sizes.key_width)},
        gradients_{cutter.take<T>(sizes.block_rows * spread_stride<T>(sizes.value_width)),
                   spread_stride<T>(sizes.value_width)},
        for_keys_(cutter, sizes, sizes.key_width),
        for_values_(cutter, sizes, sizes.value_width) {}

  HeadGradients<T> gradients_of(std::int64_t head) const { return {call_, sizes_, head, for_keys_, for_values_}; }

  void fetch(std::int64_t head) {
    key_.fetch(head);
    value_.fetch(head);
    summed_key_.fetch(head);
  }

  // Takes up a block, and writes the gradient of its queries, as yet unscaled.
  void differentiate(const QueryBlock& block, const HeadGradients<T>& result, std::span<Lookahead> ahead) {
    block_ = block;
    pack_rows(call_.inputs[AttentionOptions::kQuery], queries_);
    pack_rows(call_.inputs[sizes_.options.gradient()], gradients_);
    key_.multiply(queries_.matrix(), block, weights_.weights(), ahead);
    weights_.exponentiate(block);
    weights_.hide_queries_without_gradient(block, gradients_, sizes_.value_width);
    value_.multiply(gradients_.matrix(), block, weights_.gradients(), ahead);
    weights_.differentiate(block);
    weights_.drop(block, weights_.weights());
    summed_key_.sum(weights_.gradients().matrix(), weights_.visible(), block, result.query.at(block.first), ahead);
  }

  // Carries the sums of the keys and values [first, end) on over the block's queries.
  void add_to_keys(std::int64_t first, std::int64_t end, const HeadGradients<T>& result,
                   std::span<Lookahead> ahead) const {
    const std::int64_t count = std::min(end, block_.keys) - first;
    if (count <= 0) return;
    extend_sums(weights_.gradients(), queries_, first, count, result.key_sums, ahead);
    extend_sums(weights_.weights(), gradients_, first, count, result.value_sums, ahead);
  }

 private:
  void pack_rows(const ArrayRef& array, Rows<T> to) const {
    pack_matrix(matrix_of<T>(array, block_.head).from(block_.first, 0), block_.rows, array.shape[3], to);
  }

  void extend_sums(Rows<T> weights, Rows<T> rows, std::int64_t first, std::int64_t count, const ChunkedSums<T>& sums,
                   std::span<Lookahead> ahead) const {
    const Matrix<std::uint8_t> visible = weights_.visible().transposed().from(first, 0);
    const bool is_finite = all_finite(rows.matrix(), block_.rows, sums.result().stride);
    sums.extend(first, count, block_.rows, weights.matrix().transposed().from(first, 0), is_finite ? nullptr : &visible,
                {rows.data, rows.stride}, ahead);
  }

  const KernelCall& call_;
  const AttentionSizes& sizes_;
  AttentionWeights<T> weights_;
  DotOperand<T> key_;
  DotOperand<T> value_;
  SummedOperand<T> summed_key_;
  Rows<T> queries_;
  Rows<T> gradients_;
  SumMemory<T> for_keys_;
  SumMemory<T> for_values_;
  QueryBlock block_{};
};

// The gradient of a key or value is one sum over all the queries, so blocks must be added to it in order.
template <class T>
class GradientJob {
 public:
  GradientJob(const KernelCall& call, int threads)
      : call_(call), sizes_(call), worker_bytes_(measure<Worker>(call, sizes_)) {
    const std::int64_t useful = sizes_.threads(kVectorWidth<T>, threads);
    together_ = std::min(useful, sizes_.blocks()) >= 2 * sizes_.heads;
    threads_ = static_cast<int>(std::min(useful, together_ ? sizes_.blocks() : sizes_.heads));
  }

  std::int64_t workspace_bytes() const { return threads_ * (worker_bytes_ + std::int64_t{sizeof(Worker)}); }

  void run(const Launch& launch) const {
    auto* const workers = reinterpret_cast<Worker*>(launch.workspace + threads_ * worker_bytes_);
    WorkspaceCutter cutter(launch.workspace);
    for (int i = 0; i < threads_; ++i) new (workers + i) Worker(cutter, call_, sizes_);
    if (together_) {
      for (std::int64_t head = 0; head < sizes_.heads; ++head) run_together(head, workers);
    } else {
      run_tasks(threads_, sizes_.heads, [&](std::int64_t head, int worker) { run_alone(head, workers[worker]); });
    }
  }

 private:
  using Worker = GradientWorker<T>;
  static_assert(std::is_trivially_destructible_v<Worker>);

  T scale() const { return *call_.inputs[AttentionOptions::kScale].template as<T>(); }

  void run_alone(std::int64_t head, Worker& worker) const {
    const HeadGradients<T> result = worker.gradients_of(head);
    const auto next_input = [&](std::size_t operand) { return lookahead_of<T>(call_.inputs[operand], head + 1); };
    const auto next_result = [&](Rows<T> rows, std::int64_t size) {
      const bool wanted = head + 1 < sizes_.heads && size <= kMaxLookahead<T>;
      return wanted ? Lookahead(Matrix<T>{rows.data + size, 0, 1}, 1, size) : Lookahead();
    };
    Lookahead ahead[] = {{},
                         next_input(AttentionOptions::kKey),
                         next_input(AttentionOptions::kValue),
                         next_input(AttentionOptions::kQuery),
                         next_input(sizes_.options.gradient()),
                         next_result(result.key, result.key_size),
                         next_result(result.value, result.value_size)};
    result.start();
    worker.fetch(head);
    for (std::int64_t index = 0; index < sizes_.blocks(); ++index) {
      const QueryBlock block = sizes_.block(head, index);
      ahead[0] = {result.query.from(block.first, 0).matrix(), block.rows, sizes_.key_width};
      worker.differentiate(block, result, ahead);
      worker.add_to_keys(0, block.keys, result, ahead);
    }
    result.finish(scale());
  }

  // For few heads: the threads take a block each, and then share out the keys to add all those blocks to.
  void run_together(std::int64_t head, Worker* workers) const {
    const HeadGradients<T> result = workers[0].gradients_of(head);
    result.start();
    run_tasks(threads_, threads_, [&](std::int64_t i, int /*worker*/) { workers[i].fetch(head); });
    for (std::int64_t first = 0; first < sizes_.blocks(); first += threads_) {
      const std::int64_t count = std::min<std::int64_t>(threads_, sizes_.blocks() - first);
      run_tasks(threads_, count, [&](std::int64_t i, int /*worker*/) {
        workers[i].differentiate(sizes_.block(head, first + i), result, {});
      });
      const std::int64_t keys = sizes_.block(head, first + count - 1).keys;
      const std::int64_t share = ceil_div(keys, threads_);
      run_tasks(threads_, threads_, [&](std::int64_t part, int /*worker*/) {
        for (std::int64_t i = 0; i < count; ++i) workers[i].add_to_keys(part * share, (part + 1) * share, result, {});
      });
    }
    result.finish(scale());
  }

  const KernelCall& call_;
  AttentionSizes sizes_;
  std::int64_t worker_bytes_;
  bool together_;
  int threads_;
};

}  // namespace

Kernel attention_gradient_kernel(DType dtype) { return floating_kernel<GradientJob>(dtype, /*has_epilogue=*/false); }

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
