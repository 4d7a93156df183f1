#include "samebits/backend/cpu/kernels/pool/pool_lanes.h"

#include <algorithm>
#include <limits>

#include "samebits/backend/cpu/kernels/images/image_copy.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"
#include "samebits/backend/cpu/kernels/pool/pool_rows.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// What a task covers along one axis: its own part of the result, the windows that decide that part, and the input that
// those read. For the gradient the input includes the task's own part, and windows at its edges serve two tasks.
struct PoolSpan {
  IndexRange own;
  IndexRange windows;
  IndexRange input;
};

struct PoolAxis {
  // Its blocks read about `most` elements of the input.
  PoolAxis(const KernelCall& call, std::size_t axis, std::int64_t most) : forward(call.op == graph::Op::MaxPool) {
    const graph::Window window = graph::Window::from(call.attrs);
    const std::int64_t result_size = Images::result_of(call).shape[2 + axis];
    input_size = forward ? call.inputs[0].shape[2 + axis] : result_size;
    windows = forward ? result_size : call.inputs[0].shape[2 + axis];
    size = window.size[axis];
    stride = window.stride[axis];
    padding = window.padding[axis];
    dilation = window.dilation[axis];
    extent = window.extent(axis);
    const std::int64_t longest = std::max(most, 2 * extent);
    blocks = ceil_div(result_size, forward ? ceil_div(longest, stride) : longest);
    const std::int64_t block_size = ceil_div(result_size, blocks);
    most_windows = forward ? block_size : std::min(windows, (block_size + extent) / stride + 1);
    most_input = std::min(input_size, forward ? (block_size - 1) * stride + extent : block_size + 2 * extent);
  }

  PoolSpan span(std::int64_t block) const {
    const IndexRange own = even_part(forward ? windows : input_size, blocks, block);
    const IndexRange used = forward ? own : steps_within(-padding, stride, windows, own.first - extent + 1, own.end());
    if (used.count == 0) return {own, used, own};
    const IndexRange read = IndexRange{start(used.first), (used.count - 1) * stride + extent}.within(input_size);
    if (forward) return {own, used, read};
    const std::int64_t first = std::min(read.first, own.first);
    return {own, used, {first, std::max(read.end(), own.end()) - first}};
  }

  std::int64_t start(std::int64_t window) const { return window * stride - padding; }
  // The first element that a window holds, and how many it does.
  SAMEBITS_INLINE IndexRange elements(std::int64_t window) const {
    const IndexRange taps = steps_within(start(window), dilation, size, 0, input_size);
    return {start(window) + taps.first * dilation, taps.count};
  }

  bool forward;
  std::int64_t input_size;
  std::int64_t windows;
  std::int64_t size;  // of a window
  std::int64_t stride;
  std::int64_t padding;
  std::int64_t dilation;
  std::int64_t extent;
  std::int64_t blocks;
  std::int64_t most_windows;  // in a span
  std::int64_t most_input;
};

// A task takes one block of one image, and one vector of channels. In its scratch memory a position is a vector.
template <class T>
class PoolLanesJob {
 public:
  PoolLanesJob(const KernelCall& call, int threads)
      : forward_(call.op == graph::Op::MaxPool),
        input_(call.inputs[forward_ ? 0 : 1]),
        gradient_(call.inputs[0]),
        result_(Images::result_of(call)),
        columns_(call, 1, kBlockPositions / 4),
        rows_(call, 0, kBlockPositions / columns_.most_input),
        vectors_(ceil_div(input_.shape[1], kWidth)),
        tasks_(input_.shape[0] * vectors_ * rows_.blocks * columns_.blocks),
        threads_(static_cast<int>(std::min<std::int64_t>(
            tasks_, threads_for_work(16 * static_cast<double>(numel(input_.shape)) / kWidth, threads)))) {}

  std::int64_t workspace_bytes() const { return threads_ * measure<Scratch>(*this); }

  void run(const Launch& launch) const {
    run_tasks(threads_, tasks_, [&](std::int64_t index, int worker) {
      WorkspaceCutter cutter(launch.workspace + worker * measure<Scratch>(*this));
      const Task task = task_at(index);
      Prefetcher ahead;
      ahead.add(result_, task.box(&PoolSpan::own));
      if (index + 1 < tasks_) ahead.add(input_, task_at(index + 1).box(&PoolSpan::input));
      if (index + 1 < tasks_ && !forward_) ahead.add(gradient_, task_at(index + 1).box(&PoolSpan::windows));
      ahead.spread_over(task.rows.windows.count * task.columns.windows.count);
      forward_ ? pool(task, Scratch(cutter, *this), ahead) : spread(task, Scratch(cutter, *this), ahead);
      result_.report(task.box(&PoolSpan::own), launch.epilogue, worker);
    });
  }

 private:
  using Int = math::IntOf<T>;
  static constexpr std::int64_t kWidth = kVectorWidth<T>;
  static constexpr std::int64_t kBlockPositions = 2048;

  struct Scratch {
    Scratch(WorkspaceCutter& cutter, const PoolLanesJob& job)
        : keys(cutter.take<T>(job.rows_.most_input * job.columns_.most_input * kWidth)),
          by_window(cutter.take<T>(job.rows_.most_windows * job.columns_.most_windows * kWidth)),
          sums(cutter.take<T>(job.forward_ ? 0 : job.rows_.most_input * job.columns_.most_input * kWidth)) {}

