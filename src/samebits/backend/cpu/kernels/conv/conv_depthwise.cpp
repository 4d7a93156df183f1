#include "samebits/backend/cpu/kernels/conv/conv_depthwise.h"

#include <algorithm>

#include "samebits/backend/cpu/kernels/conv/conv_blocks.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::kMatmulChunk;
using graph::Op;
using graph::Window;

constexpr std::int64_t kDepthwiseBlockPositions = 1024;
// Chains that advance together, to hide the latency of an fma.
constexpr std::int64_t kChains = 5;

// What both jobs share. In the scratch memory an element is a vector of channels, and offsets count such elements.
template <class T>
class Depthwise {
 protected:
  static constexpr std::int64_t kWidth = kVectorWidth<T>;

  struct Scratch {
    Scratch(WorkspaceCutter& cutter, const Depthwise& job)
        : source(cutter.take<T>(job.blocks_.copy_area() * kWidth)),
          by_position(cutter.take<T>(job.blocks_.block_area() * kWidth)),
          by_tap(cutter.take<T>(job.padded_taps_ * kWidth)),
          chains(cutter.take<T>(job.padded_taps_ * kWidth)),
          offsets(cutter.take<std::int64_t>(job.padded_taps_)) {}

    T* source;
    T* by_position;
    T* by_tap;
    T* chains;
    std::int64_t* offsets;
  };

  Depthwise(const KernelCall& call, const ArrayRef& positions, const ArrayRef& source, std::int64_t tasks_per_vector,
            int threads)
      : call_(call),
        source_(source),
        window_(Window::from(call.attrs)),
        blocks_(window_, call.op == Op::ConvInputGrad, positions, source, kDepthwiseBlockPositions),
        taps_(window_.size[0] * window_.size[1]),
        padded_taps_(round_up(taps_, kChains)),
        vectors_(ceil_div(window_.groups, kWidth)),
        tasks_(vectors_ * tasks_per_vector) {
    const double work = static_cast<double>(numel(positions.shape)) / kWidth * static_cast<double>(taps_ + 16);
    threads_ = static_cast<int>(std::min<std::int64_t>(threads_for_work(work, threads), tasks_));
  }

  // Calls `compute(task / vectors, channels, scratch, worker)` for each task.
  template <class Compute>
  void share(const Launch& launch, const Compute& compute) const {
    run_tasks(threads_, tasks_, [&](std::int64_t task, int worker) {
      WorkspaceCutter cutter(launch.workspace + worker * measure<Scratch>(*this));
      const std::int64_t first = task % vectors_ * kWidth;
      compute(task / vectors_, IndexRange{first, std::min(kWidth, window_.groups - first)}, Scratch(cutter, *this),
              worker);
    });
  }

  void copy_source(const PlaneBlock& block, std::int64_t image, IndexRange channels, T* copy) const {
    std::fill_n(copy, (blocks_.zeros_offset(block) + blocks_.width) * kWidth, T{0});
    blocks_.for_each_source_row<T>(
        block, source_, image, channels.first, [&](Matrix<T> run, std::int64_t length, std::int64_t offset) {
          pack_matrix(run.transposed(), length, channels.count, Rows<T>{copy + offset * kWidth, kWidth});
        });
  }

  // Where a position of the block reads through each tap.
  void list_offsets(const PlaneBlock& block, std::int64_t row, std::int64_t column, std::int64_t* offsets) const {
    std::fill_n(offsets, padded_taps_, blocks_.zeros_offset(block));
    for (std::int64_t i = 0; i < window_.size[0]; ++i) {
      const std::optional<std::int64_t> down = blocks_.row_offset(block, row, i);
      for (std::int64_t j = 0; down && j < window_.size[1]; ++j) {
        if (const auto across = blocks_.column_offset(block, column, j))
          offsets[i * window_.size[1] + j] = *down + *across;
      }
    }
  }

  const KernelCall& call_;
  const ArrayRef& source_;
  Window window_;
  PlaneBlocks blocks_;
  std::int64_t taps_;
  std::int64_t padded_taps_;
  std::int64_t vectors_;
  std::int64_t tasks_;
  int threads_;

