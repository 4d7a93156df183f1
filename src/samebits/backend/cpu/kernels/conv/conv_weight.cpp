#include "samebits/backend/cpu/kernels/conv/conv_weight.h"

#include <algorithm>

#include "samebits/backend/cpu/kernels/conv/conv_tile.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::kMatmulChunk;
using graph::Window;

// With fewer input channels than this, all taps are gathered and share the tiles.
constexpr std::int64_t kFewChannels = 5;
constexpr std::int64_t kMostBlockRows = 1024;
constexpr std::int64_t kMostGatheredRows = 256;
// A worker claims at most this many rows at a time. They fill tiles of any width.
constexpr std::int64_t kClaimedRows = 96;

// For each group, [(tap, input channel), (image, position)] times [(image, position), output channel].
template <class T>
class DirectWeightJob {
 public:
  DirectWeightJob(const KernelCall& call, int threads)
      : call_(call),
        gradient_(call.inputs[0]),
        input_(call.inputs[1]),
        window_(Window::from(call.attrs)),
        patches_(input_, window_, {gradient_.shape[2], gradient_.shape[3]}, false),
        channels_(call.output.shape[1]),
        outputs_(call.output.shape[0] / window_.groups),
        size_{patches_.taps() * channels_, round_up(outputs_, kVectorWidth<T>),
              gradient_.shape[0] * patches_.positions()},
        grid_(window_.groups, size_, threads, gathers() ? kMostGatheredRows : kMostBlockRows, /*claims_rows=*/true) {}

  std::int64_t workspace_bytes() const { return sums_bytes() + grid_.workspace_bytes(measure<Scratch>(*this)); }

  void run(const Launch& launch) const {
    T* const sums = reinterpret_cast<T*>(launch.workspace);
    grid_.run(sums, launch.workspace + sums_bytes(), measure<Scratch>(*this), nullptr,
              [&](const ProductBlock<T>& block, const ProductBlock<T>& next, std::byte* memory) {
                WorkspaceCutter cutter(memory);
                compute(block, next, Scratch(cutter, *this));
              });
    write_weights(sums, launch.threads);
  }

 private:
  struct Scratch {
    Scratch(WorkspaceCutter& cutter, const DirectWeightJob& job)
        : panels(cutter.take<T>(job.grid_.block_size().depth * job.grid_.block_size().columns)),
          patches(cutter.take<T>(job.gathers() ? job.grid_.block_size().rows * kPatchStride : 0)),
          stretches(cutter.take<Stretch>(2 * kMatmulChunk)) {}

    T* panels;
    T* patches;
    Stretch* stretches;
  };
  static constexpr std::int64_t kPatchStride = spread_stride<T>(kMatmulChunk);

  bool gathers() const { return channels_ < kFewChannels; }
  std::int64_t sums_bytes() const {
    return round_up(window_.groups * size_.rows * size_.columns * std::int64_t{sizeof(T)}, 64);
  }

  // Calls `visit(image, position, length, done)` on runs of the block's depth that end at multiples of `period`.
  template <class Visit>
  void for_each_run(const ProductBlock<T>& block, std::int64_t period, const Visit& visit) const {
    const std::int64_t area = patches_.positions();
    std::int64_t image = block.k / area;
    std::int64_t position = block.k % area;
    std::int64_t length = period - position % period;
    for (std::int64_t done = 0; done < block.size.depth; done += length, length = period) {
      length = std::min(length, block.size.depth - done);
      visit(image, position, length, done);
      position += length;
      if (position == area) {
        position = 0;
        ++image;
      }
    }
  }

  // Transposes the gradient's `outputs` for the block's depth.
  void pack_panel(const ProductBlock<T>& block, IndexRange outputs, Rows<T> panel) const {
    const ShapeView strides = gradient_.strides;
    const std::int64_t width = gradient_.shape[3];
    const bool is_even = gradient_.shape[2] == 1 || strides[2] == width * strides[3];
    const T* first = gradient_.as<const T>() + (block.batch * outputs_ + outputs.first) * strides[1];
    for_each_run(block, is_even ? patches_.positions() : width,
                 [&](std::int64_t image, std::int64_t position, std::int64_t length, std::int64_t done) {
                   const T* run =
                       first + image * strides[0] + position / width * strides[2] + position % width * strides[3];
                   pack_matrix(Matrix<T>{run, strides[3], strides[1]}, length, outputs.count, panel.from(done, 0));
                 });
  }

