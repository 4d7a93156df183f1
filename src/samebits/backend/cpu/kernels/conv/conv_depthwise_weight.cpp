// Depthwise ConvWeightGrad. Each chunk's chains are kept, so that threads can share the positions, and are added last.

#include <algorithm>
#include <array>
#include <utility>

#include "samebits/backend/cpu/kernels/conv/conv_depthwise.h"
#include "samebits/backend/cpu/kernels/conv/driver/weight_sum.h"
#include "samebits/backend/cpu/kernels/images/image_copy.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::kMatmulChunk;

// Taps whose chains advance together. Each takes a general register.
constexpr int kMostTaps = 10;
constexpr std::size_t kPositionsPerFetch = 16;

// The window of position i starts at `corners[i]` of `source`. A tap lies `taps[t]` beyond that.
template <class T, int kCount>
void sum_taps(const T* source, const std::int64_t* taps, const T* gradient, std::span<const std::int64_t> corners,
              T* sums, Prefetcher& ahead) {
  Vec<T> chains[kCount];
  const T* origins[kCount];
#pragma GCC unroll 10
  for (int t = 0; t < kCount; ++t) {
    chains[t] = zero<T>();
    origins[t] = source + taps[t];
    asm("" : "+r"(origins[t]));  // a pointer for each tap, and one index for all
  }
  for (std::size_t first = 0; first < corners.size(); first += kPositionsPerFetch) {
    ahead.advance();
#pragma GCC unroll 1
    for (const std::int64_t corner : corners.subspan(first, std::min(kPositionsPerFetch, corners.size() - first))) {
      const Vec<T> factor = load(gradient);
      gradient += kVectorWidth<T>;
#pragma GCC unroll 10
      for (int t = 0; t < kCount; ++t) chains[t] = fma(factor, load(origins[t] + corner), chains[t]);
    }
  }
#pragma GCC unroll 10
  for (int t = 0; t < kCount; ++t) store(chains[t], sums + t * kVectorWidth<T>);
}

template <class T, int... kIndex>
constexpr auto tap_sums_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&sum_taps<T, kIndex + 1>...};
}

// A task takes a run of a few chunks, and one vector of channels.
template <class T>
class DepthwiseWeightJob {
 public:
  DepthwiseWeightJob(const KernelCall& call, int threads)
      : sum_(call),
        run_length_(std::max<std::int64_t>(kMostCopiedPositions / kMatmulChunk / sum_.window.stride[0], 1) *
                    kMatmulChunk),
        copy_(sum_, run_length_),
        vectors_(ceil_div(sum_.window.groups, kWidth)),
        chunks_(ceil_div(sum_.positions(), kMatmulChunk)),
        runs_(ceil_div(sum_.positions(), run_length_)) {
    const double work = static_cast<double>(numel(sum_.gradient.shape)) / kWidth * static_cast<double>(sum_.taps + 16);
    threads_ = static_cast<int>(std::min<std::int64_t>(threads_for_work(work, threads), vectors_ * runs_));
  }

  std::int64_t workspace_bytes() const { return chains_bytes() + threads_ * measure<Scratch>(*this); }

  void run(const Launch& launch) const {
    T* const chains = reinterpret_cast<T*>(launch.workspace);  // [vector, chunk, tap]
    const std::int64_t chunk_size = sum_.taps * kWidth;
    run_tasks(threads_, vectors_ * runs_, [&](std::int64_t index, int worker) {
      WorkspaceCutter cutter(launch.workspace + chains_bytes() + worker * measure<Scratch>(*this));
      const Task task = task_at(index);
      Prefetcher ahead;
      if (index + 1 < vectors_ * runs_) look_ahead(task_at(index + 1), ahead);
      compute(task, chains + (task.vector * chunks_ + task.run.first / kMatmulChunk) * chunk_size,
              Scratch(cutter, *this), ahead);
    });
    const int threads = threads_for_work(static_cast<double>(vectors_ * (chunks_ + 8) * sum_.taps), threads_);
    run_tasks(threads, vectors_, [&](std::int64_t vector, int worker) {
      T* const own = chains + vector * chunks_ * chunk_size;
      add_in_order(own, chunks_, chunk_size, chunk_size, /*fresh=*/true, own);
      const auto [height, width] = sum_.window.size;
      const Box box{channels_of(vector), {0, 1}, {0, height}, {0, width}};
      write_box(own, {1, 0, width * kWidth, kWidth}, sum_.result, box);
      sum_.result.report(box, launch.epilogue, worker);
    });
  }

 private:
  static constexpr std::int64_t kWidth = kVectorWidth<T>;

