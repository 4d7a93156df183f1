#include "samebits/backend/cpu/kernels/conv/conv_direct.h"

#include <algorithm>
#include <optional>

#include "samebits/backend/cpu/kernels/conv/conv_pairs.h"
#include "samebits/backend/cpu/kernels/conv/conv_panels.h"
#include "samebits/backend/cpu/kernels/conv/driver/conv_blocks.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::kMatmulChunk;

// For each image and group, [position, (tap, summed channel)] times [(tap, summed channel), result channel].
//
// A place is a block of one plane, or several small planes. A task takes one place through some of the panels.
template <class T>
class DirectJob {
 public:
  // An odd channel is paired with +0, which must not move the end of a chunk.
  static bool suits_pairs(const KernelCall& call) {
    const ImageSum sum(call);
    return sum.results > kVectorWidth<T> && sum.summed > 1 && (sum.summed % 2 == 0 || sum.depth() <= kMatmulChunk);
  }

  DirectJob(const KernelCall& call, int threads, bool in_pairs)
      : call_(call),
        sum_(call),
        weights_(sum_, in_pairs),
        chunk_(!in_pairs              ? kMatmulChunk
               : sum_.summed % 2 == 0 ? kMatmulChunk / 2
                                      : weights_.depth),
        blocks_(sum_, positions_in_cache()),
        reads_in_place_(sum_.source.has_channels_last() && sum_.source.dtype == dtype_of<T>()),
        writes_in_place_(sum_.result.has_channels_last() && sum_.result.dtype == dtype_of<T>() &&
                         sum_.results % kVectorWidth<T> == 0) {
    const std::int64_t batch = sum_.result.shape[0];
    const auto vectors = static_cast<double>(numel(sum_.result.shape)) / kVectorWidth<T>;
    threads_ = threads_for_work(vectors * static_cast<double>(sum_.depth() + 8), threads);
    const std::int64_t fitting = std::max<std::int64_t>(positions_in_cache() / blocks_.block_area(), 1);
    image_parts_ = blocks_.count() > 1 ? batch : std::min(batch, round_up(ceil_div(batch, fitting), threads_));
    images_ = ceil_div(batch, image_parts_);
    places_ = image_parts_ * sum_.window.groups * blocks_.count();
    if (threads_ > 1) parts_ = std::min(weights_.channels.count(), ceil_div(8 * std::int64_t{threads_}, places_));
    threads_ = static_cast<int>(std::min<std::int64_t>(threads_, places_ * parts_));
  }

  std::int64_t workspace_bytes() const { return weight_bytes() + threads_ * measure<Scratch>(*this); }

  void run(const Launch& launch) const {
    T* const weights = reinterpret_cast<T*>(launch.workspace);
    const bool may_skip = weights_.pack(weights, bias_of(call_), threads_);
    const auto scratch_of = [&](int worker) {
      WorkspaceCutter cutter(launch.workspace + weight_bytes() + worker * measure<Scratch>(*this));
      return Scratch(cutter, *this);
    };
    for (int worker = 0; worker < threads_; ++worker) *scratch_of(worker).prepared = {};
    run_tasks(threads_, places_ * parts_, [&](std::int64_t task, int worker) {
      compute(task, {weights, may_skip, scratch_of(worker), launch.epilogue, worker});
    });
  }

 private:
  // Positions that read through the same taps: `rows`, the first of which is at `row` and `column` of its plane.
  struct Family {
    std::int64_t row;
    std::int64_t column;
    std::span<const RowPlace> rows;
  };
  // The place whose source and families a worker's scratch memory holds.
  struct Prepared {
    std::int64_t place = -1;
    std::span<const Family> families;
  };
  struct Scratch {
    Scratch(WorkspaceCutter& cutter, const DirectJob& job)
        : prepared(cutter.take<Prepared>(1)),
          source(cutter.take<T>(job.copy_size())),
          sums(cutter.take<T>(job.writes_in_place_ ? 0 : job.place_area() * job.weights_.width)),
          rows(cutter.take<RowPlace>(job.place_area())),
          families(cutter.take<Family>(job.blocks_.block_area())) {}

    Prepared* prepared;
    T* source;  // without the padding
    T* sums;    // [image, position, result channel]
    RowPlace* rows;
    Family* families;
  };
  struct Context {
    const T* weights;
    bool may_skip;  // products with +0
    Scratch scratch;
    const Epilogue* epilogue;
    int worker;
  };
  struct Place {
    std::int64_t group;
    Box source;
    Box result;            // with all of the group's channels
    PerAxis read_strides;  // of the source or its copy, where a channel is a term
    PerAxis sum_strides;
  };