    T* keys;       // the bits of order_of(input)
    T* by_window;  // the maxima, or their gradient
    T* sums;
  };
  struct Task {
    Box box(IndexRange PoolSpan::*part) const { return {{image, 1}, channels, rows.*part, columns.*part}; }
    PerAxis strides(IndexRange PoolSpan::*part) const { return {0, 1, (columns.*part).count * kWidth, kWidth}; }

    std::int64_t image;
    IndexRange channels;
    PoolSpan rows;
    PoolSpan columns;
  };

  // Tasks follow each other as their results do in memory.
  Task task_at(std::int64_t index) const {
    const std::int64_t blocks = rows_.blocks * columns_.blocks;
    const std::int64_t own = index % (blocks * vectors_);
    const std::int64_t block = result_.has_channels_last() ? own / vectors_ : own % blocks;
    const std::int64_t vector = result_.has_channels_last() ? own % vectors_ : own / blocks;
    return {index / (blocks * vectors_), IndexRange{vector * kWidth, kWidth}.within(input_.shape[1]),
            rows_.span(block / columns_.blocks), columns_.span(block % columns_.blocks)};
  }

  void read_keys(const Task& task, T* keys) const {
    read_padded_vectors(input_, task.box(&PoolSpan::input), keys, task.columns.input.count);
    const std::int64_t size = task.rows.input.count * task.columns.input.count * kWidth;
    for (std::int64_t i = 0; i < size; i += kWidth) store(bit_cast<T>(order_of<T>(load(keys + i))), keys + i);
  }

  // Calls `visit(window, for_each_element)` in the windows' order. Both give offsets in the scratch memory.
  template <class Visit>
  SAMEBITS_INLINE void for_each_window(const Task& task, Prefetcher& ahead, const Visit& visit) const {
    const PoolAxis down = rows_;
    const PoolAxis across = columns_;
    const std::int64_t row_size = task.columns.input.count * kWidth;
    const std::int64_t origin = task.rows.input.first * row_size + task.columns.input.first * kWidth;
    const IndexRange window_columns = task.columns.windows;
    std::int64_t window = 0;
    for (std::int64_t i = task.rows.windows.first; i < task.rows.windows.end(); ++i) {
      const IndexRange rows = down.elements(i);
      for (std::int64_t j = window_columns.first; j < window_columns.end(); ++j, window += kWidth) {
        const IndexRange columns = across.elements(j);
        const std::int64_t corner = rows.first * row_size + columns.first * kWidth - origin;
        ahead.advance();
        visit(window, [&](const auto& visit_element) {
          for (std::int64_t r = 0, left = corner; r < rows.count; ++r, left += down.dilation * row_size) {
            for (std::int64_t c = 0, at = left; c < columns.count; ++c, at += across.dilation * kWidth)
              visit_element(at);
          }
        });
      }
    }
  }

  [[gnu::flatten]] void pool(const Task& task, Scratch scratch, Prefetcher& ahead) const {
    read_keys(task, scratch.keys);
    for_each_window(task, ahead, [=](std::int64_t window, const auto& for_each_element) {
      Vec<Int> best = splat(std::numeric_limits<Int>::min());
      for_each_element([&](std::int64_t at) { best = greater(best, bit_cast<Int>(load(scratch.keys + at))); });
      store(value_of_order<T>(best), scratch.by_window + window);
    });
    write_box(scratch.by_window, task.strides(&PoolSpan::own), result_, task.box(&PoolSpan::own));
  }

  // An element that is not a window's first maximum gets +0 from it, which changes no sum that started at +0.
  [[gnu::flatten]] void spread(const Task& task, Scratch scratch, Prefetcher& ahead) const {
    read_keys(task, scratch.keys);
    read_padded_vectors(gradient_, task.box(&PoolSpan::windows), scratch.by_window, task.columns.windows.count);
    std::fill_n(scratch.sums, task.rows.input.count * task.columns.input.count * kWidth, T{0});
    for_each_window(task, ahead, [=](std::int64_t window, const auto& for_each_element) {
      Vec<Int> best = splat(std::numeric_limits<Int>::min());
      for_each_element([&](std::int64_t at) { best = greater(best, bit_cast<Int>(load(scratch.keys + at))); });
      const Vec<T> amount = load(scratch.by_window + window);
      Mask<T> is_open = first_lanes<T>(kWidth);
      for_each_element([&](std::int64_t at) {
        const Mask<T> is_best = bit_cast<Int>(load(scratch.keys + at)) == best;
        store(load(scratch.sums + at) + select(is_open && is_best, amount, zero<T>()), scratch.sums + at);
        is_open = is_open && !is_best;
      });
    });
    const PerAxis strides = task.strides(&PoolSpan::input);
    const std::int64_t own = (task.rows.own.first - task.rows.input.first) * strides[2] +
                             (task.columns.own.first - task.columns.input.first) * kWidth;
    write_box(scratch.sums + own, strides, result_, task.box(&PoolSpan::own));
  }

  bool forward_;
  Images input_;
  Images gradient_;  // unless it runs forward
  Images result_;
  PoolAxis columns_;
  PoolAxis rows_;
  std::int64_t vectors_;
  std::int64_t tasks_;
  int threads_;
};

}  // namespace

Kernel pool_kernel_with_channel_lanes(DType dtype) {
  return floating_kernel<PoolLanesJob>(dtype, /*has_epilogue=*/true);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