 public:
  std::int64_t workspace_bytes() const { return threads_ * measure<Scratch>(*this); }
};

// Conv and ConvInputGrad, whose taps are one chunk.
template <class T>
class ImageJob : public Depthwise<T> {
  using Scratch = typename Depthwise<T>::Scratch;
  using Depthwise<T>::kWidth, Depthwise<T>::call_, Depthwise<T>::window_, Depthwise<T>::blocks_, Depthwise<T>::taps_;

 public:
  ImageJob(const KernelCall& call, int threads)
      : Depthwise<T>(call, call.output, call.inputs[0], call.output.shape[0], threads) {}

  void run(const Launch& launch) const {
    this->share(launch, [&](std::int64_t image, IndexRange channels, const Scratch& scratch, int worker) {
      pack_weights(channels, scratch.by_tap);
      for (std::int64_t index = 0; index < blocks_.count(); ++index) {
        const PlaneBlock block = blocks_.at(index);
        this->copy_source(block, image, channels, scratch.source);
        for (std::int64_t row = 0; row < block.rows.count; ++row) sum_row(block, row, scratch);
        blocks_.finish(block, Matrix<T>{scratch.by_position, kWidth, 1},
                       {image * window_.groups + channels.first, channels.count}, call_.output.template as<T>(),
                       launch.epilogue, worker);
      }
    });
  }

 private:
  void pack_weights(IndexRange channels, T* weights) const {
    const ArrayRef& weight = call_.inputs[1];
    for (std::int64_t i = 0; i < window_.size[0]; ++i) {
      const Matrix<T> row{weight.as<const T>() + i * weight.strides[2], weight.strides[3], weight.strides[0]};
      pack_matrix(row.from(0, channels.first), window_.size[1], channels.count,
                  Rows<T>{weights + i * window_.size[1] * kWidth, kWidth});
    }
  }

  void sum_row(const PlaneBlock& block, std::int64_t row, const Scratch& scratch) const {
    const std::int64_t phases = blocks_.columns.phases;
    const std::int64_t step = blocks_.columns.step * kWidth;
    for (std::int64_t phase = 0; phase < std::min(phases, block.columns.count); ++phase) {
      this->list_offsets(block, row, phase, scratch.offsets);
      T* const sums = scratch.by_position + (row * block.columns.count + phase) * kWidth;
      const std::int64_t count = ceil_div(block.columns.count - phase, phases);
      std::int64_t i = 0;
      for (; i + kChains <= count; i += kChains) sum<kChains>(scratch, i * step, step, sums + i * phases * kWidth);
      for (; i < count; ++i) sum<1>(scratch, i * step, step, sums + i * phases * kWidth);
    }
  }

  template <std::int64_t kCount>
  SAMEBITS_INLINE void sum(const Scratch& scratch, std::int64_t first, std::int64_t step, T* sums) const {
    Vec<T> chains[kCount];
#pragma GCC unroll 8
    for (Vec<T>& chain : chains) chain = zero<T>();
    for (std::int64_t tap = 0; tap < taps_; ++tap) {
      const Vec<T> weight = load(scratch.by_tap + tap * kWidth);
      const T* source = scratch.source + scratch.offsets[tap] * kWidth + first;
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < kCount; ++i) chains[i] = fma(load(source + i * step), weight, chains[i]);
    }
    const std::int64_t stride = blocks_.columns.phases * kWidth;
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < kCount; ++i) store(zero<T>() + chains[i], sums + i * stride);
  }
};

// ConvWeightGrad. A task takes its channels through all the images, in order.
template <class T>
class DepthwiseWeightJob : public Depthwise<T> {
  using Scratch = typename Depthwise<T>::Scratch;
  using Depthwise<T>::kWidth, Depthwise<T>::call_, Depthwise<T>::blocks_, Depthwise<T>::taps_,
      Depthwise<T>::padded_taps_;

