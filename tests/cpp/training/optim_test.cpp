#include <gtest/gtest.h>

#include <array>
#include <cfenv>
#include <cmath>
#include <string>
#include <vector>

#include "samebits/samebits.h"

namespace samebits {
namespace {

using namespace optim::lr_scheduler;
using utils::data::DataLoader;
using utils::data::TensorDataset;

Tensor parameter_with_gradient(float value, float gradient) {
  Tensor parameter = tensor(std::vector{value}).requires_grad_();
  parameter.set_grad(tensor(std::vector{gradient}));
  return parameter;
}

TEST(AdamW, GivesTheBitsOfItsDocumentedFormula) {
  // With these betas the bias corrections' powers are exact.
  const optim::AdamWOptions options{.lr = 0.3, .betas = {0.5, 0.75}, .eps = 0.01, .weight_decay = 0.2};
  const auto rounded = [](double value) { return static_cast<float>(value); };
  const float g = 0.37F;
  float p = 1.1F;
  float m = 0;
  float v = 0;
  const Tensor parameter = parameter_with_gradient(p, g);
  optim::AdamW optimizer({parameter}, options);
  std::array<double, 2> powers = options.betas;
  for (int step = 0; step < 20; ++step) {
    optimizer.step();
    m = std::fma(0.5F, m, 0.5F * g);
    v = std::fma(0.25F * g, g, 0.75F * v);
    const float denominator = std::fma(rounded(1 / std::sqrt(1 - powers[1])), std::sqrt(v), rounded(options.eps));
    const float decayed = rounded(1 - options.lr * options.weight_decay) * p;
    p = std::fma(rounded(-options.lr / (1 - powers[0])), m / denominator, decayed);
    ASSERT_EQ(parameter.to_vector<float>()[0], p) << "step " << step;
    powers = {powers[0] * options.betas[0], powers[1] * options.betas[1]};
  }
}

TEST(Optimizer, AStepAbandonedHalfwayChangesNothing) {
  const Tensor parameter = parameter_with_gradient(1, 2);
  const Tensor other = parameter_with_gradient(1, 2);
  optim::SGD optimizer({parameter, other}, {.lr = 0.25, .momentum = 0.5});
  optimizer.step();
  other.set_grad({});
  other.set_data(ones({2}));
  other.set_grad(ones({2}));
  EXPECT_THROW(optimizer.step(), Error);
  EXPECT_EQ(parameter.item().to_double(), 0.5);
  EXPECT_EQ(optimizer.state(parameter).at("momentum_buffer").item().to_double(), 2);
}

TEST(Optimizer, RefusesBadGroupsAndKeepsTheOthers) {
  const Tensor parameter = parameter_with_gradient(1, 2);
  optim::Adam optimizer({parameter});
  EXPECT_THROW(optimizer.add_param_group({parameter}), ValueError);
  EXPECT_THROW(optimizer.add_param_group({parameter * 2}), ValueError);
  EXPECT_THROW(optimizer.add_param_group({ones({1})}, {.eps = -1}), ValueError);
  EXPECT_EQ(optimizer.param_groups().size(), 1U);
  EXPECT_THROW(optim::Adam(std::vector<Tensor>{}), ValueError);
}

TEST(LRScheduler, StartsEachStageFromTheBaseRate) {
  optim::SGD optimizer({ones({1})}, {.lr = 8});
  const LambdaLR falling{[](std::int64_t epoch) { return 1 / static_cast<double>(epoch + 4); }};
  LRScheduler scheduler(optimizer, SequentialLR{{LinearLR{0.25, 1, 3}, StepLR{1, 0.5}, falling}, {2, 5}});
  std::vector<double> rates;
  for (int epoch = 0; epoch < 6; ++epoch, scheduler.step()) rates.push_back(scheduler.get_last_lr()[0]);
  EXPECT_EQ(rates, (std::vector<double>{2, 4, 8, 4, 2, 2}));
  EXPECT_THROW(LRScheduler(optimizer, SequentialLR{{ConstantLR{}, CosineAnnealingLR{0}}, {100}}), ValueError);
}

// In float64, where a host scalar's last bit shows.
struct Training {
  nn::Sequential model{nn::Linear(3, 7), nn::Dropout(0.2), nn::Linear(7, 1)};
  optim::AdamW optimizer{model.to(DType::Float64).parameters(), {.lr = 0.01}};
  LRScheduler<optim::AdamW> scheduler{optimizer, SequentialLR{{LinearLR{0.1, 1, 3}, CosineAnnealingLR{17}}, {3}}};
  DataLoader loader{TensorDataset({randn({20, 3}, DType::Float64, Generator(1))}), {.batch_size = 3, .shuffle = true}};

  std::string run(int steps) {
    while (steps > 0) {
      for (const std::vector<Tensor>& batch : loader) {
        optimizer.step([&] {
          optimizer.zero_grad();
          Tensor loss = sum(square(model(batch[0])));
          backward(loss);
          nn::utils::clip_grad_norm_(model.parameters(), 0.1, 3);
          return loss;
        });
        scheduler.step();
        if (--steps == 0) break;
      }
    }
    return digest(model);
  }
};

TEST(Training, ResumesMidEpoch) {
  manual_seed(2);
  const std::string whole = Training().run(20);
  manual_seed(2);
  Training first;
  EXPECT_NE(first.run(11), whole);
  const Generator::State random_state = default_generator().get_state();

  manual_seed(3);
  Training second;
  second.model.load_state_dict(first.model.state_dict());
  second.optimizer.load_state_dict(first.optimizer.state_dict());
  second.scheduler.load_state_dict(first.scheduler.state_dict());
  second.loader.load_state_dict(first.loader.state_dict());
  default_generator().set_state(random_state);
  EXPECT_EQ(second.run(9), whole);
}

TEST(Training, IgnoresTheCallersRoundingMode) {
  const auto train = [](int rounding) {
    std::fesetround(rounding);
    manual_seed(2);
    Training training;
    const std::vector<Tensor> parameters = training.model.parameters();
    nn::init::kaiming_uniform_(parameters[0], 0.3);
    nn::init::trunc_normal_(parameters[1], 0.1, 0.3, -0.5, 0.6);
    nn::init::xavier_normal_(parameters[2], 0.7);
    std::string result = training.run(10);
    std::fesetround(FE_TONEAREST);
    return result;
  };
  const std::string expected = train(FE_TONEAREST);
  EXPECT_EQ(train(FE_UPWARD), expected);
  EXPECT_EQ(train(FE_DOWNWARD), expected);
}

}  // namespace
}  // namespace samebits
