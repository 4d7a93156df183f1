// Depthwise Conv and ConvInputGrad, whose taps are one chunk.

#include "samebits/backend/cpu/kernels/conv/conv_depthwise.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "samebits/backend/cpu/kernels/conv/conv_tile.h"
#include "samebits/backend/cpu/kernels/conv/driver/conv_blocks.h"
#include "samebits/backend/cpu/kernels/images/image_copy.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// Positions whose chains advance together, to hide the latency of an fma.
constexpr int kMostWindows = 8;

// Evenly spaced positions that read through the same taps.
template <class T>
struct WindowSums {
  std::span<const ChainStep> taps;
  const T* weights;
  const T* addend;  // a vector, never -0
  std::int64_t source_step;
  std::int64_t sum_step;
};

template <class T, int kCount>
void sum_windows(const WindowSums<T>& windows, const T* source, T* sums) {
  Vec<T> chains[kCount];
  const T* corners[kCount];
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    chains[i] = zero<T>();
    corners[i] = source + i * windows.source_step;
    asm("" : "+r"(corners[i]));  // a pointer for each window, and one index for all
  }
  const T* const weights = windows.weights;
#pragma GCC unroll 1
  for (const ChainStep& tap : windows.taps) {
    const Vec<T> weight = load(weights + tap.right);
    const std::int64_t at = tap.left;
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) chains[i] = fma(load(corners[i] + at), weight, chains[i]);
  }
  const Vec<T> addend = load(windows.addend);
  const std::int64_t step = windows.sum_step;
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) store(chains[i] + addend, sums + i * step);
}

template <class T, int... kIndex>
constexpr auto window_sums_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&sum_windows<T, kIndex + 1>...};
}

// A task takes one block of one image through some vectors of channels. For each it makes a padded copy of the source
// with the channels last, and likewise has the sums.
template <class T>
class DepthwiseJob {
 public:
  DepthwiseJob(const KernelCall& call, int threads)
      : call_(call),
        sum_(call),
        blocks_(sum_, kCopiedPositions / (sum_.backwards ? 1 : std::min<std::int64_t>(sum_.window.stride[0], 4))),
        width_(blocks_.columns.span_size(blocks_.columns.block_size)),
        vectors_(ceil_div(sum_.window.groups, kWidth)) {
    const double work = static_cast<double>(numel(sum_.result.shape)) / kWidth * static_cast<double>(sum_.taps + 16);
    threads_ = threads_for_work(work, threads);
    // Channels that are last in memory share cache lines and pages, and so they share tasks.
    const std::int64_t places = sum_.result.shape[0] * blocks_.count();
    const std::int64_t wanted = ceil_div(8 * std::int64_t{threads_}, places);
    const std::int64_t small = ceil_div(vectors_ * blocks_.block_area(), kTaskVectors);
    parts_ =
        std::min(vectors_, sum_.result.has_channels_last() ? std::max(wanted, small / 4) : std::max(wanted, small));
    threads_ = static_cast<int>(std::min<std::int64_t>(threads_, places * parts_));
  }

  std::int64_t workspace_bytes() const { return weight_bytes() + threads_ * measure<Scratch>(*this); }

  void run(const Launch& launch) const {
    T* const weights = reinterpret_cast<T*>(launch.workspace);
    pack_weights(weights);
    run_tasks(threads_, tasks(), [&](std::int64_t index, int worker) {
      WorkspaceCutter cutter(launch.workspace + weight_bytes() + worker * measure<Scratch>(*this));
      const Scratch scratch(cutter, *this);
      const Task task = task_at(index);
      for (std::int64_t vector = task.vectors.first; vector < task.vectors.end(); ++vector) {
        Prefetcher ahead;
        ahead.add(sum_.result, result_box(task, {vector, 1}));
        if (vector + 1 < task.vectors.end()) {
          ahead.add(sum_.source, sum_.source.inside(source_box(task, vector + 1)));
        } else if (index + 1 < tasks()) {
          const Task next = task_at(index + 1);
          ahead.add(sum_.source, sum_.source.inside(source_box(next, next.vectors.first)));
        }
        compute(task, vector, weights + vector * (sum_.taps + 1) * kWidth, scratch, ahead);
        if (!sum_.result.has_channels_last())
          sum_.result.report(result_box(task, {vector, 1}), launch.epilogue, worker);
      }
      if (sum_.result.has_channels_last()) sum_.result.report(result_box(task, task.vectors), launch.epilogue, worker);
    });
  }

 private:
  static constexpr std::int64_t kWidth = kVectorWidth<T>;
  static constexpr std::int64_t kCopiedPositions = 1024;
  static constexpr std::int64_t kTaskVectors = 1024;  // of results, where blocks are small

  struct Scratch {
    Scratch(WorkspaceCutter& cutter, const DepthwiseJob& job)
        : source(cutter.take<T>(job.blocks_.rows.span_size(job.blocks_.rows.block_size) * job.width_ * kWidth)),
          sums(cutter.take<T>(job.blocks_.block_area() * kWidth)),
          taps(cutter.take<ChainStep>(job.sum_.taps)) {}

    T* source;
    T* sums;
    ChainStep* taps;
  };
  struct Task {
    std::int64_t image;
    PlaneBlock block;
    IndexRange vectors;
  };

