// Small versions of the three jobs in benchmarks/jobs.py.

#include "samebits/autograd/backward.h"
#include "samebits/nn/container.h"
#include "samebits/nn/layers.h"
#include "samebits/nn/stateless.h"
#include "samebits/nn/utils.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/nn/attention.h"
#include "samebits/ops/nn/loss.h"
#include "samebits/ops/reduction/ordering.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/optim/optimizer.h"
#include "samebits/selftest/case.h"

namespace samebits::selftest {
namespace {

constexpr std::int64_t kSteps = 100;
constexpr std::int64_t kSide = 12, kClasses = 10, kMlpWidth = 20, kCnnWidth = 4;
constexpr std::int64_t kVocabulary = 32, kContext = 9, kGptWidth = 16, kHeads = 4, kLayers = 2;

nn::Sequential make_mlp() {
  return {nn::Flatten(), nn::Linear(kSide * kSide, kMlpWidth), nn::ReLU(), nn::Linear(kMlpWidth, kMlpWidth),
          nn::ReLU(),    nn::Linear(kMlpWidth, kClasses)};
}

nn::Sequential convolution_block(std::int64_t channels, std::int64_t filters) {
  return {nn::Conv2d(channels, filters, {3}, {.padding = {1}}), nn::BatchNorm2d(filters), nn::ReLU(),
          nn::MaxPool2d({2})};
}

nn::Sequential make_cnn() {
  return {convolution_block(1, kCnnWidth), convolution_block(kCnnWidth, 2 * kCnnWidth), nn::Flatten(),
          nn::Linear(2 * kCnnWidth * (kSide / 4) * (kSide / 4), kClasses)};
}

struct Embed : nn::UnaryModule {
  nn::Embedding& tokens = register_module("tokens", nn::Embedding(kVocabulary, kGptWidth));
  nn::Embedding& places = register_module("places", nn::Embedding(kContext, kGptWidth));
  Tensor forward(const Tensor& text) override { return tokens(text) + places(arange(kContext)); }
};

struct CausalAttention : nn::UnaryModule {
  Tensor forward(const Tensor& projected) override {
    std::vector<Tensor> heads = chunk(projected, 3, -1);
    for (Tensor& part : heads) part = transpose(unflatten(part, 2, {kHeads, -1}), 1, 2);
    return flatten(transpose(scaled_dot_product_attention(heads[0], heads[1], heads[2], {.is_causal = true}), 1, 2), 2);
  }
};

struct Residual : nn::UnaryModule {
  // The layers between are `inputs` and `outputs` wide.
  Residual(std::int64_t inputs, const nn::Sequential::Entry& between, std::int64_t outputs)
      : branch(register_module("branch", nn::Sequential{nn::LayerNorm({kGptWidth}), nn::Linear(kGptWidth, inputs),
                                                        between, nn::Linear(outputs, kGptWidth)})) {}
  Tensor forward(const Tensor& input) override { return input + branch(input); }
  nn::Sequential& branch;
};

nn::Sequential make_gpt() {
  nn::Sequential model{Embed()};
  for (std::int64_t layer = 0; layer < kLayers; ++layer) {
    model.append(Residual(3 * kGptWidth, CausalAttention(), kGptWidth));
    model.append(Residual(4 * kGptWidth, nn::GELU(), 4 * kGptWidth));
  }
  model.append(nn::Sequential{nn::LayerNorm({kGptWidth}), nn::Linear(kGptWidth, kVocabulary), nn::Flatten(0, 1)});
  return model;
}

// Takes a step for each row of `inputs` and `targets`. Gives the losses, and then the model's state.
std::vector<Tensor> train_job(nn::Sequential (*make_model)(), const Tensor& inputs, const Tensor& targets) {
  manual_seed(0);
  nn::Sequential model = make_model();
  const std::vector<Tensor> parameters = model.parameters();
  optim::AdamW optimizer(parameters);
  std::vector<float> losses;
  for (std::int64_t step = 0; step < inputs.size(0); ++step) {
    optimizer.zero_grad();
    const Tensor loss = cross_entropy(model(select(inputs, 0, step)), select(targets, 0, step));
    backward(loss);
    nn::utils::clip_grad_norm_(parameters, 1.0);
    optimizer.step();
    losses.push_back(loss.to_vector<float>()[0]);
  }
  std::vector results{tensor(losses)};
  for (const auto& [name, value] : model.state_dict()) results.push_back(value);
  return results;
}

// Each class is one fixed picture, under noise as strong as itself.
Tensor noisy(const Tensor& pictures, const Tensor& labels, const Tensor& noise) {
  return (index(pictures, {labels}) + noise) * 0.25;
}
std::vector<Tensor> train_mlp(const Tensor& images, const Tensor& labels) {
  return train_job(make_mlp, images, labels);
}
std::vector<Tensor> train_cnn(const Tensor& images, const Tensor& labels) {
  return train_job(make_cnn, images, labels);
}

std::vector<Tensor> train_gpt(const Tensor& text) {
  return train_job(make_gpt, narrow(text, 2, 0, kContext), flatten(narrow(text, 2, 1, kContext), 1));
}

}  // namespace

void add_job_cases(CaseList& list) {
  constexpr std::int64_t kImages = 4, kTexts = 2;
  const Input pictures = constant(real({kClasses, 1, kSide, kSide}));
  const Input noise = constant(real({kSteps, kImages, 1, kSide, kSide}));
  list.add(kOnlyFloat32, {{pictures, indices({kSteps, kImages}, kClasses), noise}},
           {SAMEBITS_CASE(train_mlp(noisy(a, b, c), b)), SAMEBITS_CASE(train_cnn(noisy(a, b, c), b))});
  // Each token is the one before it plus 1, 2 or 3.
  list.add(kOnlyFloat32, {{indices({kSteps, kTexts, kContext + 1}, 3)}},
           {SAMEBITS_CASE(train_gpt(remainder(cumsum(a + 1, 2), kVocabulary)))});
}

}  // namespace samebits::selftest
