// Convolution and its gradients as products with a patch matrix that is gathered one block at a time, and the choice
// between that and the direct and depthwise ways.

#include <algorithm>

#include "samebits/backend/cpu/kernels/conv/conv_depthwise.h"
#include "samebits/backend/cpu/kernels/conv/conv_direct.h"
#include "samebits/backend/cpu/kernels/conv/conv_patches.h"
#include "samebits/backend/cpu/kernels/conv/conv_weight.h"
#include "samebits/backend/cpu/kernels/conv/driver/conv_shape.h"
#include "samebits/backend/cpu/kernels/images/image_copy.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_block.h"
#include "samebits/core/thread_pool.h"
#include "samebits/plan/kernel_extras.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::Op;
using graph::Window;

Window::Pair plane_of(const ArrayRef& images) { return {images.shape[2], images.shape[3]}; }

// Calls `visit(first, count)` on pieces of [0, items), on several threads if there are many elements to move.
template <class Visit>
void share_copying(std::int64_t items, std::int64_t item_size, int threads, const Visit& visit) {
  constexpr std::int64_t kElementsPerTask = 16384;
  const std::int64_t per_task = round_up(ceil_div(kElementsPerTask, item_size), 16);
  run_tasks(threads, ceil_div(items, per_task), [&](std::int64_t task, int /*worker*/) {
    visit(task * per_task, std::min(per_task, items - task * per_task));
  });
}

// Conv and ConvInputGrad: for each image and group, [result channel, (tap, summed channel)] times
// [(tap, summed channel), position].
template <class T>
class PatchJob {
 public:
  PatchJob(const KernelCall& call, int threads)
      : call_(call),
        sum_(call),
        patches_(call.inputs[0], sum_.window, plane_of(call.output), sum_.backwards),
        size_{sum_.results, patches_.positions(), sum_.depth()},
        grid_(call.output.shape[0] * sum_.window.groups, size_, threads),
        patch_stride_(spread_stride<T>(grid_.block_size().columns)),
        weight_stride_(spread_stride<T>(size_.depth)) {}

  std::int64_t workspace_bytes() const { return weight_bytes() + grid_.workspace_bytes(scratch_bytes()); }

  void run(const Launch& launch) const {
    const Rows<T> weights{reinterpret_cast<T*>(launch.workspace), weight_stride_};
    if (size_.depth != 0) {
      share_copying(call_.output.shape[1], size_.depth, launch.threads, [&](std::int64_t first, std::int64_t count) {
        for (std::int64_t channel = first; channel < first + count; ++channel) order_weights(channel, weights);
      });
    }
    grid_.run(call_.output.as<T>(), launch.workspace + weight_bytes(), scratch_bytes(), launch.epilogue,
              [&](const ProductBlock<T>& block, const ProductBlock<T>& next, std::byte* scratch) {
                compute(block, next, weights.matrix(), {reinterpret_cast<T*>(scratch), patch_stride_});
              });
  }

 private:
  static constexpr std::int64_t kBytes = sizeof(T);
  std::int64_t weight_bytes() const { return call_.output.shape[1] * weight_stride_ * kBytes; }
  std::int64_t scratch_bytes() const { return grid_.block_size().depth * patch_stride_ * kBytes; }

  // Writes the weights of one result channel in the order of the sum.
  void order_weights(std::int64_t channel, Rows<T> weights) const {
    const Box box = sum_.weights_of(channel / sum_.results, {channel % sum_.results, 1}, {0, sum_.summed});
    read_box(sum_.weight, box, weights.at(channel), {1, 1, sum_.window.size[1] * sum_.summed, sum_.summed});
  }

  Upcoming upcoming(const ProductBlock<T>& next, Matrix<T> weights) const {
    const auto [rows, columns, depth] = next.size;
    if (rows <= kFewRows) return {};
    const std::int64_t group = next.batch % sum_.window.groups;
    // Later chunks read the same channels through other taps.
    const IndexRange channels{group * sum_.summed + next.k, std::min(depth, sum_.summed - next.k)};
    return {channels.count > 0 ? patches_.lookahead(next.batch / sum_.window.groups, channels, {next.column, columns})
                               : Lookahead(),
            {weights.from(group * size_.rows + next.row, next.k), std::min(kBandRows, rows), depth},
            first_band_of(next)};
  }

