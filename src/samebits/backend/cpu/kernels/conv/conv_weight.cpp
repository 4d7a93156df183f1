#include "samebits/backend/cpu/kernels/conv/conv_weight.h"

#include <algorithm>

#include "samebits/backend/cpu/kernels/conv/conv_pairs.h"
#include "samebits/backend/cpu/kernels/conv/conv_weight_chunk.h"
#include "samebits/backend/cpu/kernels/images/image_copy.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// Cuts the weight into blocks whose totals stay in a second-level cache, and a task takes one through all the chunks.
// A small weight would leave threads idle. Then the tasks are its chunks, a wave at a time, which are added in order.
template <class T>
class DirectWeightJob {
 public:
  static bool suits_pairs(const KernelCall& call) {
    constexpr std::int64_t kFewestRows = 32;  // that repay the pairing of a gradient
    const ConvShape shape(call);
    return shape.outputs > kVectorWidth<T> && shape.inputs * numel(shape.window.size) >= kFewestRows &&
           numel(shape.output_plane) > 1;
  }

  DirectWeightJob(const KernelCall& call, int threads, bool in_pairs)
      : sum_(call),
        chunks_(sum_, in_pairs),
        channels_(sum_.result.shape[1]),
        chunk_count_(ceil_div(sum_.positions(), graph::kMatmulChunk)) {
    const auto vectors = static_cast<double>(numel(sum_.result.shape)) / kVectorWidth<T>;
    threads_ = threads_for_work(vectors * static_cast<double>(sum_.positions() + 8), threads);
    cut_for_cache();
    if (threads_ > 1) cut_for_threads();
    threads_ = static_cast<int>(std::min<std::int64_t>(threads_, blocks() * std::max<std::int64_t>(wave_, 1)));
  }

  std::int64_t workspace_bytes() const { return totals_bytes() + threads_ * chunks_.scratch_bytes(most_channels()); }

  void run(const Launch& launch) const {
    T* const totals = reinterpret_cast<T*>(launch.workspace);
    if (wave_ != 0) return run_in_waves(totals, launch);
    run_tasks(threads_, blocks(), [&](std::int64_t index, int worker) {
      const WeightBlock block = block_at(index);
      T* const own = totals + worker * block_size();
      for (std::int64_t chunk = 0; chunk < chunk_count_; ++chunk) {
        Prefetcher ahead;
        chunks_.look_ahead(block, chunk + 1, ahead);
        if (chunk + 1 == chunk_count_) ahead.add(sum_.result, box_of(block, block.panels));
        if (chunk + 1 == chunk_count_ && index + 1 < blocks()) chunks_.look_ahead(block_at(index + 1), 0, ahead);
        chunks_.multiply(block, chunk, chunk == 0, own, scratch_of(launch, worker), ahead);
      }
      finish(block, own, launch.epilogue, worker);
    });
  }

 private:
  static constexpr std::int64_t kCachedElements = (256 << 10) / sizeof(T);

  std::int64_t panels() const { return chunks_.panels().count(); }
  std::int64_t blocks() const { return sum_.window.groups * channel_parts_ * panel_parts_; }
  std::int64_t most_channels() const { return ceil_div(channels_, channel_parts_); }
  std::int64_t block_size() const {
    return spread_stride<T>(ceil_div(panels(), panel_parts_) * most_channels() * sum_.taps * chunks_.panels().width());
  }
  std::int64_t totals_bytes() const {
    return (wave_ == 0 ? threads_ : (wave_ + 1) * blocks()) * block_size() * std::int64_t{sizeof(T)};
  }
  std::byte* scratch_of(const Launch& launch, int worker) const {
    return launch.workspace + totals_bytes() + worker * chunks_.scratch_bytes(most_channels());
  }

  void cut_for_cache() {
    const std::int64_t channel_totals = sum_.taps * chunks_.panels().width();
    const std::int64_t channel_size = std::max({channel_totals, chunks_.copy_area(), graph::kMatmulChunk});
    channel_parts_ = ceil_div(channels_, std::max(kCachedElements / channel_size, kTileRows));
    const std::int64_t most_panels =
        kCachedElements / (std::max(most_channels() * sum_.taps, graph::kMatmulChunk / 2) * chunks_.panels().width());
    panel_parts_ = ceil_div(panels(), std::max<std::int64_t>(most_panels, 1));
  }