  // Enough to use each weight often, and few enough that their source and results stay in a second-level cache.
  std::int64_t positions_in_cache() const {
    constexpr std::int64_t kCachedElements = (384 << 10) / sizeof(T);
    constexpr std::int64_t kFewest = 200;
    constexpr std::int64_t kMost = 512;
    const auto [down, across] = sum_.window.stride;
    const std::int64_t spread = sum_.backwards ? 1 : std::min(down, kMatmulChunk) * std::min(across, kMatmulChunk);
    return std::clamp<std::int64_t>(kCachedElements / (weights_.terms * spread), kFewest, kMost);
  }

  std::int64_t weight_bytes() const { return round_up(weights_.size() * std::int64_t{sizeof(T)}, 64); }
  std::int64_t place_area() const { return images_ * blocks_.block_area(); }
  std::int64_t source_area() const { return images_ * blocks_.rows.most_read() * blocks_.columns.most_read(); }
  std::int64_t copy_size() const {
    if (reads_in_place_) return 0;
    return weights_.terms * (sum_.source.has_channels_last() ? source_area() : spread_stride<T>(source_area()));
  }

  Place place_at(std::int64_t index) const {
    const std::int64_t plane = index / blocks_.count();
    const std::int64_t group = plane % sum_.window.groups;
    const IndexRange images = even_part(sum_.result.shape[0], image_parts_, plane / sum_.window.groups);
    const PlaneBlock block = blocks_.at(index % blocks_.count());
    Place place{group,
                blocks_.source_box(block, images, {group * sum_.summed, sum_.summed}),
                {images, {group * sum_.results, sum_.results}, block.rows, block.columns},
                sum_.source.strides,
                sum_.result.strides};
    if (!reads_in_place_) {
      // The copy keeps the source's layout.
      const bool channels_last = sum_.source.has_channels_last();
      const std::int64_t across = channels_last ? weights_.terms : 1;
      const std::int64_t down = place.source.columns.count * across;
      place.read_strides = {place.source.rows.count * down, channels_last ? 1 : spread_stride<T>(source_area()), down,
                            across};
    }
    const std::int64_t width = weights_.width;
    if (!writes_in_place_) place.sum_strides = {block.area() * width, 1, block.columns.count * width, width};
    return place;
  }

  void copy_source(const Place& place, T* copy) const {
    if (reads_in_place_ || numel(place.source.shape()) == 0) return;
    if constexpr (std::is_same_v<T, float>) {
      if (weights_.in_pairs) return read_box_in_pairs(sum_.source, place.source, 1, copy, place.read_strides);
    }
    read_box(sum_.source, place.source, copy, place.read_strides);
  }

  std::span<const Family> list_families(const Place& place, const Scratch& scratch) const {
    const PlaneAxis& down = blocks_.rows;
    const PlaneAxis& across = blocks_.columns;
    const PerAxis& reads = place.read_strides;
    const PerAxis& sums = place.sum_strides;
    Family* family = scratch.families;
    RowPlace* next = scratch.rows;
    down.for_each_alike(place.result.rows, [&](std::int64_t row, std::int64_t rows) {
      across.for_each_alike(place.result.columns, [&](std::int64_t column, std::int64_t columns) {
        const RowPlace* first = next;
        const std::int64_t corner =
            (row - place.result.rows.first) * sums[2] + (column - place.result.columns.first) * sums[3];
        const RowPlace step{across.step * reads[3], across.phases * sums[3]};
        for (std::int64_t image = 0; image < place.result.images.count; ++image) {
          for (std::int64_t i = 0; i < rows; ++i) {
            RowPlace at{image * reads[0] + i * down.step * reads[2],
                        corner + image * sums[0] + i * down.phases * sums[2]};
            for (std::int64_t j = 0; j < columns; ++j, at.left += step.left, at.result += step.result) *next++ = at;
          }
        }
        *family++ = {row, column, {first, next}};
      });
    });
    return {scratch.families, family};
  }

