#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "samebits/samebits.h"

namespace samebits::testing {

namespace fs = std::filesystem;

inline std::string contents_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

inline void put(const fs::path& path, const std::string& contents) {
  fs::remove(path);  // truncating makes some file systems flush
  std::ofstream(path, std::ios::binary) << contents;
}

// Gives each test an empty folder.
class InFolder : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "samebits é XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
    path = folder / "file";
  }
  void TearDown() override { fs::remove_all(folder); }

  std::ptrdiff_t entry_count() const { return std::distance(fs::directory_iterator(folder), {}); }

  fs::path folder;
  fs::path path;
};

// A small run with one of each part.
template <class Optimizer>
struct Training {
  template <class Options>
  Training(std::uint64_t seed, const Options& options, std::int64_t batch_size = 4)
      : noise(manual_seed(seed).fork({1})),
        optimizer(model.parameters(), options),
        loader(utils::data::TensorDataset({view(sin(arange(54.0)), {18, 3})}),
               {.batch_size = batch_size, .shuffle = true, .generator = Generator(seed)}) {}

  CheckpointParts parts() {
    return {{"model", model},     {"optimizer", optimizer}, {"schedule", schedule},
            {"average", average}, {"noise", noise},         {"loader", loader}};
  }

  void train(int steps) {
    while (steps > 0) {
      for (const std::vector<Tensor>& batch : loader) {
        optimizer.zero_grad();
        const Tensor loss = mean(square(model(batch[0]) - randn({2}, DType::Float32, noise)));
        backward(loss);
        optimizer.step();
        schedule.step();
        add_(average, loss.detach());
        if (--steps == 0) break;
      }
    }
  }

  // Everything that a checkpoint holds, read without one.
  std::string fingerprint() {
    std::vector<Tensor> tensors{average};
    for (const optim::ParamState& state : optimizer.state_dict().state) {
      for (const auto& entry : state) tensors.push_back(entry.second);
    }
    std::ostringstream text;
    text << std::hexfloat << digest(model) << digest(tensors) << schedule.get_last_lr()[0] << ' '
         << schedule.state_dict().last_epoch << ' ' << loader.state_dict().epoch << ' ' << loader.state_dict().batch;
    for (const Generator& generator : {noise, default_generator(), loader.options().generator.value()}) {
      text << ' ' << generator.get_state().key << ' ' << generator.get_state().draws;
    }
    return text.str();
  }

  Generator noise;
  nn::Sequential model{nn::Linear(3, 4), nn::BatchNorm1d(4), nn::Dropout(0.3), nn::Linear(4, 2)};
  Optimizer optimizer;
  optim::lr_scheduler::LRScheduler<Optimizer> schedule{optimizer, optim::lr_scheduler::CosineAnnealingLR{40}};
  Tensor average = zeros({});
  utils::data::DataLoader loader;
};

}  // namespace samebits::testing