  void compute(const ProductBlock<T>& block, const ProductBlock<T>& next, Matrix<T> weights, Rows<T> patches) const {
    const std::int64_t image = block.batch / sum_.window.groups;
    const std::int64_t group = block.batch % sum_.window.groups;
    const auto [rows, columns, depth] = block.size;
    clear_last_vectors(depth, columns, patches);
    for (std::int64_t done = 0, count = 0; done < depth; done += count) {
      const std::int64_t k = block.k + done;
      count = std::min(sum_.summed - k % sum_.summed, depth - done);
      patches_.gather(image, {group * sum_.summed + k % sum_.summed, count}, k / sum_.summed, {block.column, columns},
                      patches.from(done, 0));
    }
    multiply_block(weights.from(group * size_.rows + block.row, block.k), Panels<T>{patches.data, patches.stride},
                   block, upcoming(next, weights));
  }

  const KernelCall& call_;
  ImageSum sum_;
  Patches<T> patches_;
  ProductSize size_;
  ProductGrid<T> grid_;
  std::int64_t patch_stride_;
  std::int64_t weight_stride_;
};

// One operand of the weight gradient: for each group, [(channel, tap), (image, position)].
template <class T>
struct PatchRows {
  Patches<T> patches;
  std::int64_t channels;  // in a group

  std::int64_t count() const { return channels * patches.taps(); }

  // For the last image that the depth reaches into: what comes before is most likely in cache already.
  Lookahead lookahead(std::int64_t group, IndexRange rows, IndexRange depth) const {
    const std::int64_t image = (depth.end() - 1) / patches.positions();
    const std::int64_t origin = image * patches.positions();
    const std::int64_t first = std::max(depth.first, origin);
    // A small plane is fetched whole, because the chunk after will start in it.
    const std::int64_t end = patches.positions() <= 2 * depth.count ? origin + patches.positions() : depth.end();
    return patches.lookahead(image,
                             {group * channels + rows.first / patches.taps(), ceil_div(rows.count, patches.taps())},
                             {first - origin, end - first});
  }

  void gather(std::int64_t group, IndexRange rows, IndexRange depth, Rows<T> to) const {
    const std::int64_t taps = patches.taps();
    for (std::int64_t done = 0, length = 0; done < depth.count; done += length) {
      const std::int64_t image = (depth.first + done) / patches.positions();
      const std::int64_t position = (depth.first + done) % patches.positions();
      length = std::min(patches.positions() - position, depth.count - done);
      for (std::int64_t i = 0; i < std::min(taps, rows.count); ++i) {
        const std::int64_t row = rows.first + i;
        patches.gather(image, {group * channels + row / taps, ceil_div(rows.count - i, taps)}, row % taps,
                       {position, length}, {to.at(i, done), taps * to.stride});
      }
    }
  }
};

// ConvWeightGrad for few output channels. Both operands are runs along the depth, and the patches are transposed to
// fill the lanes.
template <class T>
class WeightJob {
 public:
  WeightJob(const KernelCall& call, int threads)
      : call_(call),
        window_(Window::from(call.attrs)),
        gradient_{{call.inputs[0], Window{}, plane_of(call.inputs[0]), false}, call.output.shape[0] / window_.groups},
        input_{{call.inputs[1], window_, plane_of(call.inputs[0]), false}, call.output.shape[1]},
        grid_(window_.groups, {gradient_.count(), input_.count(), call.inputs[0].shape[0] * input_.patches.positions()},
              threads, 4 * kBandRows) {}

  std::int64_t workspace_bytes() const { return grid_.workspace_bytes(scratch_bytes()); }

  void run(const Launch& launch) const {
    grid_.run(call_.output.as<T>(), launch.workspace, scratch_bytes(), nullptr,
              [&](const ProductBlock<T>& block, const ProductBlock<T>& next, std::byte* memory) {
                compute(block, next, memory);
              });
    if (launch.epilogue != nullptr) (*launch.epilogue)({0, numel(call_.output.shape)}, 0);
  }

 private:
  struct Scratch {
    Scratch(WorkspaceCutter& cutter, ProductSize largest)
        : stride(spread_stride<T>(largest.depth)),
          left{cutter.take<T>(largest.rows * stride), stride},
          right{cutter.take<T>(largest.columns * stride), stride},
          block(cutter, largest) {}

    std::int64_t stride;
    Rows<T> left;
    Rows<T> right;
    BlockScratch<T> block;
  };

  std::int64_t scratch_bytes() const { return measure<Scratch>(grid_.block_size()); }

