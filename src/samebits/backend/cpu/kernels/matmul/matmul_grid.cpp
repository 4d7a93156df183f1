#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::kMatmulChunk;

// A packed chunk of the right operand this wide takes 256 KiB, and stays in a second-level cache.
template <class T>
constexpr std::int64_t kMaxBlockColumns = 1024 / sizeof(T);
// Cutting for the threads' sake stops here: smaller blocks spend their time packing.
constexpr std::int64_t kMinBlockRows = 4 * kTileRows;
constexpr std::int64_t kMinBlockColumns = 64;
constexpr std::int64_t kMostTasksPerThread = 64;
// The partial results of one wave of chunks.
constexpr std::int64_t kWaveBytes = 1 << 18;

}  // namespace

template <class T>
void add_in_order(const T* parts, std::int64_t count, std::int64_t stride, std::int64_t length, bool fresh, T* total) {
  for (std::int64_t i = 0; i < length; i += kVectorWidth<T>) {
    const std::int64_t lanes = std::min(kVectorWidth<T>, length - i);
    Vec<T> sum = fresh ? zero<T>() : load_partial(total + i, lanes);
    for (std::int64_t part = 0; part < count; ++part) sum = sum + load(parts + part * stride + i);
    store_partial(sum, total + i, lanes);
  }
}

int threads_for_work(double vector_fmas, int available) {
  constexpr double kFmasPerThread = 16384;
  return static_cast<int>(std::clamp(vector_fmas / kFmasPerThread, 1.0, static_cast<double>(available)));
}

template <class T>
ProductGrid<T>::ProductGrid(std::int64_t batches, ProductSize size, int threads, std::int64_t max_rows,
                            bool claims_rows, bool may_split_depth)
    : batches_(batches),
      size_(size),
      block_{0, 0, std::min(size.depth, kMatmulChunk)},
      threads_(threads_for_product<T>(batches, size, threads)) {
  std::int64_t row_cuts = ceil_div(size.rows, max_rows);
  // Threads that write parts of the same rows get in each other's way, as do those that later read whole rows.
  if (claims_rows && batches == 1 && size.rows >= threads_ * (max_rows / 3)) row_cuts = round_up(row_cuts, threads_);
  // A shallow operand may be wider, which makes the result's runs longer.
  const std::int64_t widening = kMatmulChunk / std::max(block_.depth, kMatmulChunk / 4);
  std::int64_t column_cuts = ceil_div(size.columns, widening * kMaxBlockColumns<T>);
  cut(row_cuts, column_cuts);
  const auto balanced = [&] { return rectangles() % threads_ == 0 || rectangles() >= 8 * std::int64_t{threads_}; };
  while (!balanced()) {
    const bool can_cut_rows = size.rows >= (row_cuts + 1) * kMinBlockRows;
    const bool can_cut_columns = size.columns >= (column_cuts + 1) * kMinBlockColumns;
    if (!can_cut_rows && !can_cut_columns) break;
    // A shallow product is mostly writing, and has little to pack.
    const bool prefers_rows = block_.rows >= block_.columns || block_.rows >= 2 * size.depth;
    ++(can_cut_rows && (!can_cut_columns || prefers_rows) ? row_cuts : column_cuts);
    cut(row_cuts, column_cuts);
  }
  if (may_split_depth && rectangles() < threads_ && size.depth > kMatmulChunk) {
    const std::int64_t fitting = kWaveBytes / (spread_stride<T>(result_size()) * std::int64_t{sizeof(T)});
    wave_ = std::min(chunks(), std::max(fitting, ceil_div(threads_, rectangles())));
  }
  shares_rows_ = claims_rows && threads_ > 1 && wave_ == 0 && block_.rows >= 4 * RowShare::kLeastRows &&
                 rectangles() < kMostTasksPerThread * threads_;
  if (shares_rows_ && block_.columns > kPanelWidth<T>) {
    column_unit_ = kPanelWidth<T>;
    block_.columns = std::min(size.columns, round_up(block_.columns, column_unit_));
  }
}

template <class T>
void ProductGrid<T>::cut(std::int64_t row_blocks, std::int64_t column_blocks) {
  block_.rows = std::min(size_.rows, round_up(ceil_div(size_.rows, row_blocks), kTileRows));
  block_.columns = std::min(size_.columns, round_up(ceil_div(size_.columns, column_blocks), kVectorWidth<T>));
  row_blocks_ = ceil_div(size_.rows, block_.rows);
  column_blocks_ = ceil_div(size_.columns, block_.columns);
}

template <class T>
std::int64_t ProductGrid<T>::workspace_bytes(std::int64_t scratch_bytes) const {
  const std::int64_t parts = wave_ * spread_stride<T>(result_size()) * std::int64_t{sizeof(T)};
  return threads_ * scratch_bytes + std::max(parts, threads_ * std::int64_t{sizeof(RowShare)});
}

// Where threads share rows, blocks need not be equal, and so all but the last consist of whole panels.
template <class T>
std::int64_t ProductGrid<T>::first_column(std::int64_t column_block) const {
  if (column_unit_ == 0) return std::min(size_.columns, column_block * block_.columns);
  return std::min(size_.columns, column_block * ceil_div(size_.columns, column_unit_) / column_blocks_ * column_unit_);
}

