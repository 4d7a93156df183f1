#include "samebits/backend/cpu/kernels/norm/driver/channel_driver.h"

#include <algorithm>

#include "samebits/backend/cpu/execution/memory.h"
#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/execution/strided.h"

namespace samebits::cpu {
namespace {

struct ChannelLayout {
  ChannelLayout(const KernelCall& call, int available) : images(call.op == graph::Op::BatchMoments ? 1 : 2) {
    const ShapeView shape = call.inputs[images - 1].shape;
    const std::int64_t width = width_of(call.inputs[0].dtype);
    channels = shape[1];
    blocks = ceil_div(numel(shape) / channels, graph::kSumBlock);
    threads = threads_for(numel(shape), grain_for(2 * kMemoryCost * static_cast<std::int64_t>(images)), available);
    if (channels % threads != 0) parts = std::min(blocks, ceil_div(4 * std::int64_t{threads}, channels));

    WorkspaceLayout layout;
    for (std::size_t i = 0; i < images; ++i) {
      const ArrayRef& input = call.inputs[i];
      copies[i] = layout.add(is_contiguous(input.shape, input.strides) ? 0 : numel(input.shape) * width);
    }
    totals_bytes = round_up(ChannelWork::kMostSums * blocks * width_of(call.output.dtype), kLineBytes);
    totals = layout.add(channels * totals_bytes);
    scratch_bytes = round_up((graph::kSumBlock + 4 * shape[3]) * width, kLineBytes) + kLineBytes;
    scratch = layout.add(threads * scratch_bytes);
    bytes = layout.bytes();
  }

  static constexpr std::int64_t kLineBytes = 64;
  std::size_t images;
  std::int64_t channels;
  std::int64_t blocks;
  std::int64_t parts = 1;  // tasks that share a channel
  int threads;
  std::array<std::size_t, 2> copies{};
  std::size_t totals;
  std::int64_t totals_bytes;
  std::size_t scratch;
  std::int64_t scratch_bytes;
  std::size_t bytes;
};

}  // namespace

std::size_t channel_workspace_bytes(const KernelCall& call, int threads) { return ChannelLayout(call, threads).bytes; }

void run_channel_passes(const KernelCall& call, const Launch& launch, std::initializer_list<ChannelPass> passes) {
  const ChannelLayout layout(call, launch.threads);
  std::array<const std::byte*, 2> images{};
  for (std::size_t i = 0; i < layout.images; ++i) {
    const ArrayRef& input = call.inputs[i];
    images[i] = input.data;
    if (is_contiguous(input.shape, input.strides)) continue;
    std::byte* copy = launch.workspace + layout.copies[i];
    for_each_range(numel(input.shape), grain_for(2 * kMemoryCost), launch.threads,
                   [&](std::int64_t begin, std::int64_t end, int /*worker*/) {
                     read_elements(input, begin, end - begin, copy + begin * width_of(input.dtype));
                   });
    images[i] = copy;
  }
  const auto work_of = [&](std::int64_t channel, std::int64_t part, int worker) {
    return ChannelWork{&call,
                       images,
                       channel,
                       layout.blocks * part / layout.parts,
                       layout.blocks * (part + 1) / layout.parts,
                       layout.blocks,
                       launch.workspace + layout.totals + channel * layout.totals_bytes,
                       launch.workspace + layout.scratch + worker * layout.scratch_bytes};
  };
  if (layout.parts == 1) {
    run_tasks(layout.threads, layout.channels, [&](std::int64_t channel, int worker) {
      const ChannelWork work = work_of(channel, 0, worker);
      for (const ChannelPass& pass : passes) {
        pass.add_up(work);
        pass.conclude(work);
      }
    });
    return;
  }
  for (const ChannelPass& pass : passes) {
    run_tasks(layout.threads, layout.channels * layout.parts, [&](std::int64_t task, int worker) {
      pass.add_up(work_of(task / layout.parts, task % layout.parts, worker));
    });
    for (std::int64_t channel = 0; channel < layout.channels; ++channel) pass.conclude(work_of(channel, 0, 0));
  }
}

}  // namespace samebits::cpu