  void cut_for_threads() {
    constexpr std::int64_t kWaveElements = (4 << 20) / sizeof(T);
    constexpr std::int64_t kFewestRows = 128;  // each block packs the gradient anew
    const std::int64_t threads = threads_;
    const auto is_balanced = [&] { return blocks() >= (blocks() % threads == 0 ? 4 : 8) * threads; };
    if (blocks() < threads && blocks() * chunk_count_ >= 2 * threads) {
      const std::int64_t longest = std::max(kWaveElements / (blocks() * block_size()), ceil_div(2 * threads, blocks()));
      wave_ = ceil_div(chunk_count_, ceil_div(chunk_count_, longest));
      return;
    }
    while (!is_balanced()) {
      if (panel_parts_ < panels()) {
        ++panel_parts_;
      } else if (channels_ / (channel_parts_ + 1) * sum_.taps >= kFewestRows) {
        ++channel_parts_;
      } else {
        return;
      }
    }
  }

  WeightBlock block_at(std::int64_t index) const {
    const std::int64_t columns = index / channel_parts_;
    return {columns / panel_parts_, even_part(channels_, channel_parts_, index % channel_parts_),
            even_part(panels(), panel_parts_, columns % panel_parts_)};
  }

  Box box_of(const WeightBlock& block, IndexRange panels) const {
    const IndexRange outputs = chunks_.panels().channels_of(panels);
    return {{block.group * (sum_.result.shape[0] / sum_.window.groups) + outputs.first, outputs.count},
            block.channels,
            {0, sum_.window.size[0]},
            {0, sum_.window.size[1]}};
  }

  void finish(const WeightBlock& block, const T* totals, const Epilogue* epilogue, int worker) const {
    const std::int64_t width = chunks_.panels().width();
    for (std::int64_t panel = block.panels.first; panel < block.panels.end(); ++panel) {
      const Box box = box_of(block, {panel, 1});
      write_box(totals, {1, sum_.taps * width, sum_.window.size[1] * width, width}, sum_.result, box);
      sum_.result.report(box, epilogue, worker);
      totals += chunks_.panel_totals(block);
    }
  }

  // A part is +0 + chain, which adds to a total just as the chain would, because no total is -0.
  void run_in_waves(T* totals, const Launch& launch) const {
    constexpr std::int64_t kAddedPerTask = 1024;
    const std::int64_t size = blocks() * block_size();
    T* const parts = totals + size;
    for (std::int64_t first = 0; first < chunk_count_; first += wave_) {
      const std::int64_t count = std::min(wave_, chunk_count_ - first);
      run_tasks(threads_, count * blocks(), [&](std::int64_t task, int worker) {
        Prefetcher ahead;
        chunks_.look_ahead(block_at((task + 1) % blocks()), first + (task + 1) / blocks(), ahead);
        chunks_.multiply(block_at(task % blocks()), first + task / blocks(), /*fresh=*/true,
                         parts + task * block_size(), scratch_of(launch, worker), ahead);
      });
      run_tasks(threads_, ceil_div(size, kAddedPerTask), [&](std::int64_t task, int /*worker*/) {
        const std::int64_t begin = task * kAddedPerTask;
        add_in_order(parts + begin, count, size, std::min(kAddedPerTask, size - begin), first == 0, totals + begin);
      });
    }
    run_tasks(threads_, blocks(), [&](std::int64_t index, int worker) {
      finish(block_at(index), totals + index * block_size(), launch.epilogue, worker);
    });
  }

  WeightSum sum_;
  WeightChunks<T> chunks_;
  std::int64_t channels_;  // in a group
  std::int64_t chunk_count_;
  std::int64_t channel_parts_ = 1;
  std::int64_t panel_parts_ = 1;
  std::int64_t wave_ = 0;  // the chunks that are computed side by side, or 0 if none are
  int threads_;
};

template <class T>
using DirectWeightJobInPairs = InPairsIfExact<DirectWeightJob<T>>;

}  // namespace

Kernel direct_weight_kernel(DType dtype) {
  return floating_kernel<DirectWeightJobInPairs>(dtype, /*has_epilogue=*/true);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