  void gather_patches(const ProductBlock<T>& block, Rows<T> patches) const {
    for (std::int64_t row = 0; row < block.size.rows;) {
      const std::int64_t tap = (block.row + row) / channels_;
      const std::int64_t channel = (block.row + row) % channels_;
      const IndexRange channels{block.batch * channels_ + channel,
                                std::min(channels_ - channel, block.size.rows - row)};
      for_each_run(block, patches_.positions(),
                   [&](std::int64_t image, std::int64_t position, std::int64_t length, std::int64_t done) {
                     patches_.gather(image, channels, tap, {position, length}, patches.from(row, done));
                   });
      row += channels.count;
    }
  }

  // All steps, cut up so that much can be fetched on the way.
  static std::span<const Stretch> short_stretches(std::int64_t depth, Stretch* stretches) {
    constexpr std::int64_t kSteps = 16;
    Stretch* next = stretches;
    for (std::int64_t k = 0; k < depth; k += kSteps) *next++ = {k, k, std::min(kSteps, depth - k)};
    return {stretches, next};
  }

  // The steps at which a tap reads the input, or else reads `padding`.
  std::span<const Stretch> list_stretches(const ProductBlock<T>& block, std::int64_t tap, bool padding,
                                          Stretch* stretches) const {
    const ShapeView strides = input_.strides;
    const std::int64_t width = gradient_.shape[3];
    const std::int64_t top = tap / window_.size[1] * window_.dilation[0] - window_.padding[0];
    const std::int64_t left = tap % window_.size[1] * window_.dilation[1] - window_.padding[1];
    const IndexRange rows = steps_within(top, window_.stride[0], gradient_.shape[2], 0, input_.shape[2]);
    const IndexRange columns = steps_within(left, window_.stride[1], width, 0, input_.shape[3]);
    const std::int64_t step = window_.stride[1] * strides[3];
    Stretch* next = stretches;
    const auto add = [&](Stretch stretch) {
      if (stretch.steps <= 0) return;
      if (next != stretches && next[-1].b_row + next[-1].steps == stretch.b_row &&
          next[-1].a_offset + next[-1].steps * step == stretch.a_offset) {
        next[-1].steps += stretch.steps;
      } else {
        *next++ = stretch;
      }
    };
    std::int64_t row = block.k % patches_.positions() / width;
    for_each_run(block, width, [&](std::int64_t image, std::int64_t position, std::int64_t length, std::int64_t done) {
      const std::int64_t column = position - row * width;
      const std::int64_t first = std::clamp(columns.first, column, column + length);
      const bool inside = row >= rows.first && row < rows.end();
      const std::int64_t end = inside ? std::clamp(columns.end(), first, column + length) : first;
      if (padding) {
        add({0, done, first - column});
        add({0, done + end - column, column + length - end});
      } else {
        add({image * strides[0] + (top + row * window_.stride[0]) * strides[2] + left * strides[3] + first * step,
             done + first - column, end - first});
      }
      row = row + 1 == gradient_.shape[2] ? 0 : row + 1;
    });
    return {stretches, next};
  }

  // Of `planes` of the images that `next` reaches into.
  void look_ahead(const ProductBlock<T>& next, const Patches<T>& patches, IndexRange planes, Lookahead*& ahead) const {
    std::int64_t count = 0;
    for_each_run(next, patches_.positions(),
                 [&](std::int64_t image, std::int64_t position, std::int64_t length, std::int64_t /*done*/) {
                   if (count++ < kMostImagesAhead) *ahead++ = patches.lookahead(image, planes, {position, length});
                 });
  }
  static constexpr std::int64_t kMostImagesAhead = 16;

  void compute(const ProductBlock<T>& block, const ProductBlock<T>& next, const Scratch& scratch) const {
    Lookahead ahead[2 * kMostImagesAhead];
    Lookahead* ahead_end = ahead;
    if (next.size.rows != 0) {
      const Patches<T> gradients(gradient_, Window{}, {gradient_.shape[2], gradient_.shape[3]}, false);
      look_ahead(next, gradients, {next.batch * outputs_ + next.column, next.size.columns}, ahead_end);
      look_ahead(next, patches_, {next.batch * channels_, channels_}, ahead_end);
    }
    // Spread over three quarters of the steps. A line holds 16 floats.
    const std::int64_t tiles = ceil_div(block.size.rows * block.size.columns, kTileRows * kPanelWidth<T>);
    const std::int64_t lines = (block.size.columns + channels_) * std::int64_t{sizeof(T)} / 3;
    FetchList fetches{ahead, ahead_end, ceil_div(lines, tiles)};

    const std::int64_t depth = block.size.depth;
    const ChannelPanels<T> panels(std::min(block.size.columns, outputs_ - block.column));
    for (std::int64_t index = 0; index < panels.count(); ++index) {
      const auto [first, count] = panels[index];
      pack_panel(block, {block.column + first, count},
                 {scratch.panels + first * depth, round_up(count, kVectorWidth<T>)});
    }
    if (gathers()) gather_patches(block, {scratch.patches, kPatchStride});
    const bool padding_matters = !gathers() && window_.padding != Window::Pair{0, 0} &&
                                 !all_finite(Matrix<T>{scratch.panels, 0, 1}, 1, depth * block.size.columns);

    for (std::int64_t row = 0, count = 0;; row += count) {
      const std::int64_t left_in_tap = channels_ - (block.row + row) % channels_;
      count = block.claim(row, gathers() ? kClaimedRows : std::min(kClaimedRows, left_in_tap));
      if (count == 0) break;
      multiply(block, {row, count}, panels, padding_matters, scratch, fetches);
    }
  }

