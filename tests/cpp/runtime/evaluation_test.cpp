#include <gtest/gtest.h>

#include <atomic>
#include <cfenv>
#include <thread>
#include <vector>

#include "runtime/fixture.h"
#include "samebits/autograd/backward.h"
#include "samebits/core/thread_pool.h"
#include "samebits/ops/digest.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/random/random.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/runtime/host.h"
#include "samebits/runtime/pending.h"
#include "samebits/tensor/write.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace samebits::testing {
namespace {

using Evaluation = RuntimeTest;

constexpr int kChain = 1'000'000 / kWorkDivisor;

TEST_F(Evaluation, AMillionOpsBuildDifferentiateAndDie) {
  const Tensor x = tensor(std::vector<double>{1}).requires_grad_();
  Tensor y = x;
  for (int i = 0; i < kChain; ++i) y = y + x;
  backward(y);
  EXPECT_EQ(y.item().to_double(), kChain + 1);
  EXPECT_EQ(x.grad().item().to_double(), kChain + 1);
  EXPECT_LT(metrics().compiles, 10U);  // the size limit cuts the loop at the same places
}

TEST_F(Evaluation, AMillionPendingNodesRunAndDieInOnePiece) {
  const runtime::SizeLimitPause uncut;
  const auto chain = [] {
    Tensor y = tensor(std::vector<float>{1});
    for (int i = 0; i < kChain; ++i) y = -y;
    return y;
  };
  chain();
  EXPECT_EQ(chain().item().to_double(), 1);
  EXPECT_EQ(metrics().kernels, 1U);
}

std::string sensitive_digest() {
  const Tensor x = randn({300, 300}, DType::Float32, Generator(1));
  const Tensor tiny = x * 1e-40;
  return digest({matmul(x, x) / 0.3, tiny, exp(x - 100), dropout(x, 0.1, true, Generator(2)), linspace(0.1, 0.7, 9),
                 arange(0.1, 1, 0.1), stddev(x), full({1}, amax(tiny).item())});
}

TEST_F(Evaluation, IgnoresAndRestoresTheCallersFloatingPointSettings) {
  set_num_threads(3);
  const std::string expected = sensitive_digest();
  std::fenv_t original;
  std::fegetenv(&original);
  std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
  constexpr unsigned kFlushToZero = 0x8040;
  _mm_setcsr(_mm_getcsr() | kFlushToZero);
#endif
  set_num_threads(5);  // the new workers are born under these settings
  const std::string actual = sensitive_digest();
  const int rounding = std::fegetround();
#if defined(__x86_64__)
  EXPECT_EQ(_mm_getcsr() & kFlushToZero, kFlushToZero);
#endif
  std::fesetenv(&original);
  EXPECT_EQ(actual, expected);
  EXPECT_EQ(rounding, FE_UPWARD);
}

TEST_F(Evaluation, ThreadsThatNeedOneValueComputeItOnce) {
  const Tensor x = randn({200, 200});
  sync();
  const Tensor shared = matmul(x, x);
  reset_metrics();
  std::vector<std::string> digests(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(digests.size());
    for (std::string& result : digests) threads.emplace_back([&] { result = digest(shared); });
  }
  EXPECT_EQ(metrics().kernels, 1U);
  EXPECT_EQ(digests, std::vector(4, digest(matmul(x, x))));
}

TEST_F(Evaluation, ThePoolRunsEachTaskOnceOnDistinctWorkers) {
  constexpr int kThreads = 5;
  for (const std::int64_t count : {0, 1, 4, 1000}) {
    std::vector<std::atomic<int>> runs(count);
    std::vector<std::atomic<int>> busy(kThreads);
    run_tasks(kThreads, count, [&](std::int64_t task, int worker) {
      EXPECT_EQ(++busy.at(worker), 1);
      run_tasks(2, 3, [&](std::int64_t, int) { ++runs[task]; });
      --busy[worker];
    });
    for (const std::atomic<int>& nested_runs : runs) ASSERT_EQ(nested_runs, 3);
  }
}

// A host whose user has asked to stop.
class Interruption : public RuntimeTest {
 protected:
  struct Stop {};
  void SetUp() override {
    RuntimeTest::SetUp();
    runtime::host().interrupt_pending = [] { return true; };
    runtime::host().handle_interrupt = [] { throw Stop{}; };
  }
  void TearDown() override {
    runtime::host() = {};
    RuntimeTest::TearDown();
  }
};

TEST_F(Interruption, UndoesATransaction) {
  set_isa("portable");  // slow enough for the run to be asked whether to stop
  const Tensor weight = tensor(std::vector<float>(256 * 256, 0.5F), {256, 256});
  const Tensor count = tensor(std::vector<float>{1});
  const std::string before = digest({weight, count});
  Transaction step;
  step.write("step", count, count + 1);
  Tensor update = weight;
  for (int i = 0; i < 2000; ++i) update = tanh(matmul(update, weight));
  step.write("step", weight, weight - update);
  update = {};
  EXPECT_THROW(step.commit_and_sync(), Stop);
  EXPECT_EQ(digest({weight, count}), before);
}

}  // namespace
}  // namespace samebits::testing