 public:
  DepthwiseWeightJob(const KernelCall& call, int threads)
      : Depthwise<T>(call, call.inputs[0], call.inputs[1], 1, threads) {}

  void run(const Launch& launch) const {
    this->share(launch, [&](std::int64_t /*task*/, IndexRange channels, const Scratch& scratch, int /*worker*/) {
      std::fill_n(scratch.by_tap, padded_taps_ * kWidth, T{0});
      std::fill_n(scratch.chains, padded_taps_ * kWidth, T{0});
      std::int64_t k = 0;
      for (std::int64_t image = 0; image < call_.inputs[0].shape[0]; ++image) {
        for (std::int64_t index = 0; index < blocks_.count(); ++index)
          add_block(blocks_.at(index), image, channels, scratch, k);
      }
      end_chunk(scratch);
      copy_matrix(Matrix<T>{scratch.by_tap, 1, kWidth}, channels.count, taps_,
                  Rows<T>{call_.output.template as<T>() + channels.first * taps_, taps_});
    });
  }

 private:
  // `k` counts the positions so far.
  void add_block(const PlaneBlock& block, std::int64_t image, IndexRange channels, const Scratch& scratch,
                 std::int64_t& k) const {
    this->copy_source(block, image, channels, scratch.source);
    const std::int64_t columns = block.columns.count;
    for (std::int64_t row = 0; row < block.rows.count; ++row) {
      const Matrix<T> gradients = PlaneBlocks::row_of<T>(call_.inputs[0], image, block.rows.first + row);
      pack_matrix(gradients.from(channels.first, block.columns.first).transposed(), columns, channels.count,
                  Rows<T>{scratch.by_position, kWidth});
      this->list_offsets(block, row, 0, scratch.offsets);
      for (std::int64_t column = 0; column < columns;) {
        const IndexRange run{column, std::min(columns - column, kMatmulChunk - k % kMatmulChunk)};
        for (std::int64_t tap = 0; tap < padded_taps_; tap += kChains) extend_chains(scratch, tap, run);
        column += run.count;
        k += run.count;
        if (k % kMatmulChunk == 0) end_chunk(scratch);
      }
    }
  }

  SAMEBITS_INLINE void extend_chains(const Scratch& scratch, std::int64_t tap, IndexRange columns) const {
    const std::int64_t step = blocks_.columns.step * kWidth;
    Vec<T> chains[kChains];
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < kChains; ++i) chains[i] = load(scratch.chains + (tap + i) * kWidth);
    for (std::int64_t column = columns.first; column < columns.end(); ++column) {
      const Vec<T> gradient = load(scratch.by_position + column * kWidth);
      const T* source = scratch.source + column * step;
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < kChains; ++i) {
        chains[i] = fma(gradient, load(source + scratch.offsets[tap + i] * kWidth), chains[i]);
      }
    }
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < kChains; ++i) store(chains[i], scratch.chains + (tap + i) * kWidth);
  }

  void end_chunk(const Scratch& scratch) const {
    for (std::int64_t i = 0; i < padded_taps_ * kWidth; i += kWidth) {
      store(load(scratch.by_tap + i) + load(scratch.chains + i), scratch.by_tap + i);
      store(zero<T>(), scratch.chains + i);
    }
  }
};

}  // namespace

Kernel depthwise_conv_kernel(const KernelCall& call) {
  const Window window = Window::from(call.attrs);
  const bool for_weight = call.op == Op::ConvWeightGrad;
  const ShapeView weight = for_weight ? call.output.shape : call.inputs[1].shape;
  const bool depthwise = weight[0] == window.groups && weight[1] == 1;
  const bool fills_lanes = 2 * window.groups * size_of(call.output.dtype) > sizeof(Vec<float>);
  if (!depthwise || !fills_lanes || numel(weight.last(2)) > kMatmulChunk || numel(call.inputs[0].shape) == 0) return {};
  return for_weight ? floating_kernel<DepthwiseWeightJob>(call.output.dtype, /*has_epilogue=*/false)
                    : floating_kernel<ImageJob>(call.output.dtype, /*has_epilogue=*/true);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