template <class T>
ProductBlock<T> ProductGrid<T>::block_at(std::int64_t rectangle, std::int64_t chunk, T* result, int worker) const {
  if (rectangle == rectangles() || chunk == chunks()) return {};
  const std::int64_t batch = rectangle / (row_blocks_ * column_blocks_);
  const std::int64_t row = rectangle / column_blocks_ % row_blocks_ * block_.rows;
  const std::int64_t column = first_column(rectangle % column_blocks_);
  const std::int64_t k = chunk * kMatmulChunk;
  const std::int64_t position = (batch * size_.rows + row) * size_.columns + column;
  const ProductSize size{std::min(block_.rows, size_.rows - row), first_column(rectangle % column_blocks_ + 1) - column,
                         std::min(block_.depth, size_.depth - k)};
  const Join join = chunk == 0 || wave_ != 0 ? Join::Fresh : Join::Add;
  return {batch, row, column, k, size, join, {result + position, size_.columns}, worker, nullptr, position};
}

template <class T>
void ProductGrid<T>::run(T* result, std::byte* workspace, std::int64_t scratch_bytes, const Epilogue* epilogue,
                         Compute compute) const {
  if (wave_ != 0 || size_.depth == 0) {
    if (size_.depth == 0) std::fill_n(result, result_size(), T{0});
    run_in_waves(result, workspace, scratch_bytes, compute);
    if (epilogue != nullptr) (*epilogue)(Region{0, result_size()}, 0);
    return;
  }
  if (shares_rows_) return run_sharing_rows(result, workspace, scratch_bytes, epilogue, compute);
  const std::int64_t per_task = ceil_div(rectangles(), kMostTasksPerThread * threads_);
  run_tasks(threads_, ceil_div(rectangles(), per_task), [&](std::int64_t task, int worker) {
    ProductBlock<T> block = block_at(task * per_task, 0, result, worker);
    for (std::int64_t index = task * per_task; index < std::min(rectangles(), (task + 1) * per_task); ++index) {
      for (std::int64_t chunk = 0; chunk < chunks(); ++chunk) {
        const bool last = chunk + 1 == chunks();
        const ProductBlock<T> next =
            last ? block_at(index + 1, 0, result, worker) : block_at(index, chunk + 1, result, worker);
        if (last) block.epilogue = epilogue;
        compute(block, next, workspace + worker * scratch_bytes);
        block = next;
      }
    }
  });
}

template <class T>
void ProductGrid<T>::run_sharing_rows(T* result, std::byte* workspace, std::int64_t scratch_bytes,
                                      const Epilogue* epilogue, Compute compute) const {
  const std::span shares(reinterpret_cast<RowShare*>(workspace + threads_ * scratch_bytes), threads_);
  std::uninitialized_default_construct(shares.begin(), shares.end());
  std::atomic<std::int64_t> unstarted = rectangles();

  const auto block_of = [&](const RowRange& range, int worker) {
    ProductBlock<T> block = block_at(range.rectangle, range.chunk, result, worker);
    block.row += range.first;
    block.size.rows = range.end - range.first;
    block.result = block.result.from(range.first, 0);
    block.position += range.first * size_.columns;
    block.share = &shares[worker];
    if (range.chunk + 1 == chunks()) block.epilogue = epilogue;
    return block;
  };
  const auto finish = [&](RowRange range, std::int64_t upcoming, int worker) {
    for (shares[worker].start(range, chunks()); range.chunk < chunks(); range = shares[worker].next_chunk()) {
      const ProductBlock<T> next = range.chunk + 1 < chunks()
                                       ? block_of({range.rectangle, range.chunk + 1, range.first, range.end}, worker)
                                       : block_at(upcoming, 0, result, worker);
      compute(block_of(range, worker), next, workspace + worker * scratch_bytes);
    }
  };
  run_tasks(threads_, rectangles(), [&](std::int64_t rectangle, int worker) {
    const std::int64_t upcoming = --unstarted > 0 ? rectangle + 1 : rectangles();
    finish({rectangle, 0, 0, block_at(rectangle, 0, result, worker).size.rows}, upcoming, worker);
    while (unstarted == 0) {
      const std::optional<RowRange> taken = RowShare::take_from_any(shares, worker);
      if (!taken) break;
      finish(*taken, rectangles(), worker);
    }
  });
  std::destroy(shares.begin(), shares.end());
}

// A part is +0 + chain, which adds to a total just as the chain would, because no total is -0.
template <class T>
void ProductGrid<T>::run_in_waves(T* result, std::byte* workspace, std::int64_t scratch_bytes, Compute compute) const {
  constexpr std::int64_t kAddedPerTask = 1024;
  T* parts = reinterpret_cast<T*>(workspace + threads_ * scratch_bytes);
  const std::int64_t stride = spread_stride<T>(result_size());
  for (std::int64_t first = 0; first < chunks(); first += wave_) {
    const std::int64_t count = std::min(wave_, chunks() - first);
    run_tasks(threads_, count * rectangles(), [&](std::int64_t task, int worker) {
      const auto block_of = [&](std::int64_t index) {
        const std::int64_t part = index / rectangles();
        return block_at(index % rectangles(), first + part, parts + part * stride, worker);
      };
      compute(block_of(task), block_of(task + 1), workspace + worker * scratch_bytes);
    });
    run_tasks(threads_, ceil_div(result_size(), kAddedPerTask), [&](std::int64_t task, int /*worker*/) {
      const std::int64_t begin = task * kAddedPerTask;
      add_in_order(parts + begin, count, stride, std::min(kAddedPerTask, result_size() - begin), first == 0,
                   result + begin);
    });
  }
}

template void add_in_order(const float*, std::int64_t, std::int64_t, std::int64_t, bool, float*);
template void add_in_order(const double*, std::int64_t, std::int64_t, std::int64_t, bool, double*);
template class ProductGrid<float>;
template class ProductGrid<double>;

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
