// Resuming in the middle of an accumulation, from Python's files, and from those of an earlier version.

#include "io/fixture.h"
#include "samebits/io/checkpoint_file.h"
#include "samebits/io/json.h"

namespace samebits::testing {
namespace {

namespace schedules = optim::lr_scheduler;
using Resuming = InFolder;

fs::path sample(const char* name) { return fs::path(SAMEBITS_SAMPLES) / name; }

// This and Accumulating are the twins of those in tests/python/sample_runs.py.
nn::ModuleList<nn::Module> one_of_each_layer() {
  using namespace nn;
  return {Identity(),
          Flatten(0, 2),
          Linear(1, 1),
          Embedding(2, 1, -1),
          Conv1d(1, 1, {3}, {.same_padding = true}),
          Conv2d(2, 2, {1, 2}, {.stride = {2}, .padding = {0, 1}, .groups = 2}),
          MaxPool1d({2}),
          MaxPool2d({3}, {.stride = {1, 2}, .padding = {1}, .ceil_mode = true}),
          AvgPool1d({2}),
          AvgPool2d({2, 2}, {.divisor_override = 3}),
          AdaptiveAvgPool1d({1}),
          AdaptiveAvgPool2d({1, 2}),
          LayerNorm({1}),
          RMSNorm({1}),
          GroupNorm(1, 1),
          BatchNorm1d(1),
          BatchNorm2d(1, {.momentum = {}}),
          Dropout(),
          Dropout2d(0.1),
          ReLU(),
          ReLU6(),
          LeakyReLU(),
          ELU(2),
          GELU(GeluApproximation::Tanh),
          SiLU(),
          Mish(),
          Sigmoid(),
          LogSigmoid(),
          Tanh(),
          Hardtanh(),
          Softplus(),
          GLU(),
          Softmax(1),
          LogSoftmax(0),
          CrossEntropyLoss(),
          NLLLoss(),
          MSELoss(Reduction::Sum),
          L1Loss(),
          SmoothL1Loss(),
          HuberLoss(),
          BCELoss(),
          BCEWithLogitsLoss()};
}

struct Recipe {
  std::uint64_t seed = 1;
  std::int64_t t_max = 9;
  double p = 0.25;
  double lambda_start = 2;
};

struct Accumulating {
  explicit Accumulating(const Recipe& recipe = {})
      : noise(manual_seed(recipe.seed).fork({1})),
        model{nn::Linear(3, 4), nn::Dropout(recipe.p), nn::Linear(4, 2)},
        schedule(
            optimizer,
            schedules::SequentialLR{
                {schedules::LinearLR{0.5, 1, 1}, schedules::LambdaLR{[start = recipe.lambda_start](std::int64_t epoch) {
                   return 1 / (start + static_cast<double>(epoch));
                 }},
                 schedules::CosineAnnealingLR{recipe.t_max}, schedules::StepLR{2}, schedules::ConstantLR{}},
                {1, 3, 8, 9}}) {}

  std::vector<Tensor> trained() const {
    std::vector<Tensor> all = model.parameters();
    all.push_back(shift);
    return all;
  }

  CheckpointParts parts() {
    return {{"noise", noise},       {"model", model},   {"shift", shift},  {"optimizer", optimizer},
            {"schedule", schedule}, {"loader", loader}, {"shards", shards}};
  }

  std::string train(int index, int end) {
    while (index < end) {
      for (const std::vector<Tensor>& batch : loader) {
        if (index % 3 == 0) optimizer.zero_grad();
        shards.backward([&](std::int64_t shard) { return mean(square(model(shards.part(batch[0], shard)))); });
        backward(sum(square(shift - randn({2}, DType::Float32, noise))));
        if (index % 3 == 2) {
          optimizer.step();
          schedule.step();
        }
        if (++index == end) break;
      }
    }
    return digest(trained());
  }

