// What keeps the start of a small plan cheap: the host's lock, recycled memory, and lent threads.

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/fixture.h"
#include "samebits/core/lent_threads.h"
#include "samebits/core/page_heap.h"
#include "samebits/core/recycling.h"
#include "samebits/core/thread_pool.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/runtime/host.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace samebits::testing {
namespace {

using Launch = RuntimeTest;

int blocking_runs_to_double(const Tensor& x) {
  static int runs = 0;
  const auto original = std::exchange(runtime::host().run_blocking, [](FunctionRef<void()> work) {
    ++runs;
    work();
  });
  const double total = sum(x + x).item().to_double();
  runtime::host().run_blocking = original;
  EXPECT_EQ(total, 2 * x.numel());
  return std::exchange(runs, 0);
}

TEST_F(Launch, OnlyASmallCachedPlanKeepsTheHostsLock) {
  const Tensor small = tensor(std::vector<float>(100, 1));
  const Tensor large = tensor(std::vector<float>(100'000, 1));
  EXPECT_EQ(blocking_runs_to_double(small), 1);
  EXPECT_EQ(blocking_runs_to_double(small), 0);
  EXPECT_EQ(blocking_runs_to_double(large), 1);
  EXPECT_EQ(blocking_runs_to_double(large), 1);
}

TEST_F(Launch, RecycledObjectsOutliveTheirThreads) {
  using Large = std::array<int, 16>;
  constexpr int kCount = 5000;  // more than a thread keeps
  std::vector<std::shared_ptr<Large>> numbers;
  for (int round = 0; round < 3; ++round) {
    std::thread([&] {
      numbers.clear();
      for (int i = 0; i < kCount; ++i) numbers.push_back(make_recycled<Large>(Large{i + round}));
    }).join();
    for (int i = 0; i < kCount; ++i) ASSERT_EQ(numbers[i]->front(), i + round);
  }
}

TEST_F(Launch, BlocksThatWaitForTheirSizeStillMerge) {
  constexpr std::size_t kBytes = 20'000;
  PageHeap heap;
  std::byte* const first = heap.allocate(kBytes);
  std::byte* const second = heap.allocate(kBytes);
  heap.release(first, kBytes);
  heap.release(second, kBytes);
  EXPECT_EQ(heap.allocate(kBytes), second);
  EXPECT_EQ(heap.allocate(kBytes), first);
  heap.release(first, kBytes);
  heap.release(second, kBytes);
  EXPECT_EQ(heap.allocate(100 * kBytes), first);
}

// A team whose members round upwards, and finish before the caller starts.
std::vector<unsigned> team_sizes;
void launch_team(void (*member)(void*), void* job, unsigned threads, unsigned /*flags*/) {
  team_sizes.push_back(threads);
  for (unsigned i = 1; i < threads; ++i) {
    std::thread([=] {
      std::fesetround(FE_UPWARD);
      member(job);
      EXPECT_EQ(std::fegetround(), FE_UPWARD);
    }).join();
  }
  member(job);
}

TEST_F(Launch, LentThreadsRunEachTaskOnceInTheDefaultEnvironment) {
  const auto run = [](int threads, int most_workers) {
    std::vector<std::atomic<int>> runs(100);
    run_tasks(threads, std::ssize(runs), [&](std::int64_t task, int worker) {
      ++runs[task];
      EXPECT_LT(worker, most_workers);
#if defined(__x86_64__)
      EXPECT_EQ(_MM_GET_ROUNDING_MODE(), static_cast<unsigned>(_MM_ROUND_NEAREST));
#else
      EXPECT_EQ(std::fegetround(), FE_TONEAREST);
#endif
    });
    for (const std::atomic<int>& count : runs) EXPECT_EQ(count, 1);
  };
  team_sizes.clear();
  {
    const LentThreads four(launch_team, 4);
    run(2, 2);
    run(8, 4);
    const LentThreads one(launch_team, 1);
    run(8, 1);
  }
  run(2, 2);
  EXPECT_EQ(team_sizes, (std::vector<unsigned>{4, 4}));
}

}  // namespace
}  // namespace samebits::testing