  // The steps within `depth` at which the family reads the source, or else those at which it reads `padding`.
  std::span<const ChainStep> list_steps(const Place& place, const Family& family, IndexRange depth, bool padding,
                                        ChainStep* steps) const {
    const std::int64_t terms = weights_.terms;
    const std::int64_t row_depth = sum_.window.size[1] * terms;
    const PerAxis& reads = place.read_strides;
    ChainStep* next = steps;
    for (std::int64_t i = depth.first / row_depth; i * row_depth < depth.end(); ++i) {
      const std::optional<std::int64_t> row = blocks_.rows.source_inside(family.row, i);
      const std::int64_t first_tap = std::max<std::int64_t>(depth.first - i * row_depth, 0) / terms;
      for (std::int64_t j = first_tap; j < sum_.window.size[1] && i * row_depth + j * terms < depth.end(); ++j) {
        const std::optional<std::int64_t> column = blocks_.columns.source_inside(family.column, j);
        if (padding == (row && column)) continue;
        const std::int64_t origin = i * row_depth + j * terms;
        const std::int64_t k = std::max(origin, depth.first);
        const std::int64_t offset = (row.value_or(0) - place.source.rows.first) * reads[2] +
                                    (column.value_or(0) - place.source.columns.first) * reads[3];
        next = append_steps(next, {offset + (k - origin) * reads[1], k * weights_.width}, {reads[1], weights_.width},
                            std::min(origin + terms, depth.end()) - k);
      }
    }
    return {steps, next};
  }

  void compute(std::int64_t task, const Context& context) const {
    const std::int64_t index = task / parts_;
    const Place place = place_at(index);
    const Scratch& scratch = context.scratch;
    if (scratch.prepared->place != index) {
      copy_source(place, scratch.source);
      *scratch.prepared = {index, list_families(place, scratch)};
    }
    const auto box_of = [&](IndexRange channels) {
      Box box = place.result;
      box.channels = {box.channels.first + channels.first, channels.count};
      return box;
    };
    const IndexRange panels = even_part(weights_.channels.count(), parts_, task % parts_);
    for (std::int64_t panel = panels.first; panel < panels.end(); ++panel) {
      const Box box = box_of(weights_.channels[panel]);
      Prefetcher ahead;
      ahead.add(sum_.result, box);
      if (panel + 1 == weights_.channels.count() && index + 1 < places_) {
        ahead.add(sum_.source, place_at(index + 1).source);
      }
      T* const sums =
          writes_in_place_ ? reinterpret_cast<T*>(sum_.result.data) + sum_.result.offset_of(box) : scratch.sums;
      multiply_panel(place, panel, sums, context, ahead);
      if (!writes_in_place_) write_box(sums, place.sum_strides, sum_.result, box);
      if (!sum_.result.has_channels_last()) sum_.result.report(box, context.epilogue, context.worker);
    }
    if (!sum_.result.has_channels_last()) return;
    sum_.result.report(box_of(weights_.channels.channels_of(panels)), context.epilogue, context.worker);
  }

  void multiply_panel(const Place& place, std::int64_t panel, T* sums, const Context& context,
                      Prefetcher& ahead) const {
    const T* const source = reads_in_place_
                                ? reinterpret_cast<const T*>(sum_.source.data) + sum_.source.offset_of(place.source)
                                : context.scratch.source;
    PanelProduct<T> product{source,
                            context.weights + weights_.offset_of(place.group, panel),
                            weights_.channels[panel].count,
                            {},
                            weights_.in_pairs,
                            /*fresh=*/true,
                            sums};
    const std::int64_t positions = numel(place.result.shape()) / sum_.results;
    ahead.spread_over(count_tiles<T>(positions, product.channels) * ceil_div(weights_.depth, chunk_));
    ChainStep steps[kMatmulChunk];
    for (std::int64_t k = 0; k < weights_.depth; k += chunk_, product.fresh = false) {
      const IndexRange depth = IndexRange{k, chunk_}.within(weights_.depth);
      if (call_.inputs.size() > 2 && depth.end() == weights_.depth) {
        product.bias = product.panel + weights_.depth * weights_.width;
      }
      for (const Family& family : context.scratch.prepared->families) {
        product.steps = list_steps(place, family, depth, false, steps);
        multiply_rows(product, family.rows, ahead);
        if (context.may_skip) continue;
        product.steps = list_steps(place, family, depth, true, steps);
        multiply_padding(product, family.rows);
      }
    }
  }

  const KernelCall& call_;
  ImageSum sum_;
  WeightPanels<T> weights_;
  std::int64_t chunk_;  // in steps
  PlaneBlocks blocks_;
  bool reads_in_place_;
  bool writes_in_place_;
  std::int64_t image_parts_;  // that the batch is cut into
  std::int64_t images_;       // in a place, at most
  std::int64_t places_;
  std::int64_t parts_ = 1;  // tasks that share the panels of one place
  int threads_;
};

template <class T>
using DirectJobInPairs = InPairsIfExact<DirectJob<T>>;

}  // namespace

Kernel direct_conv_kernel(DType dtype) { return floating_kernel<DirectJobInPairs>(dtype, /*has_epilogue=*/true); }

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