  Generator noise;
  nn::Sequential model;
  Tensor shift = zeros({2}).requires_grad_();
  optim::AdamW optimizer{trained(), {.lr = 0.1}};
  schedules::LRScheduler<optim::AdamW> schedule;
  utils::data::DataLoader loader{utils::data::TensorDataset({view(sin(arange(54.0)), {18, 3})}),
                                 {.batch_size = 6, .shuffle = true}};
  distributed::DataParallel shards{model, 2};
};

TEST_F(Resuming, AnywhereInAnAccumulation) {
  const std::string expected = Accumulating().train(0, 15);
  for (int stop = 0; stop < 5; ++stop) {
    Accumulating first;
    first.train(0, stop);
    save_checkpoint(first.parts(), path);
    Accumulating second({.seed = 2});
    second.train(0, 1);
    load_checkpoint(second.parts(), path);
    EXPECT_EQ(second.shift.grad().defined(), stop % 3 != 0);
    EXPECT_EQ(second.train(stop, 15), expected) << "stopped at " << stop;
  }
}

TEST_F(Resuming, BothLanguagesSaveAndResumeAnAccumulationAlike) {
  const std::string expected = Accumulating().train(0, 15);
  nn::ModuleList<nn::Module> layers = one_of_each_layer();
  const auto with_layers = [&](Accumulating& run) {
    CheckpointParts parts = run.parts();
    parts.emplace_back("layers", layers);
    return parts;
  };
  const fs::path pythons = sample("checkpoint-v2.safetensors");
  Accumulating resumed({.seed = 2});
  load_checkpoint(with_layers(resumed), pythons, {{"seed", 1}});
  EXPECT_EQ(resumed.train(5, 15), expected);

  Accumulating own;
  own.train(0, 5);
  save_checkpoint(with_layers(own), path, {{"batches", 5}}, {{"seed", 1}});
  const auto described = [](const fs::path& file) {
    const internal::CheckpointFile contents = internal::read_checkpoint_file(file);
    internal::Json state = internal::Json::parse(contents.state);
    state["parts"]["optimizer"].erase("groups");  // Python's have further options, such as `foreach`
    for (const auto& [name, tensor] : contents.tensors) state["tensors"][name] = digest(tensor);
    return state;
  };
  EXPECT_EQ(internal::Json::diff(described(path), described(pythons)).dump(), "[]");
}

TEST_F(Resuming, AReleasedCheckpointSaysOnceThatTheNumericsAreNewer) {
  const std::string expected = Accumulating().train(0, 15);
  fs::copy(sample("checkpoint-v1-shards.safetensors"), path);
  Accumulating run({.seed = 2});
  for (const bool is_first : {true, false}) {
    ::testing::internal::CaptureStderr();
    load_checkpoint(run.parts(), path, {{"seed", 1}});
    const std::string said = ::testing::internal::GetCapturedStderr();
    EXPECT_EQ(said.find("numerics version 1, and the run goes on in version 2") != std::string::npos, is_first) << said;
  }
  EXPECT_EQ(run.train(6, 15), expected);
}

TEST_F(Resuming, OtherSettingsAreRefusedAndChangeNothing) {
  Accumulating saved;
  saved.train(0, 7);
  save_checkpoint(saved.parts(), path);
  const std::pair<Recipe, std::string> cases[] = {
      {{.t_max = 10}, "schedulers[2].T_max is 9 in the checkpoint, but 10 in this run"},
      {{.p = 0.5}, "p of the layer \"1\" is 0.25 in the checkpoint, but 0.5 in this run"},
      {{.lambda_start = 3}, "the rate from lr_lambda(1) is 0.0333"}};
  for (const auto& [recipe, reason] : cases) {
    Accumulating run(recipe);
    const std::string before = digest(run.trained());
    try {
      load_checkpoint(run.parts(), path);
      ADD_FAILURE() << "accepted despite: " << reason;
    } catch (const ValueError& error) {
      EXPECT_NE(std::string(error.what()).find(reason), std::string::npos) << error.what();
    }
    EXPECT_EQ(digest(run.trained()), before);
    EXPECT_FALSE(run.shift.grad().defined());
  }
}

}  // namespace
}  // namespace samebits::testing