  // Unless they are gathered, the rows are of one tap.
  void multiply(const ProductBlock<T>& block, IndexRange rows, const ChannelPanels<T>& panels, bool padding_matters,
                const Scratch& scratch, FetchList& fetches) const {
    const std::int64_t tap = (block.row + rows.first) / channels_;
    const std::int64_t channel = block.batch * channels_ + (block.row + rows.first) % channels_;
    RowPlace storage[kClaimedRows];
    for (std::int64_t i = 0; i < rows.count; ++i) {
      storage[i] = {gathers() ? (rows.first + i) * kPatchStride : (channel + i) * input_.strides[1],
                    (rows.first + i) * block.result.stride};
    }
    const std::span<const RowPlace> places(storage, rows.count);
    const bool fresh = block.join == Join::Fresh;
    PanelProduct<T> product{scratch.patches, 1, nullptr, 0, {}, fresh, nullptr};
    if (!gathers())
      product = {input_.as<const T>(), window_.stride[1] * input_.strides[3], nullptr, 0, {}, fresh, nullptr};
    product.stretches = gathers() ? short_stretches(block.size.depth, scratch.stretches)
                                  : list_stretches(block, tap, false, scratch.stretches);
    for (std::int64_t index = 0; index < panels.count(); ++index) {
      const auto [first, count] = panels[index];
      product.panel = scratch.panels + first * block.size.depth;
      product.width = round_up(count, kVectorWidth<T>);
      product.result = block.result.at(0, first);
      multiply_rows(product, places, fetches);
      if (!padding_matters) continue;
      PanelProduct<T> left_out = product;
      left_out.stretches = list_stretches(block, tap, true, scratch.stretches + kMatmulChunk);
      multiply_padding(left_out, places);
    }
  }

  // From [group, tap, input channel, output channel], a vector of output channels at a time.
  void write_weights(const T* sums, int threads) const {
    const std::int64_t taps = patches_.taps();
    const std::int64_t vectors = size_.columns / kVectorWidth<T>;
    threads = threads_for_work(static_cast<double>(numel(call_.output.shape)) / 4, threads);
    run_tasks(threads, window_.groups * vectors, [&](std::int64_t task, int /*worker*/) {
      constexpr std::int64_t kBand = 64;
      const std::int64_t first = task % vectors * kVectorWidth<T>;
      const T* from = sums + task / vectors * size_.rows * size_.columns + first;
      T* const to = call_.output.as<T>() + (task / vectors * outputs_ + first) * size_.rows;
      alignas(64) T band[kBand * kVectorWidth<T>];
      std::int64_t tap = 0;
      for (std::int64_t begin = 0; begin < size_.rows; begin += kBand) {
        const std::int64_t count = std::min(kBand, size_.rows - begin);
        for (std::int64_t i = 0; i < count; ++i) {
          store(load(from + tap * channels_ * size_.columns), band + i * kVectorWidth<T>);
          if (++tap < taps) continue;
          tap = 0;
          from += size_.columns;
        }
        copy_matrix(Matrix<T>{band, 1, kVectorWidth<T>}, std::min(kVectorWidth<T>, outputs_ - first), count,
                    Rows<T>{to + begin, size_.rows});
      }
    });
  }

  const KernelCall& call_;
  const ArrayRef& gradient_;
  const ArrayRef& input_;
  Window window_;
  Patches<T> patches_;
  std::int64_t channels_;  // in a group
  std::int64_t outputs_;
  ProductSize size_;
  ProductGrid<T> grid_;
};

}  // namespace

Kernel direct_weight_kernel(DType dtype) { return floating_kernel<DirectWeightJob>(dtype, /*has_epilogue=*/false); }

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