  struct Scratch {
    Scratch(WorkspaceCutter& cutter, const DepthwiseWeightJob& job)
        : source(cutter.take<T>(job.copy_.height() * job.copy_.width() * kWidth)),
          gradient(cutter.take<T>(job.run_length_ * kWidth)),
          segments(cutter.take<Segment>(job.run_length_)),
          corners(cutter.take<std::int64_t>(job.run_length_)),
          taps(cutter.take<std::int64_t>(job.sum_.taps)) {}

    T* source;
    T* gradient;
    Segment* segments;
    std::int64_t* corners;
    std::int64_t* taps;
  };
  struct Task {
    std::int64_t vector;
    IndexRange run;
  };

  std::int64_t chains_bytes() const {
    return round_up(vectors_ * chunks_ * sum_.taps * kWidth * std::int64_t{sizeof(T)}, 64);
  }
  IndexRange channels_of(std::int64_t vector) const {
    return IndexRange{vector * kWidth, kWidth}.within(sum_.window.groups);
  }

  // Tasks follow each other as their operands do in memory.
  Task task_at(std::int64_t index) const {
    const bool channels_last = sum_.input.has_channels_last();
    const std::int64_t run = channels_last ? index / vectors_ : index % runs_;
    return {channels_last ? index % vectors_ : index / runs_,
            IndexRange{run * run_length_, run_length_}.within(sum_.positions())};
  }

  void look_ahead(const Task& task, Prefetcher& ahead) const {
    const IndexRange channels = channels_of(task.vector);
    copy_.for_each_piece(task.run, channels, [&](const Box& piece, std::int64_t /*top*/) {
      ahead.add(sum_.input, sum_.input.inside(piece));
    });
    sum_.for_each_box(task.run, channels,
                      [&](const Box& box, std::int64_t /*done*/) { ahead.add(sum_.gradient, box); });
  }

  void copy_operands(const Task& task, const Scratch& scratch) const {
    const IndexRange channels = channels_of(task.vector);
    copy_.for_each_piece(task.run, channels, [&](const Box& piece, std::int64_t top) {
      read_padded_vectors(sum_.input, piece, scratch.source + top * copy_.width() * kWidth, copy_.width());
    });
    clear_last_vectors(task.run.count, channels.count, Rows<T>{scratch.gradient, kWidth});
    const PerAxis strides{sum_.gradient.area() * kWidth, 1, sum_.gradient.shape[3] * kWidth, kWidth};
    sum_.for_each_box(task.run, channels, [&](const Box& box, std::int64_t done) {
      read_box(sum_.gradient, box, scratch.gradient + done * kWidth, strides);
    });
  }

  void list_offsets(IndexRange run, const Scratch& scratch) const {
    const graph::Window& window = sum_.window;
    const PerAxis strides{0, 1, copy_.width() * kWidth, kWidth};
    for (const Segment& segment : std::span(scratch.segments, copy_.list_segments(run, strides, scratch.segments))) {
      const auto [done, corner, step] = std::array{segment.done, segment.corner, window.stride[1] * kWidth};
      for (std::int64_t i = 0, count = segment.columns.count; i < count; ++i)
        scratch.corners[done + i] = corner + i * step;
    }
    std::int64_t* tap = scratch.taps;
    for (std::int64_t i = 0; i < window.size[0]; ++i) {
      for (std::int64_t j = 0; j < window.size[1]; ++j) {
        *tap++ = i * window.dilation[0] * strides[2] + j * window.dilation[1] * strides[3];
      }
    }
  }

  void compute(const Task& task, T* chains, const Scratch& scratch, Prefetcher& ahead) const {
    static constexpr auto kLoops = tap_sums_table<T>(std::make_integer_sequence<int, kMostTaps>());
    copy_operands(task, scratch);
    list_offsets(task.run, scratch);
    const std::int64_t most = ceil_div(sum_.taps, ceil_div(sum_.taps, kMostTaps));
    ahead.spread_over(ceil_div(task.run.count, kPositionsPerFetch) * ceil_div(sum_.taps, most));
    for (std::int64_t done = 0; done < task.run.count; done += kMatmulChunk, chains += sum_.taps * kWidth) {
      const std::span<const std::int64_t> corners(scratch.corners + done,
                                                  std::min(kMatmulChunk, task.run.count - done));
      for (std::int64_t tap = 0; tap < sum_.taps; tap += most) {
        kLoops[std::min(most, sum_.taps - tap) - 1](scratch.source, scratch.taps + tap,
                                                    scratch.gradient + done * kWidth, corners, chains + tap * kWidth,
                                                    ahead);
      }
    }
  }

  WeightSum sum_;
  std::int64_t run_length_;
  PaddedCopy copy_;
  std::int64_t vectors_;
  std::int64_t chunks_;
  std::int64_t runs_;
  int threads_;
};

}  // namespace

Kernel depthwise_weight_kernel(DType dtype) {
  return floating_kernel<DepthwiseWeightJob>(dtype, /*has_epilogue=*/true);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
