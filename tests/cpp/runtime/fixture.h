#pragma once

#include <gtest/gtest.h>

#include "samebits/runtime/metrics.h"
#include "samebits/runtime/settings.h"
#include "samebits/runtime/shared_state.h"

namespace samebits::testing {

// The long tests do a tenth of their work under a sanitizer, which makes them tens of times slower.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr int kWorkDivisor = 10;
#else
inline constexpr int kWorkDivisor = 1;
#endif

// Starts each test in lazy mode on an empty cache, and puts the process's settings back afterwards.
class RuntimeTest : public ::testing::Test {
 protected:
  void SetUp() override {
    set_mode(Mode::Lazy);
    clear_plan_cache();
    reset_metrics();
  }

  void TearDown() override {
    runtime::shared_state().cache = runtime::PlanCache();
    set_mode(mode_);
    set_num_threads(threads_);
    set_isa(isa_);
  }

  static void force_equal_hashes() {
    runtime::shared_state().cache =
        runtime::PlanCache(runtime::PlanCache::kDefaultCapacity, [](const graph::Key&) { return std::uint64_t{7}; });
  }

 private:
  Mode mode_ = get_mode();
  int threads_ = get_num_threads();
  std::string isa_ = get_isa();
};

}  // namespace samebits::testing