  std::int64_t tasks() const { return sum_.result.shape[0] * blocks_.count() * parts_; }
  std::int64_t weight_bytes() const {
    return round_up(vectors_ * (sum_.taps + 1) * kWidth * std::int64_t{sizeof(T)}, 64);
  }

  // Tasks follow each other as their results do in memory.
  Task task_at(std::int64_t index) const {
    const std::int64_t own = index % (blocks_.count() * parts_);
    const bool channels_last = sum_.result.has_channels_last();
    return {index / (blocks_.count() * parts_), blocks_.at(channels_last ? own / parts_ : own % blocks_.count()),
            even_part(vectors_, parts_, channels_last ? own % parts_ : own / blocks_.count())};
  }
  IndexRange channels_of(IndexRange vectors) const {
    return IndexRange{vectors.first * kWidth, vectors.count * kWidth}.within(sum_.window.groups);
  }
  Box result_box(const Task& task, IndexRange vectors) const {
    return {{task.image, 1}, channels_of(vectors), task.block.rows, task.block.columns};
  }
  Box source_box(const Task& task, std::int64_t vector) const {
    return {{task.image, 1}, channels_of({vector, 1}), task.block.source_rows, task.block.source_columns};
  }

  // For each vector of channels its taps, and then its bias or +0.
  void pack_weights(T* weights) const {
    const std::optional<Images> bias = bias_of(call_);
    const auto [height, width] = sum_.window.size;
    for (std::int64_t vector = 0; vector < vectors_; ++vector, weights += (sum_.taps + 1) * kWidth) {
      const IndexRange channels = channels_of({vector, 1});
      clear_matrix(sum_.taps + 1, kWidth, Rows<T>{weights, kWidth});
      read_box(sum_.weight, {channels, {0, 1}, {0, height}, {0, width}}, weights, {1, 0, width * kWidth, kWidth});
      if (bias) read_box(*bias, {{0, 1}, channels, {0, 1}, {0, 1}}, weights + sum_.taps * kWidth, {0, 1, 0, 0});
    }
  }

  // Lists the taps of the block's position at `row` and `column`. Backwards, a stride makes some fall between two
  // elements. What those would add, which is +0 or NaN, goes to `addend` with the bias.
  std::span<const ChainStep> list_taps(const PlaneBlock& block, std::int64_t row, std::int64_t column, const T* weights,
                                       ChainStep* taps, T* addend) const {
    Vec<T> left_out = zero<T>();
    ChainStep* next = taps;
    for (std::int64_t i = 0, weight = 0; i < sum_.window.size[0]; ++i) {
      const std::optional<std::int64_t> down = blocks_.rows.source(block.rows.first + row, i);
      for (std::int64_t j = 0; j < sum_.window.size[1]; ++j, weight += kWidth) {
        const auto across = down ? blocks_.columns.source(block.columns.first + column, j) : std::nullopt;
        if (down && across) {
          const std::int64_t offset = (*down - block.source_rows.first) * width_ + *across - block.source_columns.first;
          *next++ = {offset * kWidth, weight};
        } else {
          left_out = left_out + load(weights + weight) * T{0};
        }
      }
    }
    store(left_out + load(weights + sum_.taps * kWidth), addend);
    return {taps, next};
  }

  void compute(const Task& task, std::int64_t vector, const T* weights, const Scratch& scratch,
               Prefetcher& ahead) const {
    static constexpr auto kLoops = window_sums_table<T>(std::make_integer_sequence<int, kMostWindows>());
    const PlaneBlock& block = task.block;
    const PlaneAxis& down = blocks_.rows;
    const PlaneAxis& across = blocks_.columns;
    read_padded_vectors(sum_.source, source_box(task, vector), scratch.source, width_);
    ahead.spread_over(ceil_div(block.area(), kMostWindows));
    const std::int64_t row_size = block.columns.count * kWidth;
    T addend[kWidth];
    WindowSums<T> windows{{}, weights, addend, across.step * kWidth, across.phases * kWidth};
    for (std::int64_t top = 0; top < std::min(down.phases, block.rows.count); ++top) {
      for (std::int64_t left = 0; left < std::min(across.phases, block.columns.count); ++left) {
        windows.taps = list_taps(block, top, left, weights, scratch.taps, addend);
        const std::int64_t count = ceil_div(block.columns.count - left, across.phases);
        const std::int64_t most = ceil_div(count, ceil_div(count, kMostWindows));
        const T* source = scratch.source;
        for (std::int64_t row = top; row < block.rows.count;
             row += down.phases, source += down.step * width_ * kWidth) {
          T* const sums = scratch.sums + row * row_size + left * kWidth;
          for (std::int64_t i = 0; i < count; i += most) {
            ahead.advance();
            kLoops[std::min(most, count - i) - 1](windows, source + i * windows.source_step,
                                                  sums + i * windows.sum_step);
          }
        }
      }
    }
    write_box(scratch.sums, {0, 1, row_size, kWidth}, sum_.result, result_box(task, {vector, 1}));
  }

  const KernelCall& call_;
  ImageSum sum_;
  PlaneBlocks blocks_;
  std::int64_t width_;  // of the copy
  std::int64_t vectors_;
  std::int64_t parts_;  // tasks that share the vectors of one block
  int threads_;
};

}  // namespace

Kernel depthwise_conv_kernel(DType dtype) { return floating_kernel<DepthwiseJob>(dtype, /*has_epilogue=*/true); }

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
