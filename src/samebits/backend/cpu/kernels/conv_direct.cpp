#include "samebits/backend/cpu/kernels/conv_direct.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "samebits/backend/cpu/kernels/conv_patches.h"
#include "samebits/backend/cpu/kernels/matmul_grid.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::kMatmulChunk;

// A task computes this many positions, this many channels at a time.
constexpr std::int64_t kBlockPositions = 256;
constexpr std::int64_t kBlockChannels = 64;

// How one axis of the result reads the source, and is cut into blocks.
struct Axis {
  Axis(const KernelCall& call, const ImageSum& sum, std::size_t axis, std::int64_t most)
      : size(call.output.shape[2 + axis]),
        source_size(call.inputs[0].shape[2 + axis]),
        step(sum.backwards ? 1 : sum.window.stride[axis]),
        phases(sum.backwards ? sum.window.stride[axis] : 1),
        origin(sum.backwards ? sum.window.padding[axis] : -sum.window.padding[axis]),
        tap_step(sum.backwards ? -sum.window.dilation[axis] : sum.window.dilation[axis]),
        reach((sum.window.size[axis] - 1) * tap_step),
        block_size(ceil_div(size, ceil_div(size, most))),
        blocks(ceil_div(size, block_size)) {}

  IndexRange block(std::int64_t index) const {
    return {index * block_size, std::min(block_size, size - index * block_size)};
  }

  // Where a position reads through a tap. That may be outside the source; if it is between two elements, nowhere.
  std::optional<std::int64_t> source(std::int64_t position, std::int64_t tap) const {
    const std::int64_t place = position * step + origin + tap * tap_step;
    if (phases == 1) return place;
    return place % phases == 0 ? std::optional(place / phases) : std::nullopt;
  }

  // Covers all that the positions read.
  IndexRange span(IndexRange positions) const {
    const std::int64_t lowest = positions.first * step + origin + std::min<std::int64_t>(reach, 0);
    return {lowest / phases - (lowest % phases < 0 ? 1 : 0), span_size(positions.count)};
  }
  std::int64_t span_size(std::int64_t count) const {
    return ceil_div((count - 1) * step + std::abs(reach), phases) + 1;
  }
  IndexRange inside(IndexRange span) const {
    const std::int64_t first = std::clamp<std::int64_t>(span.first, 0, source_size);
    return {first, std::clamp(span.end(), first, source_size) - first};
  }

  std::int64_t size;
  std::int64_t source_size;
  std::int64_t step;    // in the source, between neighbours of one phase
  std::int64_t phases;  // positions this far apart read through the same taps
  std::int64_t origin;
  std::int64_t tap_step;
  std::int64_t reach;
  std::int64_t block_size;
  std::int64_t blocks;
};

// For each image and group, [position, (tap, summed channel)] times [(tap, summed channel), result channel]. The left
// operand is read from a copy of the source's rows that has its padding on either side, and then one row of zeros.
template <class T>
class DirectJob {
 public:
  DirectJob(const KernelCall& call, int threads)
      : call_(call),
        sum_(call),
        columns_(call, sum_, 1, kBlockPositions),
        rows_(call, sum_, 0, kBlockPositions * columns_.phases / columns_.block_size),
        width_(columns_.span_size(columns_.block_size)),
        plane_stride_(spread_stride<T>((std::min(rows_.span_size(rows_.block_size), rows_.source_size) + 1) * width_)),
        panel_width_(std::min(kPanelWidth<T>, round_up(sum_.results, kVectorWidth<T>))),
        group_size_(panels_size<T>(sum_.depth(), sum_.results)),
        places_(call.output.shape[0] * sum_.window.groups * rows_.blocks * columns_.blocks) {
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
          sums(cutter.take<T>(job.rows_.block_size * job.columns_.block_size * kBlockChannels)) {}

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
    IndexRange rows;
    IndexRange columns;
    IndexRange source_rows;     // those inside the source
    IndexRange source_columns;  // with the padding
  };

  std::int64_t weight_bytes() const { return round_up(sum_.window.groups * group_size_ * std::int64_t{sizeof(T)}, 64); }

  Place place_at(std::int64_t index) const {
    const std::int64_t plane = index / (rows_.blocks * columns_.blocks);
    const IndexRange rows = rows_.block(index / columns_.blocks % rows_.blocks);
    const IndexRange columns = columns_.block(index % columns_.blocks);
    return {plane / sum_.window.groups,     plane % sum_.window.groups, rows, columns,
            rows_.inside(rows_.span(rows)), columns_.span(columns)};
  }

  // [summed channel, column] of the place's first source row.
  Matrix<T> source_of(const Place& place) const {
    const ShapeView strides = call_.inputs[0].strides;
    const T* row =
        call_.inputs[0].template as<const T>() + place.image * strides[0] + place.source_rows.first * strides[2];
    return Matrix<T>{row, strides[1], strides[3]}.from(place.group * sum_.summed, 0);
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
    const Rows<T> planes{copy, plane_stride_};
    std::fill_n(copy, sum_.summed * plane_stride_, T{0});
    const IndexRange columns = columns_.inside(place.source_columns);
    Matrix<T> row = source_of(place).from(0, columns.first);
    for (std::int64_t r = 0; r < place.source_rows.count; ++r, row.data += call_.inputs[0].strides[2]) {
      copy_matrix(row, sum_.summed, columns.count,
                  planes.from(0, r * width_ + columns.first - place.source_columns.first));
    }
  }

