#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

#include "samebits/autograd/saved_tensors.h"
#include "samebits/core/error.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/runtime/op_callback.h"
#include "samebits/runtime/parallel.h"
#include "samebits/runtime/settings.h"

namespace samebits::testing {
namespace {

// Grad, inference and forward-grad, as in "G-F".
std::string flags() {
  return {is_grad_enabled() ? 'G' : '-', is_inference_mode_enabled() ? 'I' : '-',
          is_forward_grad_enabled() ? 'F' : '-'};
}

bool records() { return (ones({1}).requires_grad_() * 2).requires_grad(); }

class OpCounter final : public OpCallback {
 public:
  explicit OpCounter(DispatchLayer layer = DispatchLayer::Profiler) : layer_(layer) {}
  DispatchLayer layer() const override { return layer_; }
  void on_op(const OpEvent& /*event*/) noexcept override { ++count_; }
  int count() const { return count_; }

 private:
  DispatchLayer layer_;
  std::atomic<int> count_ = 0;
};

TEST(ThreadState, InferenceModeSetsBothGradModesAndTheDispatchSet) {
  EXPECT_EQ(flags(), "G-F");
  {
    const InferenceModeGuard inference;
    EXPECT_EQ(flags(), "-I-");
    EXPECT_FALSE(dispatch_set().has(DispatchLayer::Autograd));
    {
      const GradModeGuard grad(true);
      const IncludeLayersGuard included(DispatchLayer::Autograd);
      EXPECT_EQ(flags(), "GI-");
      EXPECT_FALSE(records());
    }
    const InferenceModeGuard normal(false);
    EXPECT_EQ(flags(), "G-F");
    EXPECT_TRUE(records());
  }
  EXPECT_EQ(flags(), "G-F");
}

TEST(ThreadState, AGuardRestoresOnlyWhatItChangedEvenOnAnException) {
  const ThreadLocalStateGuard clean_up(ThreadLocalState::capture());
  const auto interrupted = [] {
    const NoGradGuard no_grad;
    const DebugTagGuard tag("inner");
    const ExcludeLayersGuard excluded(DispatchLayer::Autograd);
    set_forward_grad_enabled(false);
    throw std::logic_error("stop");
  };
  EXPECT_THROW(interrupted(), std::logic_error);
  EXPECT_EQ(flags(), "G--");
  EXPECT_EQ(joined_tags(), "");
  EXPECT_TRUE(records());
}

TEST(ThreadState, ExcludingALayerHidesOpsFromIt) {
  const auto profiler = std::make_shared<OpCounter>();
  const auto tracer = std::make_shared<OpCounter>(DispatchLayer::Trace);
  const Tensor x = ones({2}).requires_grad_();
  const OpCallbackGuard profiling(profiler);
  const OpCallbackGuard tracing(tracer);
  {
    const ExcludeLayersGuard outer(DispatchSet(DispatchLayer::Profiler) | DispatchLayer::Autograd);
    { const ExcludeLayersGuard inner(DispatchLayer::Profiler); }
    EXPECT_FALSE(square(x).requires_grad());
  }
  EXPECT_TRUE(square(x).requires_grad());
  EXPECT_EQ(profiler->count(), 1);
  EXPECT_EQ(tracer->count(), 2);
}

TEST(ThreadState, ErrorsShowTheTags) {
  const DebugTagGuard outer("epoch 3");
  const DebugTagGuard inner("block");
  try {
    view(ones({2}), {3});
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "view: shape [3] is invalid for 2 elements (in epoch 3 > block)");
  }
}

TEST(ThreadState, ASnapshotCarriesEverythingAndANewThreadNothing) {
  const auto counter = std::make_shared<OpCounter>();
  const OpCallbackGuard counting(counter);
  const autograd::SavedTensorHooksGuard hooks({[](const Tensor& x) { return [x] { return x; }; }});
  const DebugTagGuard tag("caller");
  const NoGradGuard no_grad;
  const ForwardGradModeGuard no_forward(false);
  const auto describe = [] {
    ones({1});
    return flags() + joined_tags() + (thread_context().saved_tensor_hooks != nullptr ? " hooked" : "");
  };
  std::thread([&, whole = with_thread_state(describe), but_grad = with_thread_state(describe, false)]() mutable {
    EXPECT_EQ(describe(), "G-F");
    EXPECT_EQ(whole(), "---caller hooked");
    EXPECT_EQ(but_grad(), "G--caller hooked");
    EXPECT_EQ(describe(), "G-F");
  }).join();
  EXPECT_EQ(launch(describe).get(), "---caller hooked");
  EXPECT_EQ(counter->count(), 3);
}

// pytorch/pytorch#20528
TEST(ThreadState, AWorkerGetsItsOwnStateBackAfterEachTask) {
  const auto under_no_grad = [](auto task) {
    const NoGradGuard no_grad;
    return with_thread_state(task);
  };
  auto quiet = under_no_grad(records);
  auto throwing = under_no_grad([] { throw std::logic_error("task"); });
  auto normal = with_thread_state(records);
  std::thread([&] {
    const DebugTagGuard own("worker");
    EXPECT_FALSE(quiet());
    EXPECT_THROW(throwing(), std::logic_error);
    EXPECT_TRUE(normal());
    EXPECT_EQ(flags() + joined_tags(), "G-Fworker");
  }).join();
}

// pytorch/pytorch#28370
TEST(ThreadState, ParallelForCarriesItBelowAndAboveTheSplitSize) {
  set_num_threads(4);
  const Tensor weight = ones({3}).requires_grad_();
  for (const std::int64_t size : {0, 7, 8, 9, 1000}) {
    const NoGradGuard no_grad;
    std::vector<int> visits(size);
    parallel_for(10, 10 + size, 8, [&](std::int64_t first, std::int64_t last) {
      EXPECT_EQ(flags(), "--F");
      const Tensor doubled = weight * 2;
      EXPECT_FALSE(doubled.requires_grad());
      EXPECT_EQ(doubled.to_vector<float>(), std::vector<float>(3, 2));
      for (std::int64_t i = first; i < last; ++i) ++visits.at(i - 10);
      set_grad_enabled(true);  // must reach neither the next piece nor the caller
    });
    EXPECT_EQ(visits, std::vector<int>(size, 1));
    EXPECT_FALSE(is_grad_enabled());
  }
}

TEST(ThreadState, ParallelForRethrowsTheEarliestFailure) {
  set_num_threads(4);
  try {
    parallel_for(0, 100, 1, [](std::int64_t first, std::int64_t) {
      if (first >= 37) throw std::logic_error(std::to_string(first));
    });
    FAIL();
  } catch (const std::logic_error& error) {
    EXPECT_STREQ(error.what(), "37");
  }
  EXPECT_THROW(parallel_for(0, 1, 0, [](std::int64_t, std::int64_t) {}), ValueError);
}

TEST(ThreadState, InferenceTensorsAreReadOnlyAndNeverSavedOutsideTheMode) {
  const Tensor weight = ones({2}).requires_grad_();
  const Tensor made = [&] {
    const InferenceModeGuard inference;
    EXPECT_FALSE(view(weight, {2, 1}).is_inference());
    return Tensor(add_(weight * 2, 1));
  }();
  EXPECT_TRUE(view(made, {2, 1}).is_inference());
  EXPECT_THROW(add_(made, 1), Error);
  EXPECT_THROW(made.requires_grad_(), Error);
  EXPECT_THROW(made * weight, Error);
  EXPECT_TRUE((made + weight).requires_grad());
  EXPECT_TRUE((clone(made) * weight).requires_grad());
}

}  // namespace
}  // namespace samebits::testing
