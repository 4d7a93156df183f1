#pragma once

#include <algorithm>
#include <cstdint>

#include "samebits/core/shape.h"
#include "samebits/core/thread_pool.h"

namespace samebits::cpu {

// Costs count the time to add two tiles' elements, per element. A task of this much takes a few microseconds.
inline constexpr std::int64_t kTaskCost = std::int64_t{1} << 17;
// The cost of moving one element from or to memory, and of a step of a loop that is not vectorised.
inline constexpr std::int64_t kMemoryCost = 2;
inline constexpr std::int64_t kScalarCost = 16;

// How many items, each of `item_cost`, make a task.
constexpr std::int64_t grain_for(std::int64_t item_cost) { return ceil_div(kTaskCost, item_cost); }

// The threads that `count` items deserve: each gets a whole task at least.
constexpr int threads_for(std::int64_t count, std::int64_t grain, int threads) {
  return count < 2 * grain ? 1 : static_cast<int>(std::min<std::int64_t>(count / grain, threads));
}

// Covers [0, count) with calls of `body(begin, end, worker)`, where `begin` is a multiple of `grain` and `worker` is
// below threads_for(count, grain, threads).
template <class Body>
void for_each_range(std::int64_t count, std::int64_t grain, int threads, const Body& body) {
  threads = threads_for(count, grain, threads);
  if (threads == 1) {
    if (count > 0) body(std::int64_t{0}, count, 0);
    return;
  }
  // Longer ranges keep the prefetchers on track; this many still balance the load.
  constexpr std::int64_t kTasksPerThread = 16;
  const std::int64_t length = grain * std::max<std::int64_t>(count / grain / (kTasksPerThread * threads), 1);
  run_tasks(threads, ceil_div(count, length),
            [&](std::int64_t task, int worker) { body(task * length, std::min(count, (task + 1) * length), worker); });
}

}  // namespace samebits::cpu