  Lookahead source_lookahead(std::int64_t index) const {
    if (index >= places_ || columns_.blocks > 1 || call_.inputs[0].strides[2] != columns_.source_size) return {};
    const Place place = place_at(index);
    return {source_of(place), sum_.summed, place.source_rows.count * columns_.source_size};
  }

  void compute(std::int64_t task, const Context& context) const {
    const Place place = place_at(task / parts_);
    copy_source(place, context.scratch.source);
    const std::int64_t area = rows_.size * columns_.size;
    // With whole rows the block is one run of each plane.
    const std::int64_t runs = columns_.blocks == 1 ? 1 : place.rows.count;
    const std::int64_t length = place.rows.count * place.columns.count / runs;
    Lookahead ahead[] = {{}, {}, source_lookahead(task / parts_ + 1)};
    for (std::int64_t first = task % parts_ * kBlockChannels; first < sum_.results; first += parts_ * kBlockChannels) {
      const std::int64_t channels = std::min(kBlockChannels, sum_.results - first);
      const std::int64_t begin = ((place.image * sum_.window.groups + place.group) * sum_.results + first) * area +
                                 place.rows.first * columns_.size + place.columns.first;
      const Rows<T> result{call_.output.as<T>() + begin, area};
      const Rows<T> sums{context.scratch.sums, round_up(channels, kVectorWidth<T>)};
      const Panels<T> weights{context.weights + place.group * group_size_ + first * sum_.depth(), panel_width_,
                              sum_.depth() * panel_width_};
      ahead[1] = {result.matrix(), channels, length};
      for (std::int64_t k = 0; k < sum_.depth(); k += kMatmulChunk) {
        const std::int64_t end = std::min(sum_.depth(), k + kMatmulChunk);
        ahead[0] = {Matrix<T>{weights.below(end).data, weights.panel_stride, 1}, ceil_div(channels, panel_width_),
                    std::min(kMatmulChunk, sum_.depth() - end) * panel_width_};
        add_chunk(place, context, weights, {k, end - k}, sums, ahead);
      }
      for (std::int64_t run = 0; run < runs; ++run) {
        copy_matrix(sums.from(run * length, 0).matrix().transposed(), channels, length,
                    result.from(0, run * columns_.size));
        if (context.epilogue != nullptr) {
          (*context.epilogue)(region_of(begin + run * columns_.size, length, channels, area), context.worker);
        }
      }
    }
  }

  void add_chunk(const Place& place, const Context& context, Panels<T> weights, IndexRange depth, Rows<T> sums,
                 std::span<Lookahead> ahead) const {
    const Matrix<T> source{context.scratch.source, columns_.step, plane_stride_};
    Stretch stretches[kMatmulChunk];
    for (std::int64_t phase = 0; phase < std::min(columns_.phases, place.columns.count); ++phase) {
      const ProductSize size{ceil_div(place.columns.count - phase, columns_.phases), sums.stride, depth.count};
      for (std::int64_t r = 0; r < place.rows.count; ++r) {
        const std::size_t count =
            list_stretches(place, place.rows.first + r, place.columns.first + phase, depth, context.finite, stretches);
        multiply_stretches(source, weights, {stretches, count}, size, depth.first == 0 ? Join::Fresh : Join::Add,
                           Rows<T>{sums.at(r * place.columns.count + phase), columns_.phases * sums.stride}, ahead);
      }
    }
  }

  // One stretch for each tap within `depth`, for the position at `row` and `column`. Returns how many.
  std::size_t list_stretches(const Place& place, std::int64_t row, std::int64_t column, IndexRange depth,
                             bool skip_zeros, Stretch* stretches) const {
    const std::int64_t zeros = place.source_rows.count * width_;
    const std::int64_t row_depth = sum_.window.size[1] * sum_.summed;
    std::size_t count = 0;
    for (std::int64_t tap_row = depth.first / row_depth; tap_row * row_depth < depth.end(); ++tap_row) {
      const std::int64_t source_row = rows_.source(row, tap_row).value_or(-1);
      const bool inside = source_row >= 0 && source_row < rows_.source_size;
      if (skip_zeros && !inside) continue;
      for (std::int64_t tap = 0, origin = tap_row * row_depth; tap < sum_.window.size[1];
           ++tap, origin += sum_.summed) {
        const std::int64_t k = std::max(origin, depth.first);
        const std::int64_t steps = std::min(origin + sum_.summed, depth.end()) - k;
        if (steps <= 0) continue;
        const std::optional<std::int64_t> source_column = inside ? columns_.source(column, tap) : std::nullopt;
        if (skip_zeros && !source_column) continue;
        const std::int64_t offset = source_column ? (source_row - place.source_rows.first) * width_ + *source_column -
                                                        place.source_columns.first
                                                  : zeros;
        stretches[count++] = {offset + (k - origin) * plane_stride_, k, steps};
      }
    }
    return count;
  }

  const KernelCall& call_;
  ImageSum sum_;
  Axis columns_;
  Axis rows_;
  std::int64_t width_;         // of the source's copy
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
