#include "cuda/stand_in/blocks.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <csetjmp>
#include <cstring>
#include <ctime>
#include <numeric>
#include <random>
#include <vector>

#include "cuda/stand_in/calls.h"
#include "cuda/stand_in/control.h"
#include "cuda/stand_in/memory.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
__attribute__((visibility("default"))) stand_in::Dimensions threadIdx, blockIdx, blockDim, gridDim;
}
// NOLINTEND(readability-identifier-naming)

namespace stand_in {
namespace {

constexpr std::size_t kMostParameterBytes = 4096;

enum class Wait : std::uint8_t { Start, Nothing, Barrier, Shuffle, Ballot, WarpBarrier, Exit };

// Switching is by longjmp, as swapcontext makes a system call.
struct Fiber {
  std::jmp_buf start;
  std::jmp_buf resume;
};

struct Thread {
  Wait wait;
  int line;
  unsigned mask;
  int source_lane;
  std::uint64_t offered;
  std::uint64_t received;
};

std::jmp_buf scheduler;
std::array<Fiber, kMostThreads> fibers;
std::array<Thread, kMostThreads> block_threads;
int prepared_fibers = 0;
const void* kernel_parameters = nullptr;
std::array<char, 512> fault_message;

[[noreturn]] void fiber_main() {
  if (_setjmp(fibers[prepared_fibers].start) == 0) _longjmp(scheduler, 1);
  running.entry->run(kernel_parameters);
  block_threads[running.thread].wait = Wait::Exit;
  _longjmp(scheduler, 1);
}

[[gnu::noinline]] void prepare_next_fiber() {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = reinterpret_cast<void*>(running.stacks + prepared_fibers * kStackBytes);
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, fiber_main, 0);
  if (_setjmp(scheduler) == 0) setcontext(&context);
  ++prepared_fibers;
}

[[gnu::noinline]] void resume(int thread) {
  running.thread = thread;
  threadIdx.x = thread;
  if (_setjmp(scheduler) == 0) {
    _longjmp(block_threads[thread].wait == Wait::Start ? fibers[thread].start : fibers[thread].resume, 1);
  }
  if (fault_message[0] == '\0') return;
  const std::string message = fault_message.data();
  fault_message[0] = '\0';
  throw Failure{kLaunchFailed, fmt::format("thread {} {}", thread, message)};
}

std::uint64_t wait_for(Wait wait, int line, unsigned mask, std::uint64_t offered, int source_lane = 0) {
  block_threads[running.thread] = {wait, line, mask, source_lane, offered, 0};
  if (_setjmp(fibers[running.thread].resume) == 0) _longjmp(scheduler, 1);
  return block_threads[running.thread].received;
}

std::string describe_thread(int thread) {
  constexpr std::array kNames{"", "", "a barrier", "a shuffle", "a vote", "a warp's barrier"};
  const Thread& state = block_threads[thread];
  if (state.wait == Wait::Exit) return fmt::format("thread {} has returned or does not exist", thread);
  return fmt::format("thread {} waits at {} in line {}", thread, kNames.at(static_cast<int>(state.wait)), state.line);
}

bool is_warp_operation(Wait wait) { return wait >= Wait::Shuffle && wait <= Wait::WarpBarrier; }
bool has_lane(unsigned mask, int lane) { return (mask >> lane & 1) != 0; }

// A lane of the leader's mask that does not wait at the same operation, or -1.
int missing_lane(const Thread* lanes, const Thread& leader) {
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    const Thread& other = lanes[lane];
    const bool agrees = other.wait == leader.wait && other.line == leader.line && other.mask == leader.mask;
    if (has_lane(leader.mask, lane) && !agrees) return lane;
  }
  return -1;
}

void complete_warp_operation(int first, const Thread leader) {
  Thread* lanes = &block_threads[first];
  unsigned votes = 0;
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    if (has_lane(leader.mask, lane) && lanes[lane].offered != 0) votes |= 1U << lane;
  }
  if (leader.wait == Wait::WarpBarrier) ++running.time;
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    if (!has_lane(leader.mask, lane)) continue;
    Thread& thread = lanes[lane];
    thread.wait = Wait::Nothing;
    if (leader.wait == Wait::Shuffle) {
      thread.received = has_lane(leader.mask, thread.source_lane) ? lanes[thread.source_lane].offered : ~0UL;
    } else if (leader.wait == Wait::Ballot) {
      thread.received = votes;
    } else {
      running.warp_barrier_time[first + lane] = running.time;
      running.warp_barrier_mask[first + lane] = leader.mask;
    }
  }
}

// Runs until each lane has returned or waits at the block's barrier. `order` permutes the lanes.
void run_warp(int first, int order) {
  const Thread* lanes = &block_threads[first];
  for (bool progressed = true; progressed;) {
    for (int lane = 0; lane < kWarpLanes; ++lane) {
      if (lanes[lane ^ order].wait <= Wait::Nothing) resume(first + (lane ^ order));
    }
    progressed = false;
    int stuck = -1;
    for (int lane = 0; lane < kWarpLanes; ++lane) {
      if (!is_warp_operation(lanes[lane].wait)) continue;
      require(has_lane(lanes[lane].mask, lane), kLaunchFailed, "thread {} is not in its own mask", first + lane);
      if (missing_lane(lanes, lanes[lane]) >= 0) {
        stuck = lane;
      } else {
        complete_warp_operation(first, lanes[lane]);
        progressed = true;
      }
    }
    if (progressed || stuck < 0) continue;
    const int missing = first + missing_lane(lanes, lanes[stuck]);
    throw Failure{kLaunchFailed, fmt::format("{}, but {}", describe_thread(first + stuck), describe_thread(missing))};
  }
}

