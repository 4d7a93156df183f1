#include <gtest/gtest.h>

#include <vector>

#include "runtime/fixture.h"
#include "samebits/graph/key.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/tensor/impl.h"

namespace samebits::testing {
namespace {

using PlanCacheTest = RuntimeTest;

graph::Key key_of(const Tensor& result) {
  const std::vector roots{node_of(result)};
  return graph::capture(roots).key;
}

// pytorch/xla#9350
TEST_F(PlanCacheTest, EqualHashesDoNotConfuseGraphs) {
  force_equal_hashes();
  const Tensor x = tensor(std::vector<float>{5});
  EXPECT_EQ((x + 3).item().to_double(), 8);
  EXPECT_EQ((x * 3).item().to_double(), 15);
  EXPECT_EQ((x + 4).item().to_double(), 9);
  EXPECT_EQ(metrics().compiles, 2U);
  EXPECT_EQ(metrics().cache_hits, 1U);
}

TEST_F(PlanCacheTest, KeyIgnoresTheOrderOfStatementsAndScalarValues) {
  const Tensor x = tensor(std::vector<float>{1, 2});
  const auto build = [&](bool sine_first, double factor) {
    Tensor sine = sine_first ? sin(x) : Tensor();
    const Tensor cosine = cos(x);
    if (!sine_first) sine = sin(x);
    return sine * factor - cosine;
  };
  const Tensor a = build(true, 2);
  const Tensor b = build(false, 3);
  const Tensor rewired = cos(x) * 2 - sin(x);
  EXPECT_EQ(key_of(a), key_of(b));
  EXPECT_NE(key_of(a), key_of(rewired));
}

TEST_F(PlanCacheTest, StaysWithinItsBytesAndKeepsWhatIsUsed) {
  constexpr std::size_t kCapacity = 64 << 10;
  runtime::shared_state().cache = runtime::PlanCache(kCapacity);
  const auto run = [](std::int64_t size) { return (ones({size}) + 1).to_vector<float>(); };
  for (std::int64_t size = 3; size < 1000; ++size) {
    run(2);
    run(size);
    ASSERT_LE(metrics().cache_bytes, kCapacity);
  }
  EXPECT_EQ(metrics().compiles, 998U);
  EXPECT_LT(metrics().cache_entries, 500U);
  EXPECT_EQ(run(3), std::vector<float>(3, 2));
  EXPECT_EQ(metrics().compiles, 999U);
}

// Reports the thread count that each run is given.
class ThreadCountProbe final : public backend::Executable {
 public:
  ThreadCountProbe(runtime::PlanCache::Plan plan, std::vector<int>& seen) : plan_(std::move(plan)), seen_(seen) {}
  std::optional<std::vector<BufferPtr>> run(std::span<const backend::Argument> arguments,
                                            const backend::RunOptions& options) const override {
    seen_.push_back(options.threads);
    return plan_->run(arguments, options);
  }
  std::size_t kernel_count() const override { return plan_->kernel_count(); }
  backend::KernelInfo kernel_info(std::size_t kernel) const override { return plan_->kernel_info(kernel); }
  std::size_t footprint() const override { return plan_->footprint(); }

 private:
  runtime::PlanCache::Plan plan_;
  std::vector<int>& seen_;
};

// pytorch/pytorch#185049
TEST_F(PlanCacheTest, ACachedPlanRunsOnThePresentThreadCount) {
  const Tensor x = tensor(std::vector<float>(1 << 20, 0.5F));
  const graph::Key key = key_of(exp(x));
  const backend::Backend& target = runtime::current_backend();
  std::vector<int> seen;
  runtime::shared_state().cache.insert(key, target,
                                       std::make_shared<ThreadCountProbe>(target.compile(decode(key)), seen));
  set_num_threads(1);
  const std::vector<float> on_one = exp(x).to_vector<float>();
  set_num_threads(8);
  EXPECT_EQ(exp(x).to_vector<float>(), on_one);
  EXPECT_EQ(seen, (std::vector{1, 8}));
  EXPECT_EQ(metrics().compiles, 0U);
}

}  // namespace
}  // namespace samebits::testing
