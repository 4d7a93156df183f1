// The C++ modules. Their arithmetic is shared with Python's, whose tests compare it with PyTorch.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "samebits/samebits.h"

namespace samebits {
namespace {

using Names = std::vector<std::string>;

template <class Named>
Names names_of(const Named& named) {
  Names names;
  for (const auto& entry : named) names.push_back(entry.first);
  return names;
}

struct Tied : nn::Module {
  Tensor seen = register_buffer("seen", zeros({1}, DType::Int64));
  Tensor scratch = register_buffer("scratch", zeros({1}), false);
  nn::Embedding& token = register_module("token", nn::Embedding(5, 3));
  nn::Sequential& body = register_module("body", nn::Sequential{nn::Linear(3, 3, false), nn::BatchNorm1d(3)});
  Tensor head = register_parameter("head", token.weight);

  Tensor operator()(const Tensor& tokens) { return linear(body(token(tokens)), head); }
  using Module::register_module;
};

TEST(Module, ListsATiedParameterOnceButSavesItUnderEachName) {
  Tied model;
  EXPECT_EQ(names_of(model.named_parameters()), (Names{"head", "body.0.weight", "body.1.weight", "body.1.bias"}));
  EXPECT_EQ(names_of(model.state_dict()),
            (Names{"head", "seen", "token.weight", "body.0.weight", "body.1.weight", "body.1.bias",
                   "body.1.running_mean", "body.1.running_var", "body.1.num_batches_tracked"}));
  EXPECT_EQ(model.buffers().size(), 5U);
  EXPECT_EQ(names_of(model.named_modules()), (Names{"", "token", "body", "body.0", "body.1"}));
}

TEST(Module, LoadsAllOrNothing) {
  const Tied source;
  const Tied target;
  const std::string before = digest(target);
  nn::NamedTensors state = source.state_dict();
  state.emplace_back("more", ones({1}));
  EXPECT_THROW(target.load_state_dict(state), Error);
  EXPECT_EQ(digest(target), before);
  EXPECT_EQ(target.load_state_dict(state, false).unexpected_keys, Names{"more"});
  EXPECT_EQ(digest(target), digest(source));
  EXPECT_NE(digest(target), before);
}

TEST(Module, EvaluationLeavesStatisticsAlone) {
  Tied model;
  const std::string before = digest(model.eval());
  model(arange(4));
  EXPECT_EQ(digest(model), before);
  model.train();
  model(arange(4));
  EXPECT_NE(digest(model), before);
}

TEST(Module, ConvertsFloatsAndTheirGradients) {
  Tied model;
  backward(sum(model(arange(4))));
  model.to(DType::Float64);
  EXPECT_EQ(model.head.grad().dtype(), DType::Float64);
  EXPECT_EQ(model.seen.dtype(), DType::Int64);
  EXPECT_EQ(model(arange(4)).dtype(), DType::Float64);
  model.zero_grad();
  EXPECT_FALSE(model.head.grad().defined());
}

TEST(Module, RefusesBadNamesAndCycles) {
  const auto model = std::make_shared<Tied>();
  EXPECT_THROW(model->register_module("head", nn::ReLU()), ValueError);
  EXPECT_THROW(model->register_module("a.b", nn::ReLU()), ValueError);
  EXPECT_THROW(model->register_module("self", model), ValueError);
}

TEST(Module, ShowsItsTree) {
  const nn::Sequential model{nn::Linear(2, 3), nn::Sequential{nn::Dropout(0.25), nn::ReLU()}};
  EXPECT_EQ(model.repr(),
            "Sequential(\n  (0): Linear(in_features=2, out_features=3, bias=true)\n  (1): Sequential(\n"
            "    (0): Dropout(p=0.25)\n    (1): ReLU()\n  )\n)");
}

TEST(Sequential, InitialisesItsLayersFromLeftToRight) {
  manual_seed(1);
  const nn::Sequential model{nn::Linear(2, 2), nn::Linear(2, 2)};
  manual_seed(1);
  nn::ModuleList<nn::Linear> one_by_one;
  one_by_one.append(nn::Linear(2, 2));
  one_by_one.append(nn::Linear(2, 2));
  EXPECT_EQ(digest(model), digest(one_by_one));
  EXPECT_NE(digest(one_by_one[0]), digest(one_by_one[1]));
}

TEST(Layers, PassTheirOptionsToTheirOps) {
  const Tensor x = randn({2, 4, 6});
  nn::Conv1d conv(4, 2, {3}, {.stride = {2}, .groups = 2});
  EXPECT_EQ(digest(conv(x)), digest(conv1d(x, conv.weight, conv.bias, {.stride = {2}, .groups = 2})));
  EXPECT_EQ(digest(nn::LayerNorm({6}, 0.5)(x)), digest(layer_norm(x, {6}, ones({6}), zeros({6}), 0.5)));
  EXPECT_EQ(digest(nn::RMSNorm({6}, 0.5)(x)), digest(rms_norm(x, {6}, ones({6}), 0.5)));
  EXPECT_EQ(digest(nn::GroupNorm(2, 4, 0.5)(x)), digest(group_norm(x, 2, ones({4}), zeros({4}), 0.5)));
  EXPECT_EQ(digest(nn::AvgPool1d({3}, {.stride = {1}})(x)), digest(avg_pool1d(x, {3}, {.stride = {1}})));
  EXPECT_EQ(digest(nn::Softplus(2, 1)(x)), digest(softplus(x, 2, 1)));
  EXPECT_TRUE(nn::Identity()(x).is_same(x));

  const Tensor weight = rand({4});
  const Tensor labels = randint(0, 4, {2, 6});
  const nn::CrossEntropyLoss loss({.weight = weight}, 0.1);
  EXPECT_EQ(digest(loss(x, labels)), digest(cross_entropy(x, labels, {.weight = weight}, 0.1)));
  EXPECT_EQ(names_of(loss.state_dict()), Names{"weight"});
}

}  // namespace
}  // namespace samebits
