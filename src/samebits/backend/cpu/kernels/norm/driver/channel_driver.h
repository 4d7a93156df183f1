#pragma once

// The part of BatchMoments and BatchNormGrad that is the same on every instruction set.

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "samebits/backend/cpu/kernel.h"

namespace samebits::cpu {

// The blocks [first_block, end_block) of the sums over one channel.
struct ChannelWork {
  static constexpr std::int64_t kMostSums = 2;

  const KernelCall* call;
  // The call's first operands, contiguous: x, or the gradient and x.
  std::array<const std::byte*, 2> images;
  std::int64_t channel;
  std::int64_t first_block;
  std::int64_t end_block;
  std::int64_t blocks;  // of the whole channel
  std::byte* totals;    // the channel's own [kMostSums, blocks]
  std::byte* scratch;   // the worker's own: a block, four rows and a vector
};

// A pass leaves the totals of the blocks that it is given, and `conclude` then sees those of a whole channel.
struct ChannelPass {
  void (*add_up)(const ChannelWork& work);
  void (*conclude)(const ChannelWork& work);
};

std::size_t channel_workspace_bytes(const KernelCall& call, int threads);
// Unless channels are too few, a thread takes each through all the passes, and finds it in cache after the first.
void run_channel_passes(const KernelCall& call, const Launch& launch, std::initializer_list<ChannelPass> passes);

}  // namespace samebits::cpu
