#include <gtest/gtest.h>

#include <stdexcept>
#include <vector>

#include "samebits/autograd/backward.h"
#include "samebits/autograd/checkpoint.h"
#include "samebits/autograd/forward_ad.h"
#include "samebits/autograd/function.h"
#include "samebits/autograd/hooks.h"
#include "samebits/core/buffer.h"
#include "samebits/core/error.h"
#include "samebits/ops/digest.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/random/random.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/runtime/parallel.h"
#include "samebits/runtime/pending.h"
#include "samebits/runtime/profiler.h"

namespace samebits::testing {
namespace {

Tensor leaf(double value) { return full({}, value, DType::Float64).requires_grad_(); }
double value_of(const Tensor& tensor) { return tensor.item().to_double(); }
Tensor derivative(const Tensor& y, const Tensor& x) { return autograd::grad({y}, {x}, {}, {.create_graph = true})[0]; }

TEST(Autograd, DifferentiatesToAnyOrder) {
  const Tensor x = leaf(2);
  Tensor y = x * x * x * square(x);
  for (const double expected : {80, 160, 240, 240, 120}) {
    y = derivative(y, x);
    EXPECT_EQ(value_of(y), expected);
  }
}

// pytorch/pytorch#78961
TEST(Autograd, OnlyTheForwardFlagDecidesTangents) {
  const forward_ad::DualLevelGuard level;
  const Tensor x = forward_ad::make_dual(leaf(3), ones({}));
  const auto tangent_of_square = [&] {
    const auto [primal, tangent] = forward_ad::unpack_dual(x * x);
    EXPECT_EQ(value_of(primal), 9);
    return tangent.defined() ? value_of(tangent) : -1;
  };
  const auto here_and_on_a_worker = [&] { return std::vector{tangent_of_square(), launch(tangent_of_square).get()}; };
  {
    const NoGradGuard guard;
    EXPECT_EQ(here_and_on_a_worker(), (std::vector<double>{6, 6}));
  }
  {
    const ForwardGradModeGuard guard(false);
    EXPECT_EQ(here_and_on_a_worker(), (std::vector<double>{-1, -1}));
  }
  const InferenceModeGuard guard;
  EXPECT_EQ(here_and_on_a_worker(), (std::vector<double>{-1, -1}));
}

TEST(Autograd, TheTwoModesComposeEitherWayAndLeaveNothingBehind) {
  const std::size_t before = live_bytes();
  {
    const Tensor x = leaf(0);
    Tensor y;
    {
      const forward_ad::DualLevelGuard level;
      const Tensor dual = forward_ad::make_dual(x, full({}, 0.5));
      y = exp(dual * 4);
      EXPECT_EQ(value_of(forward_ad::unpack_dual(derivative(y, dual)).tangent), 8);
      EXPECT_EQ(value_of(derivative(forward_ad::unpack_dual(y).tangent, x)), 8);
    }
    EXPECT_FALSE(forward_ad::unpack_dual(y).tangent.defined());
  }
  EXPECT_EQ(live_bytes(), before);
}

// pytorch/pytorch#60067
TEST(Autograd, HooksAndCallbacksRunInOrderWithTheCallersTags) {
  const Tensor x = leaf(1);
  const Tensor y = x * 3;
  std::vector<std::string> log;
  register_hook(y, [&](const Tensor& gradient) {
    log.push_back("hook " + joined_tags());
    autograd::queue_callback(
        [&] { log.push_back("callback " + joined_tags() + (x.grad().defined() ? " after" : "")); });
    return gradient * 2;
  });
  register_hook(y, [](const Tensor& gradient) { return gradient * 100; }).remove();
  register_hook(x, [](const Tensor& gradient) { return gradient + 1; });
  const DebugTagGuard tag("step");
  launch([&] { backward(y); }).get();
  EXPECT_EQ(value_of(x.grad()), 7);
  EXPECT_EQ(log, (std::vector<std::string>{"hook step", "callback step after"}));
}

TEST(Autograd, AHookThatThrowsChangesNoGradientAndNoMode) {
  const Tensor a = leaf(1);
  const Tensor b = leaf(2);
  register_hook(b, [](const Tensor&) -> Tensor {
    set_forward_grad_enabled(false);
    throw std::logic_error("hook");
  });
  EXPECT_THROW(backward(a * b), std::logic_error);
  EXPECT_FALSE(a.grad().defined());
  EXPECT_EQ(AutogradState::current(), AutogradState());
}

class Cube final : public autograd::Function {
 public:
  Cube() : Function("Cube") {}
  std::vector<Tensor> forward(autograd::FunctionContext& context, Inputs inputs) override {
    context.saved_tensors = {inputs[0]};
    return {pow(inputs[0], 3)};
  }
  std::vector<Tensor> backward(const autograd::FunctionContext& context, Inputs grads) override {
    return {grads[0] * 3 * square(context.saved_tensors[0])};
  }
};

TEST(Autograd, ACustomFunctionIsOneNodeWithHigherDerivatives) {
  const Tensor x = leaf(2);
  const Tensor y = autograd::apply(std::make_shared<Cube>(), {x})[0];
  EXPECT_EQ(y.grad_fn_name(), "Cube");
  EXPECT_EQ(value_of(derivative(y, x)), 12);
  EXPECT_EQ(value_of(derivative(derivative(derivative(y, x), x), x)), 6);
  const forward_ad::DualLevelGuard level;
  EXPECT_THROW(autograd::apply(std::make_shared<Cube>(), {forward_ad::make_dual(x, x)}), Error);
}

TEST(Autograd, CheckpointingSavesMemoryAndChangesNoBit) {
  const auto run = [](bool checkpointed) {
    const Generator generator(1);
    const Tensor weight = (randn({16, 16}, DType::Float32, generator) / 4).requires_grad_();
    Tensor x = randn({4096, 16}, DType::Float32, generator);
    sync();
    reset_peak_bytes();
    for (int block = 0; block < 6; ++block) {
      const auto body = [&] {
        Tensor h = x;
        for (int layer = 0; layer < 6; ++layer) h = dropout(gelu(matmul(h, weight)), 0.1, true, generator) + x;
        return tanh(h);
      };
      x = checkpointed ? checkpoint(body) : body();
    }
    backward(sum(x));
    const std::string result = digest(weight.grad());
    return std::pair(result, peak_bytes());
  };
  const auto [plain, plain_bytes] = run(false);
  const auto [recomputed, recomputed_bytes] = run(true);
  EXPECT_EQ(recomputed, plain);
  EXPECT_LT(recomputed_bytes, plain_bytes / 2);
}

TEST(Autograd, AnomalyModeNamesTheForwardOp) {
  const autograd::DetectAnomalyGuard detecting;
  const Tensor y = [] {
    const DebugTagGuard tag("head");
    return sqrt(leaf(0)) * 0;
  }();
  try {
    backward(y);
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "backward: NaN in the gradient for input 0 of sqrt (in head)");
  }
}

TEST(Autograd, TheProfilerChargesKernelsToTheirOps) {
  const Tensor weight = randn({8, 8}).requires_grad_();
  sync();
  const auto profiler = std::make_shared<Profiler>();
  {
    const OpCallbackGuard watching(profiler);
    const DebugTagGuard tag("layer");
    launch([&] {
      backward(sum(relu(matmul(weight, weight))));
      sync();
    }).get();
  }
  const std::string table = profiler->table();
  EXPECT_NE(table.find("matmul in layer"), std::string::npos) << table;
  EXPECT_NE(table.find("matmul (backward) in layer"), std::string::npos) << table;
  EXPECT_THROW(profiler->export_chrome_trace("/"), Error);
}

}  // namespace
}  // namespace samebits::testing
