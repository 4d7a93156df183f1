#pragma once

// Runs a kernel's blocks one after another, with a stack for each thread.

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "cuda/stand_in/programs.h"

namespace stand_in {

inline constexpr int kWarpLanes = 32;
inline constexpr int kMostThreads = 1024;

struct Dimensions {
  unsigned x, y, z;
};

// Throws a Failure if the kernel breaks a rule.
void run_kernel(Program& program, Dimensions blocks, unsigned threads, std::span<const std::byte> parameters);

// What accesses.cpp must know of the running block. Time moves on at each barrier.
struct RunningBlock {
  const Entry* entry = nullptr;
  std::uintptr_t stacks = 0;
  int thread = 0;
  std::uint32_t time = 0;
  std::uint32_t start_time = 0;
  std::uint32_t barrier_time = 0;
  std::array<std::uint32_t, kMostThreads> warp_barrier_time{};
  std::array<std::uint32_t, kMostThreads> warp_barrier_mask{};
  std::size_t shared_bytes = 0;  // touched so far
};
inline RunningBlock running;
inline constexpr std::size_t kStackBytes = (128 << 10) + 320;  // uneven, so that their tops share no cache set

// Abandons the launch, from one of its threads.
[[noreturn]] void fault(const std::string& message);

}  // namespace stand_in
