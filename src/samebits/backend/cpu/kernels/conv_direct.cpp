#include "samebits/backend/cpu/kernels/conv_direct.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "samebits/backend/cpu/kernels/conv_blocks.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::kMatmulChunk;

// A task computes this many positions, this many channels at a time.
constexpr std::int64_t kBlockPositions = 256;
constexpr std::int64_t kBlockChannels = 64;

// For each image and group, [position, (tap, summed channel)] times [(tap, summed channel), result channel].
template <class T>
class DirectJob {
 public:
  DirectJob(const KernelCall& call, int threads)
      : call_(call),
        sum_(call),
        blocks_(sum_.window, sum_.backwards, call.output, call.inputs[0], kBlockPositions),
        plane_stride_(spread_stride<T>(blocks_.copy_area())),
        panel_width_(std::min(kPanelWidth<T>, round_up(sum_.results, kVectorWidth<T>))),
        group_size_(panels_size<T>(sum_.depth(), sum_.results)),
        places_(call.output.shape[0] * sum_.window.groups * blocks_.count()) {
    const auto vectors = static_cast<double>(numel(call.output.shape)) / kVectorWidth<T>;
    threads_ = threads_for_work(vectors * static_cast<double>(sum_.depth()), threads);
    if (places_ % threads_ != 0) {
      parts_ = std::min(ceil_div(sum_.results, kBlockChannels), ceil_div(4 * std::int64_t{threads_}, places_));
    }
    threads_ = static_cast<int>(std::min<std::int64_t>(threads_, places_ * parts_));
  }

  std::int64_t workspace_bytes() const { return weight_bytes() + threads_ * measure<Scratch>(*this); }

  void run(const Launch& launch) const {
    T* const weights = reinterpret_cast<T*>(launch.workspace);
    const bool finite = pack_weights(weights);
    run_tasks(threads_, places_ * parts_, [&](std::int64_t index, int worker) {
      WorkspaceCutter cutter(launch.workspace + weight_bytes() + worker * measure<Scratch>(*this));
      compute(index, {weights, finite, Scratch(cutter, *this), launch.epilogue, worker});
    });
  }

 private:
  struct Scratch {
    Scratch(WorkspaceCutter& cutter, const DirectJob& job)
        : source(cutter.take<T>(job.sum_.summed * job.plane_stride_)),
          sums(cutter.take<T>(job.blocks_.block_area() * kBlockChannels)) {}

    T* source;
    T* sums;  // [position, result channel]
  };
  struct Context {
    const T* weights;
    bool finite;  // all weights are, so that leaving out a product with +0 changes nothing
    Scratch scratch;
    const Epilogue* epilogue;
    int worker;
  };
  struct Place {
    std::int64_t image;
    std::int64_t group;
    PlaneBlock block;
  };

  std::int64_t weight_bytes() const { return round_up(sum_.window.groups * group_size_ * std::int64_t{sizeof(T)}, 64); }

  Place place_at(std::int64_t index) const {
    const std::int64_t plane = index / blocks_.count();
    return {plane / sum_.window.groups, plane % sum_.window.groups, blocks_.at(index % blocks_.count())};
  }

  // Returns whether they are all finite.
  bool pack_weights(T* weights) const {
    const std::int64_t panels = ceil_div(sum_.results, panel_width_);
    const std::int64_t panel_size = sum_.depth() * panel_width_;
    const int threads = threads_for_work(static_cast<double>(sum_.window.groups * group_size_), threads_);
    std::atomic<bool> finite{true};
    run_tasks(threads, sum_.window.groups * panels, [&](std::int64_t task, int /*worker*/) {
      const std::int64_t first = task % panels * panel_width_;
      const std::int64_t count = std::min(panel_width_, sum_.results - first);
      const Rows<T> panel{weights + task * panel_size, panel_width_};
      for (std::int64_t tap = 0; tap < sum_.taps; tap += sum_.tap_run) {
        const T* run = call_.inputs[1].template as<const T>() + sum_.weight_offset(task / panels, tap) +
                       first * sum_.result_stride;
        const Matrix<T> by_channel{run, sum_.summed_stride, sum_.result_stride};
        const Rows<T> target = panel.from(tap * sum_.summed, 0);
        if (sum_.tap_run == 1) {
          pack_matrix(by_channel, sum_.summed, count, target);
          continue;
        }
        for (std::int64_t channel = 0; channel < sum_.summed; ++channel) {
          pack_matrix(Matrix<T>{by_channel.at(channel, 0), sum_.weight_strides[3], sum_.result_stride}, sum_.tap_run,
                      count, Rows<T>{target.at(channel), sum_.summed * panel_width_});
        }
      }
      if (!all_finite(panel.matrix(), sum_.depth(), count)) finite = false;
    });
    return finite;
  }

  void copy_source(const Place& place, T* copy) const {
    std::fill_n(copy, sum_.summed * plane_stride_, T{0});
    blocks_.for_each_source_row<T>(place.block, call_.inputs[0], place.image, place.group * sum_.summed,
                                   [&](Matrix<T> run, std::int64_t length, std::int64_t offset) {
                                     copy_matrix(run, sum_.summed, length, Rows<T>{copy + offset, plane_stride_});
                                   });
  }