  void compute(const ProductBlock<T>& block, const ProductBlock<T>& next, std::byte* memory) const {
    WorkspaceCutter cutter(memory);
    const Scratch scratch(cutter, grid_.block_size());
    const IndexRange depth{block.k, block.size.depth};
    gradient_.gather(block.batch, {block.row, block.size.rows}, depth, scratch.left);
    input_.gather(block.batch, {block.column, block.size.columns}, depth, scratch.right);
    Upcoming upcoming;
    if (next.size.rows != 0) {
      upcoming.left = gradient_.lookahead(next.batch, {next.row, next.size.rows}, {next.k, next.size.depth});
      upcoming.right = input_.lookahead(next.batch, {next.column, next.size.columns}, {next.k, next.size.depth});
    }
    multiply_block(scratch.left.matrix(), scratch.right.matrix().transposed(), block, upcoming, scratch.block);
  }

  const KernelCall& call_;
  Window window_;
  PatchRows<T> gradient_;
  PatchRows<T> input_;
  ProductGrid<T> grid_;
};

// Compares the vector fmas that each way takes for a step of the sum, counting other work at its rough worth.
template <class T>
bool prefers_patches(const ConvShape& shape) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  const auto ratio = [](std::int64_t a, std::int64_t b) { return static_cast<double>(a) / static_cast<double>(b); };
  const std::int64_t taps = numel(shape.window.size);
  if (shape.op == Op::ConvWeightGrad) {
    // Either way transposes what it puts in the lanes, and patches are gathered first.
    const std::int64_t reads = shape.inputs * taps;
    return (reads + 8) * ceil_div(shape.outputs, kWidth) > (shape.outputs + 24) * ceil_div(reads, kWidth);
  }
  const bool backwards = shape.op == Op::ConvInputGrad;
  const std::int64_t results = backwards ? shape.inputs : shape.outputs;
  const std::int64_t depth = taps * (backwards ? shape.outputs : shape.inputs);
  const std::int64_t area = numel(backwards ? shape.input_plane : shape.output_plane);
  const std::int64_t gathering = shape.window.stride[1] != 1 ? 30 : taps > 1 ? 16 : 6;
  const double patch_cost = ratio(ceil_div(area, kWidth) * (results + gathering), area);

  // The direct way transposes each result, and copies the source.
  const std::int64_t phases = backwards ? numel(shape.window.stride) : 1;
  const double direct_cost =
      static_cast<double>(ceil_div(results, kWidth)) * (ratio(1, phases) + ratio(8, depth)) + ratio(8, taps * kWidth);
  return patch_cost <= direct_cost;
}

// Whether the plan has left the kernel nothing to convert, rearrange or add.
template <class T>
bool is_plain_convolution(const KernelCall& call) {
  const auto is_of_t = [](const ArrayRef& array) { return array.dtype == dtype_of<T>(); };
  return call.inputs.size() == 2 && is_of_t(call.inputs[0]) && is_of_t(call.inputs[1]) && is_of_t(call.output) &&
         plan::channels_last_shape(call.attrs).empty();
}

template <class T>
Kernel choose_kernel(const KernelCall& call) {
  const ConvShape shape(call);
  const bool for_weight = call.op == Op::ConvWeightGrad;
  if (shape.is_depthwise()) return (for_weight ? depthwise_weight_kernel : depthwise_conv_kernel)(dtype_of<T>());
  if (!is_plain_convolution<T>(call) || (shape.allows_direct() && !prefers_patches<T>(shape))) {
    return (for_weight ? direct_weight_kernel : direct_conv_kernel)(dtype_of<T>());
  }
  return for_weight ? kernel_of_job<WeightJob<T>>(/*has_epilogue=*/true)
                    : kernel_of_job<PatchJob<T>>(/*has_epilogue=*/true);
}

template <class T>
class ChosenJob {
 public:
  ChosenJob(const KernelCall& call, int threads) : call_(call), kernel_(choose_kernel<T>(call)), threads_(threads) {}

  std::size_t workspace_bytes() const { return kernel_.workspace_bytes(call_, threads_); }
  void run(const Launch& launch) const { kernel_.run(call_, launch); }

 private:
  const KernelCall& call_;
  Kernel kernel_;
  int threads_;
};

}  // namespace

Kernel conv_kernel(Op op, DType dtype) {
  if (op != Op::Conv && op != Op::ConvInputGrad && op != Op::ConvWeightGrad) return {};
  return floating_kernel<ChosenJob>(compute_type(dtype), /*has_epilogue=*/true);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