void run_block(int threads, std::minstd_rand& random) {
  std::vector<int> warps((threads + kWarpLanes - 1) / kWarpLanes);
  std::iota(warps.begin(), warps.end(), 0);
  for (int thread = 0; thread < std::ssize(warps) * kWarpLanes; ++thread) {
    block_threads[thread].wait = thread < threads ? Wait::Start : Wait::Exit;
  }
  running.start_time = running.time + 1;
  running.shared_bytes = 0;
  for (const Thread& leader = block_threads[0]; leader.wait != Wait::Exit;) {
    running.barrier_time = ++running.time;
    std::shuffle(warps.begin(), warps.end(), random);
    for (const int warp : warps) run_warp(warp * kWarpLanes, static_cast<int>(random() % kWarpLanes));
    std::uint64_t votes = 0;
    for (int thread = 0; thread < threads; ++thread) {
      const Thread& other = block_threads[thread];
      if (other.wait != leader.wait || (other.wait == Wait::Barrier && other.line != leader.line)) {
        throw Failure{kLaunchFailed, fmt::format("{}, but {}", describe_thread(0), describe_thread(thread))};
      }
      votes += other.offered;
    }
    if (leader.wait == Wait::Exit) break;
    for (int thread = 0; thread < threads; ++thread) {
      block_threads[thread].wait = Wait::Nothing;
      block_threads[thread].received = votes;
    }
  }
}

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

void run_kernel(Program& program, Dimensions blocks, unsigned threads, std::span<const std::byte> parameters) {
  const Entry& entry = program.entry();
  require(entry.parameter_bytes == parameters.size() && parameters.size() <= kMostParameterBytes, kLaunchFailed,
          "got {} bytes of parameters for a kernel that takes {}, and the limit is {}:\n{}", parameters.size(),
          entry.parameter_bytes, kMostParameterBytes, program.source());
  require(threads <= entry.most_threads, kLaunchFailed, "got {} threads for a kernel that is bounded to {}:\n{}",
          threads, entry.most_threads, program.source());
  // The parameters follow the stacks, where any access is allowed.
  if (running.stacks == 0) {
    running.stacks =
        reinterpret_cast<std::uintptr_t>(map_zeros((kMostThreads + 1) * kStackBytes, PROT_READ | PROT_WRITE));
  }
  kernel_parameters = std::memcpy(reinterpret_cast<void*>(running.stacks + kMostThreads * kStackBytes),
                                  parameters.data(), parameters.size());
  while (prepared_fibers < static_cast<int>(threads)) prepare_next_fiber();
  gridDim = blocks;
  blockDim = {threads, 1, 1};

  static std::minstd_rand random;
  const std::uint64_t count = std::uint64_t{blocks.x} * blocks.y * blocks.z;
  const std::uint64_t first = random() % count;
  const bool backwards = random() % 2 == 0;
  for (std::uint64_t done = 0; done < count; ++done) {
    const std::uint64_t block = (first + (backwards ? count - done : done)) % count;
    blockIdx = {static_cast<unsigned>(block % blocks.x), static_cast<unsigned>(block / blocks.x % blocks.y),
                static_cast<unsigned>(block / blocks.x / blocks.y)};
    running.entry = &program.entry();
    const double start = thread_seconds();
    try {
      run_block(static_cast<int>(threads), random);
    } catch (Failure& failure) {
      failure.message =
          fmt::format("in block ({}, {}, {}) of ({}, {}, {}), {}. The kernel:\n{}", blockIdx.x, blockIdx.y, blockIdx.z,
                      blocks.x, blocks.y, blocks.z, failure.message, program.source());
      throw;
    }
    program.charge(thread_seconds() - start);
  }
}

void fault(const std::string& message) {
  fault_message[message.copy(fault_message.data(), fault_message.size() - 1)] = '\0';
  _longjmp(scheduler, 1);
}

// Returns how many threads voted.
STAND_IN_EXPORT unsigned stand_in_barrier(bool vote, int line) {
  return wait_for(Wait::Barrier, line, 0, vote ? 1 : 0);
}
STAND_IN_EXPORT std::uint64_t stand_in_shuffle(unsigned mask, std::uint64_t value, int source_lane, int line) {
  return wait_for(Wait::Shuffle, line, mask, value, source_lane);
}
STAND_IN_EXPORT unsigned stand_in_ballot(unsigned mask, bool vote, int line) {
  return wait_for(Wait::Ballot, line, mask, vote ? 1 : 0);
}
STAND_IN_EXPORT void stand_in_sync_warp(unsigned mask, int line) { wait_for(Wait::WarpBarrier, line, mask, 0); }

}  // namespace stand_in