  Lookahead source_lookahead(std::int64_t index) const {
    const ArrayRef& source = call_.inputs[0];
    if (index >= places_ || blocks_.columns.blocks > 1 || source.strides[2] != source.shape[3]) return {};
    const auto [image, group, block] = place_at(index);
    return {PlaneBlocks::row_of<T>(source, image, block.source_rows.first).from(group * sum_.summed, 0), sum_.summed,
            block.source_rows.count * source.shape[3]};
  }

  void compute(std::int64_t task, const Context& context) const {
    const Place place = place_at(task / parts_);
    copy_source(place, context.scratch.source);
    T* const result = call_.output.as<T>();
    Lookahead ahead[] = {{}, {}, source_lookahead(task / parts_ + 1)};
    for (std::int64_t first = task % parts_ * kBlockChannels; first < sum_.results; first += parts_ * kBlockChannels) {
      const IndexRange planes{(place.image * sum_.window.groups + place.group) * sum_.results + first,
                              std::min(kBlockChannels, sum_.results - first)};
      const Rows<T> sums{context.scratch.sums, round_up(planes.count, kVectorWidth<T>)};
      const Panels<T> weights{context.weights + place.group * group_size_ + first * sum_.depth(), panel_width_,
                              sum_.depth() * panel_width_};
      const Matrix<T> written{result + blocks_.position_of(place.block, planes.first),
                              numel(call_.output.shape.last(2)), 1};
      ahead[1] = {written, planes.count, place.block.area()};
      for (std::int64_t k = 0; k < sum_.depth(); k += kMatmulChunk) {
        const std::int64_t end = std::min(sum_.depth(), k + kMatmulChunk);
        ahead[0] = {Matrix<T>{weights.below(end).data, weights.panel_stride, 1}, ceil_div(planes.count, panel_width_),
                    std::min(kMatmulChunk, sum_.depth() - end) * panel_width_};
        add_chunk(place.block, context, weights, {k, end - k}, sums, ahead);
      }
      blocks_.finish(place.block, sums.matrix(), planes, result, context.epilogue, context.worker);
    }
  }

  void add_chunk(const PlaneBlock& block, const Context& context, Panels<T> weights, IndexRange depth, Rows<T> sums,
                 std::span<Lookahead> ahead) const {
    const Matrix<T> source{context.scratch.source, blocks_.columns.step, plane_stride_};
    const std::int64_t phases = blocks_.columns.phases;
    Stretch stretches[kMatmulChunk];
    for (std::int64_t phase = 0; phase < std::min(phases, block.columns.count); ++phase) {
      const ProductSize size{ceil_div(block.columns.count - phase, phases), sums.stride, depth.count};
      for (std::int64_t row = 0; row < block.rows.count; ++row) {
        const std::size_t count = list_stretches(block, row, phase, depth, context.finite, stretches);
        multiply_stretches(source, weights, {stretches, count}, size, depth.first == 0 ? Join::Fresh : Join::Add,
                           Rows<T>{sums.at(row * block.columns.count + phase), phases * sums.stride}, ahead);
      }
    }
  }

  // One stretch for each tap within `depth`, for a position of the block. Returns how many.
  std::size_t list_stretches(const PlaneBlock& block, std::int64_t row, std::int64_t column, IndexRange depth,
                             bool skip_zeros, Stretch* stretches) const {
    const std::int64_t row_depth = sum_.window.size[1] * sum_.summed;
    std::size_t count = 0;
    for (std::int64_t i = depth.first / row_depth; i * row_depth < depth.end(); ++i) {
      const std::optional<std::int64_t> down = blocks_.row_offset(block, row, i);
      if (skip_zeros && !down) continue;
      for (std::int64_t j = 0, origin = i * row_depth; j < sum_.window.size[1]; ++j, origin += sum_.summed) {
        const std::int64_t k = std::max(origin, depth.first);
        const std::int64_t steps = std::min(origin + sum_.summed, depth.end()) - k;
        const std::optional<std::int64_t> across = blocks_.column_offset(block, column, j);
        if (steps <= 0 || (skip_zeros && !across)) continue;
        const std::int64_t offset = down && across ? *down + *across : blocks_.zeros_offset(block);
        stretches[count++] = {offset + (k - origin) * plane_stride_, k, steps};
      }
    }
    return count;
  }

  const KernelCall& call_;
  ImageSum sum_;
  PlaneBlocks blocks_;
  std::int64_t plane_stride_;  // of the source's copy
  std::int64_t panel_width_;
  std::int64_t group_size_;  // of the packed weights
  std::int64_t places_;
  std::int64_t parts_ = 1;  // tasks that share the channels of one place
  int threads_;
};

}  // namespace

Kernel direct_conv_kernel(DType dtype) { return floating_kernel<DirectJob>(dtype, /*has_epilogue=*/true); }

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
