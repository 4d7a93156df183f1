#include "samebits/backend/cpu/kernels/conv/conv_direct.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <optional>

#include "samebits/backend/cpu/kernels/conv/conv_blocks.h"
#include "samebits/backend/cpu/kernels/conv/conv_tile.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::kMatmulChunk;

// A task computes up to this many positions. It takes several small planes, to use each weight often enough.
constexpr std::int64_t kMostPositions = 512;
constexpr std::int64_t kFewPositions = 128;
// More weights than this do not stay in a second-level cache.
constexpr std::int64_t kCachedWeightBytes = 256 << 10;
constexpr std::int64_t kLinesPer16Steps = 8;

// For each image and group, [position, (tap, summed channel)] times [(tap, summed channel), result channel].
template <class T>
class DirectJob {
 public:
  DirectJob(const KernelCall& call, int threads)
      : call_(call),
        sum_(call),
        blocks_(sum_.window, sum_.backwards, call.output, call.inputs[0], kMostPositions),
        panels_(sum_.results),
        group_size_(sum_.depth() * round_up(sum_.results, kVectorWidth<T>)) {
    const std::int64_t batch = call.output.shape[0];
    const auto vectors = static_cast<double>(numel(call.output.shape)) / kVectorWidth<T>;
    threads_ = threads_for_work(vectors * static_cast<double>(sum_.depth()), threads);
    const std::int64_t area = blocks_.block_area();
    const std::int64_t wanted = std::max(ceil_div(kFewPositions, area), batch / (32 * std::int64_t{threads_}));
    images_ = ceil_div(batch, ceil_div(batch, std::min(wanted, std::max<std::int64_t>(kMostPositions / area, 1))));
    places_ = ceil_div(batch, images_) * sum_.window.groups * blocks_.count();
    if (places_ % threads_ != 0) parts_ = std::min(panels_.count(), ceil_div(8 * std::int64_t{threads_}, places_));
    threads_ = static_cast<int>(std::min<std::int64_t>(threads_, places_ * parts_));
    plane_stride_ = spread_stride<T>(images_ * blocks_.rows.most_read() * blocks_.columns.most_read());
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
  // Positions that read through the same taps: `places`, the first of which is at `row` and `column` of its plane.
  struct Family {
    std::int64_t row;
    std::int64_t column;
    std::span<const RowPlace> places;
  };
  struct Scratch {
    Scratch(WorkspaceCutter& cutter, const DirectJob& job)
        : source(cutter.take<T>(job.sum_.summed * job.plane_stride_)),
          sums(cutter.take<T>(job.images_ * job.blocks_.block_area() * kPanelWidth<T>)),
          places(cutter.take<RowPlace>(job.images_ * job.blocks_.block_area())),
          families(cutter.take<Family>(job.blocks_.block_area())) {}

    T* source;  // [summed channel, image, row, column], without the padding
    T* sums;    // [image, position, result channel]
    RowPlace* places;
    Family* families;
  };
  struct Context {
    const T* weights;
    bool finite;  // all weights are, so that leaving out a product with +0 changes nothing
    Scratch scratch;
    const Epilogue* epilogue;
    int worker;
  };
  struct Place {
    IndexRange images;
    std::int64_t group;
    PlaneBlock block;
    IndexRange source_columns;  // those inside the source

    std::int64_t source_area() const { return block.source_rows.count * source_columns.count; }
  };

  std::int64_t weight_bytes() const { return round_up(sum_.window.groups * group_size_ * std::int64_t{sizeof(T)}, 64); }

  Place place_at(std::int64_t index) const {
    const std::int64_t plane = index / blocks_.count();
    const std::int64_t image = plane / sum_.window.groups * images_;
    const PlaneBlock block = blocks_.at(index % blocks_.count());
    return {{image, std::min(images_, call_.output.shape[0] - image)},
            plane % sum_.window.groups,
            block,
            blocks_.columns.inside(block.source_columns)};
  }

  // Returns whether they are all finite.
  bool pack_weights(T* weights) const {
    const int threads = threads_for_work(static_cast<double>(sum_.window.groups * group_size_), threads_);
    std::atomic<bool> finite{true};
    run_tasks(threads, sum_.window.groups * panels_.count(), [&](std::int64_t task, int /*worker*/) {
      const std::int64_t group = task / panels_.count();
      const auto [first, count] = panels_[task % panels_.count()];
      const Rows<T> panel{weights + group * group_size_ + first * sum_.depth(), round_up(count, kVectorWidth<T>)};
      for (std::int64_t tap = 0; tap < sum_.taps; tap += sum_.tap_run) {
        const T* run =
            call_.inputs[1].template as<const T>() + sum_.weight_offset(group, tap) + first * sum_.result_stride;
        const Matrix<T> by_channel{run, sum_.summed_stride, sum_.result_stride};
        const Rows<T> target = panel.from(tap * sum_.summed, 0);
        if (sum_.tap_run == 1) {
          pack_matrix(by_channel, sum_.summed, count, target);
          continue;
        }
        for (std::int64_t channel = 0; channel < sum_.summed; ++channel) {
          pack_matrix(Matrix<T>{by_channel.at(channel, 0), sum_.weight_strides[3], sum_.result_stride}, sum_.tap_run,
                      count, Rows<T>{target.at(channel), sum_.summed * panel.stride});
        }
      }
      if (!all_finite(panel.matrix(), sum_.depth(), count)) finite = false;
    });
    return finite;
  }

  // [channel, column] of the first row that the place reads of one of its images.
  Matrix<T> source_of(const Place& place, std::int64_t image) const {
    return PlaneBlocks::row_of<T>(call_.inputs[0], place.images.first + image, place.block.source_rows.first)
        .from(place.group * sum_.summed, place.source_columns.first);
  }
  bool reads_one_run(const Place& place) const {
    const ShapeView strides = call_.inputs[0].strides;
    return place.block.source_rows.count == 1 || strides[2] == place.source_columns.count * strides[3];
  }

  void copy_source(const Place& place, T* copy) const {
    if (place.source_area() == 0) return;
    const std::int64_t runs = reads_one_run(place) ? 1 : place.block.source_rows.count;
    const std::int64_t length = place.source_area() / runs;
    for (std::int64_t image = 0; image < place.images.count; ++image) {
      Matrix<T> run = source_of(place, image);
      for (std::int64_t i = 0; i < runs; ++i, run.data += call_.inputs[0].strides[2], copy += length) {
        copy_matrix(run, sum_.summed, length, Rows<T>{copy, plane_stride_});
      }
    }
  }

  // Several images are foreseen only where they are one run of planes.
  Lookahead source_lookahead(std::int64_t index) const {
    if (index >= places_) return {};
    const Place place = place_at(index);
    if (place.source_area() == 0 || !reads_one_run(place)) return {};
    const ShapeView strides = call_.inputs[0].strides;
    const std::int64_t images = strides[0] == sum_.summed * strides[1] ? place.images.count : 1;
    return {source_of(place, 0), images * sum_.summed, place.source_area()};
  }

  // A place's `result` counts positions, at kPanelWidth<T> elements each.
  std::span<const Family> list_families(const Place& place, const Scratch& scratch) const {
    const PlaneBlock& block = place.block;
    const PlaneAxis& down = blocks_.rows;
    const PlaneAxis& across = blocks_.columns;
    Family* family = scratch.families;
    RowPlace* next = scratch.places;
    down.for_each_alike(block.rows, [&](std::int64_t row, std::int64_t rows) {
      across.for_each_alike(block.columns, [&](std::int64_t column, std::int64_t columns) {
        const RowPlace* first = next;
        for (std::int64_t image = 0; image < place.images.count; ++image) {
          for (std::int64_t i = 0; i < rows; ++i) {
            const std::int64_t left = image * place.source_area() + i * down.step * place.source_columns.count;
            const std::int64_t position = image * block.area() + column - block.columns.first +
                                          (row - block.rows.first + i * down.phases) * block.columns.count;
            for (std::int64_t j = 0; j < columns; ++j) {
              *next++ = {left + j * across.step, (position + j * across.phases) * sums_stride()};
            }
          }
        }
        *family++ = {row, column, {first, next}};
      });
    });
    return {scratch.families, family};
  }

  // The widest panel's width.
  std::int64_t sums_stride() const {
    return ceil_div(ceil_div(sum_.results, kVectorWidth<T>), panels_.count()) * kVectorWidth<T>;
  }

  void compute(std::int64_t task, const Context& context) const {
    const Place place = place_at(task / parts_);
    const Scratch& scratch = context.scratch;
    copy_source(place, scratch.source);
    const std::span<const Family> families = list_families(place, scratch);
    T* const result = call_.output.as<T>();
    const std::int64_t stride = sums_stride();
    Lookahead ahead[] = {{}, {}, source_lookahead(task / parts_ + 1)};
    Stretch stretches[kMatmulChunk];
    for (std::int64_t index = task % parts_; index < panels_.count(); index += parts_) {
      const IndexRange channels = panels_[index];
      const auto planes_of = [&](std::int64_t image) {
        const std::int64_t group = (place.images.first + image) * sum_.window.groups + place.group;
        return IndexRange{group * sum_.results + channels.first, channels.count};
      };
      const T* const panel = context.weights + place.group * group_size_ + channels.first * sum_.depth();
      const std::int64_t width = round_up(channels.count, kVectorWidth<T>);
      const Matrix<T> written{result + blocks_.position_of(place.block, planes_of(0).first),
                              numel(call_.output.shape.last(2)), 1};
      const bool is_one_run = channels.count == call_.output.shape[1];
      ahead[1] = {written, (is_one_run ? place.images.count : 1) * channels.count, place.block.area()};
      for (std::int64_t k = 0; k < sum_.depth(); k += kMatmulChunk) {
        const IndexRange depth{k, std::min(kMatmulChunk, sum_.depth() - k)};
        if (weight_bytes() > kCachedWeightBytes) {
          ahead[0] = {Matrix<T>{panel + depth.end() * width, width, 1},
                      std::min(kMatmulChunk, sum_.depth() - depth.end()), width};
        }
        FetchList fetches{std::begin(ahead), std::end(ahead), kLinesPer16Steps};
        for (const Family& family : families) {
          PanelProduct<T> product{scratch.source, plane_stride_, panel, width, {}, k == 0, scratch.sums};
          product.stretches = list_stretches(place, family, depth, false, stretches);
          multiply_rows(product, family.places, fetches);
          if (context.finite) continue;
          product.stretches = list_stretches(place, family, depth, true, stretches);
          multiply_padding(product, family.places);
        }
      }
      for (std::int64_t image = 0; image < place.images.count; ++image) {
        blocks_.finish(place.block, Matrix<T>{scratch.sums + image * place.block.area() * stride, stride, 1},
                       planes_of(image), result, context.epilogue, context.worker);
      }
    }
  }

  // One stretch for each tap within `depth` through which the family reads the source, or else reads `padding`.
  std::span<const Stretch> list_stretches(const Place& place, const Family& family, IndexRange depth, bool padding,
                                          Stretch* stretches) const {
    const std::int64_t row_depth = sum_.window.size[1] * sum_.summed;
    std::size_t count = 0;
    for (std::int64_t i = depth.first / row_depth; i * row_depth < depth.end(); ++i) {
      const std::optional<std::int64_t> row = blocks_.rows.source_inside(family.row, i);
      for (std::int64_t j = 0, origin = i * row_depth; j < sum_.window.size[1]; ++j, origin += sum_.summed) {
        const std::int64_t k = std::max(origin, depth.first);
        const std::int64_t steps = std::min(origin + sum_.summed, depth.end()) - k;
        if (steps <= 0) continue;
        const std::optional<std::int64_t> column = blocks_.columns.source_inside(family.column, j);
        if (padding == (row && column)) continue;
        const std::int64_t offset = (row.value_or(0) - place.block.source_rows.first) * place.source_columns.count +
                                    column.value_or(0) - place.source_columns.first;
        stretches[count++] = {offset + (k - origin) * plane_stride_, k, steps};
      }
    }
    return {stretches, count};
  }

  const KernelCall& call_;
  ImageSum sum_;
  PlaneBlocks blocks_;
  ChannelPanels<T> panels_;
  std::int64_t group_size_;    // of the packed weights
  std::int64_t images_;        // in a place
  std::int64_t plane_stride_;  // of the source's copy
  std::int64_t places_;
  std::int64_t parts_ = 1;  // tasks that share the panels of one place
  int threads_;
};

}  // namespace

Kernel direct_conv_kernel(DType dtype) { return floating_kernel<DirectJob>(dtype, /*has_epilogue=*/true); }

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
