#include <cfenv>
#include <limits>

#include "io/fixture.h"

namespace samebits::testing {
namespace {

using Checkpoints = InFolder;

// Epochs have five batches.
template <class Optimizer, class Options>
void expect_resumes(const fs::path& path, const Options& options) {
  Training<Optimizer> whole(1, options);
  whole.train(12);
  const std::string expected = whole.fingerprint();
  for (const int stop : {0, 5, 7}) {
    Training<Optimizer> first(1, options);
    first.train(stop);
    save_checkpoint(first.parts(), path);
    Training<Optimizer> second(2, Options{});
    load_checkpoint(second.parts(), path);
    second.train(12 - stop);
    EXPECT_EQ(second.fingerprint(), expected) << "stopped at " << stop;
  }
}

TEST_F(Checkpoints, EachOptimizerResumes) {
  expect_resumes<optim::SGD>(path,
                             optim::SGDOptions{.lr = 0.1, .momentum = 0.9, .weight_decay = 0.1, .nesterov = true});
  expect_resumes<optim::Adam>(path,
                              optim::AdamOptions{.eps = 1e-3, .weight_decay = 0.2, .decoupled_weight_decay = true});
  expect_resumes<optim::AdamW>(path, optim::AdamWOptions{.betas = {0.5, 0.7}, .amsgrad = true, .maximize = true});
}

TEST_F(Checkpoints, ValuesComeBackWhateverTheRoundingMode) {
  using Limits = std::numeric_limits<double>;
  const CheckpointValues values{{"step", 11},
                                {"least", INT64_MIN},
                                {"done", false},
                                {"name", "é\n"},
                                {"best", -Limits::infinity()},
                                {"tiny", Limits::denorm_min()},
                                {"rate", 0.1},
                                {"whole", 3.0}};
  std::fesetround(FE_DOWNWARD);
  save_checkpoint({}, path, values);
  const CheckpointValues loaded = load_checkpoint({}, path);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(loaded, values);
}

TEST_F(Checkpoints, AMismatchIsExplainedAndChangesNothing) {
  Training<optim::Adam> saved(1, optim::AdamOptions{});
  saved.train(3);
  save_checkpoint(saved.parts(), path, {}, {{"--steps", 30}});
  const auto expect_refused = [&](auto& run, const CheckpointParts& parts, std::int64_t steps, const char* reason) {
    const std::string before = run.fingerprint();
    try {
      load_checkpoint(parts, path, {{"--steps", steps}});
      ADD_FAILURE() << "accepted despite: " << reason;
    } catch (const ValueError& error) {
      const std::string message = error.what();
      EXPECT_TRUE(message.find(reason) != std::string::npos && message.find(path) != std::string::npos) << message;
    }
    EXPECT_EQ(run.fingerprint(), before);
  };

  Training<optim::Adam> run(2, optim::AdamOptions{});
  const auto with = [&](std::size_t index, const CheckpointPart& part) {
    CheckpointParts parts = run.parts();
    parts[index].second = part;
    return parts;
  };
  nn::Sequential shorter{nn::Linear(3, 4)};
  expect_refused(run, run.parts(), 40, "--steps is 30 in the checkpoint, but 40 in this run");
  expect_refused(run, {{"model", run.model}}, 30, "has the part \"average\", which this run lacks");
  expect_refused(run, with(0, shorter), 30, "has the tensor \"1.bias\"");
  expect_refused(run, with(3, zeros({2})), 30, "float32[] in the checkpoint, but float32[2]");
  expect_refused(run, with(5, run.noise), 30, "the kind is \"loader\"");
  Training<optim::Adam> other_batches(2, optim::AdamOptions{}, 5);
  expect_refused(other_batches, other_batches.parts(), 30, "batch_size is 4");
  Training<optim::SGD> other_optimizer(2, optim::SGDOptions{});
  expect_refused(other_optimizer, other_optimizer.parts(), 30, "the class is \"Adam\"");

  load_checkpoint({{"model", run.model}}, path, {}, /*strict=*/false);
  EXPECT_EQ(digest(run.model), digest(saved.model));
}

TEST_F(Checkpoints, AModuleGoesThroughSafetensors) {
  Training<optim::SGD> first(1, optim::SGDOptions{});
  Training<optim::SGD> second(2, optim::SGDOptions{});
  save(first.model.state_dict(), path, {{"format", "pt"}});
  second.model.load_state_dict(load(path));
  EXPECT_EQ(digest(second.model), digest(first.model));
  EXPECT_EQ(load_metadata(path), (Metadata{{"format", "pt"}}));
  EXPECT_THROW(load_checkpoint({}, path), ValueError);
  EXPECT_THROW(save({{"a", zeros({})}, {"a", zeros({})}}, path), ValueError);
  EXPECT_THROW(save({{"\xff", zeros({})}}, path), ValueError);
  EXPECT_THROW(save({{"a", Tensor()}}, path), ValueError);
}

}  // namespace
}  // namespace samebits::testing
