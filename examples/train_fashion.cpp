// Trains a small CNN on Fashion-MNIST. It is the twin of train_fashion.py: the same flags give the same digest.

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "samebits/samebits.h"

namespace {

using namespace samebits;
using std::int64_t;
using utils::data::DataLoader;
using utils::data::TensorDataset;

constexpr const char* kUsage = R"(usage: train_fashion [OPTIONS]
Trains a small CNN on Fashion-MNIST.
  --data DIR         folder of the four IDX files (default: /usr/share/datasets/fashion-mnist)
  --steps N          optimizer steps (default: 1000)
  --batch N          images in a step (default: 128)
  --width N          channels of the first convolution (default: 32)
  --test-images N    most images to test on (default: 10000)
  --seed N           seed of the weights, the order and the dropout (default: 0)
  --shards N         split each batch in N, so that up to N ranks of mpirun give the same bits
  --device DEVICE    cpu or cuda, which give the same digest (default: cpu)
  --checkpoint FILE  save the run here, and resume it if it exists
  --save-every N     steps between checkpoints (default: 100)
  --stop-after N     stop once the run has done this many of its steps
)";
constexpr int64_t kClasses = 10;
constexpr int64_t kSaveEvery = 100;

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct Interrupted : std::exception {};

volatile std::sig_atomic_t interrupted = 0;

void stop_if_interrupted() {
  if (interrupted != 0) throw Interrupted();
}

struct Flags {
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist";
  int64_t steps = 1000;
  int64_t batch = 128;
  int64_t width = 32;
  int64_t test_images = 10000;
  int64_t seed = 0;
  Device device;
  int64_t shards = 0;  // not given
  std::optional<std::filesystem::path> checkpoint;
  int64_t save_every = 0;  // not given
  int64_t stop_after = INT64_MAX;
};

int64_t parse_count(const std::string& flag, const std::string& text, int64_t least) {
  std::int32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < least) {
    throw UsageError(flag + ": expected an integer from " + std::to_string(least) + " to 2147483647, got '" + text +
                     "'");
  }
  return value;
}

Device parse_device(const std::string& text) {
  try {
    return text;
  } catch (const Error& error) {
    throw UsageError(std::string("--") + error.what());
  }
}

Flags parse_flags(const std::vector<std::string>& words) {
  Flags flags;
  const std::map<std::string, int64_t*> counts = {{"--steps", &flags.steps},
                                                  {"--batch", &flags.batch},
                                                  {"--width", &flags.width},
                                                  {"--test-images", &flags.test_images},
                                                  {"--seed", &flags.seed},
                                                  {"--shards", &flags.shards},
                                                  {"--save-every", &flags.save_every},
                                                  {"--stop-after", &flags.stop_after}};
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t equals = words[i].find('=');
    const std::string flag = words[i].substr(0, equals);
    if (flag != "--data" && flag != "--device" && flag != "--checkpoint" && !counts.contains(flag))
      throw UsageError("unknown argument " + flag);
    if (equals == std::string::npos && i + 1 == words.size()) throw UsageError(flag + ": expected a value");
    const std::string value = equals == std::string::npos ? words[++i] : words[i].substr(equals + 1);
    if (flag == "--data") {
      flags.data = value;
    } else if (flag == "--device") {
      flags.device = parse_device(value);
    } else if (flag == "--checkpoint") {
      flags.checkpoint = value;
      if (!flags.checkpoint->has_filename())
        throw UsageError("--checkpoint: expected a file's name, got '" + value + "'");
    } else {
      *counts.at(flag) = parse_count(flag, value, flag == "--seed" || flag == "--stop-after" ? 0 : 1);
    }
  }
  if (flags.save_every != 0 && !flags.checkpoint) throw UsageError("--save-every needs --checkpoint FILE");
  return flags;
}

Tensor read_part(const std::filesystem::path& folder, const std::string& name) {
  for (const std::filesystem::path& path : {folder / (name + ".gz"), folder / name}) {
    if (std::filesystem::exists(path)) return utils::data::read_idx(path);
  }
  throw ValueError("found no " + name + " in " + folder.string() +
                   "; install Debian's dataset-fashion-mnist, or pass --data DIR");
}

TensorDataset read_split(const std::filesystem::path& folder, const std::string& split, int64_t most = INT64_MAX) {
  const Tensor images = read_part(folder, split + "-images-idx3-ubyte");
  const Tensor labels = read_part(folder, split + "-labels-idx1-ubyte");
  if (labels.dim() != 1 || labels.numel() == 0 || images.shape() != Shape{labels.numel(), 28, 28}) {
    throw ValueError("expected 28 x 28 images with one label each in " + folder.string() + ", got shapes " +
                     to_string(images.shape()) + " and " + to_string(labels.shape()));
  }
  const Scalar lowest = amin(labels).item();
  const Scalar highest = amax(labels).item();
  if (labels.is_floating_point() || lowest.to_int() < 0 || highest.to_int() >= kClasses) {
    throw ValueError("expected integers from 0 to " + std::to_string(kClasses - 1) + " as the " + split +
                     " labels in " + folder.string() + ", got " + lowest.to_string() + " to " + highest.to_string());
  }
  return TensorDataset({slice(unsqueeze(images, 1), 0, 0, most), to(slice(labels, 0, 0, most), DType::Int64)});
}

nn::Sequential make_model(int64_t width) {
  const auto stage = [](int64_t inputs, int64_t outputs) {
    return nn::Sequential{nn::Conv2d(inputs, outputs, {3}, {.padding = {1}}, false), nn::BatchNorm2d(outputs),
                          nn::MaxPool2d({2}), nn::ReLU()};
  };
  return {stage(1, width),
          stage(width, 2 * width),
          nn::Flatten(),
          nn::Linear(2 * width * 7 * 7, 4 * width),
          nn::ReLU(),
          nn::Dropout(0.1),
          nn::Linear(4 * width, kClasses)};
}

Tensor scaled(const Tensor& pixels) { return to(pixels, DType::Float32) / 255; }

// Of several ranks, only the first prints.
bool is_speaker() { return distributed::get_rank() == 0; }

// Heeds --shards, without which there must be only one rank.
std::unique_ptr<distributed::DataParallel> split_into_shards(nn::Module& model, const Flags& flags) {
  if (flags.shards == 0) {
    if (distributed::get_world_size() == 1) return nullptr;
    throw ValueError(std::to_string(distributed::get_world_size()) + " ranks need --shards N, with N at least that");
  }
  if (flags.shards > flags.batch) {
    throw ValueError("--shards: expected at most --batch, which is " + std::to_string(flags.batch) + ", got " +
                     std::to_string(flags.shards));
  }
  return std::make_unique<distributed::DataParallel>(model, flags.shards);
}

// Leaves the batch's gradients in the model, and returns its loss.
Tensor differentiate(nn::Sequential& model, const std::vector<Tensor>& batch, distributed::DataParallel* parallel) {
  const auto loss_of = [&](const Tensor& images, const Tensor& labels) {
    return cross_entropy(model(scaled(images)), labels);
  };
  if (parallel != nullptr) {
    return parallel->backward([&](int64_t shard) {
      const Tensor images = parallel->part(batch[0], shard);
      return loss_of(images, parallel->part(batch[1], shard));
    });
  }
  Tensor loss = loss_of(batch[0], batch[1]);
  backward(loss);
  return loss;
}

void show_progress(int64_t step, int64_t steps, double loss, bool is_last) {
  if (isatty(STDERR_FILENO) == 0 || !is_speaker()) return;
  constexpr int kBarWidth = 40;
  const std::string bar(static_cast<std::size_t>(step * kBarWidth / steps), '#');
  std::fprintf(stderr, "\rtraining [%-*s] %s/%s loss %.3f%s", kBarWidth, bar.c_str(), std::to_string(step).c_str(),
               std::to_string(steps).c_str(), loss, is_last ? "\n" : " ");
}

// Returns whether the run came to its end.
bool train(nn::Sequential& model, const TensorDataset& data, const Flags& flags) {
  using namespace optim::lr_scheduler;
  DataLoader loader(data, {.batch_size = std::min(flags.batch, data.size()), .shuffle = true, .drop_last = true});
  optim::AdamW optimizer(model.parameters(), {.lr = 3e-3, .weight_decay = 0.05});
  const int64_t warm_up = flags.steps / 10;
  LRScheduler scheduler(optimizer,
                        SequentialLR{{LinearLR{0.1, 1, warm_up}, CosineAnnealingLR{flags.steps - warm_up}}, {warm_up}});

  CheckpointParts parts{{"model", model}, {"optimizer", optimizer}, {"schedule", scheduler}, {"loader", loader}};
  const std::unique_ptr<distributed::DataParallel> parallel = split_into_shards(model, flags);
  if (parallel != nullptr) parts.emplace_back("shards", *parallel);
  const CheckpointValues settings{{"--steps", flags.steps},
                                  {"--batch", flags.batch},
                                  {"--width", flags.width},
                                  {"--seed", flags.seed},
                                  {"the digest of --data", digest(data.tensors())}};
  int64_t step = 0;
  const auto save_run = [&](double loss) {
    if (flags.checkpoint) save_checkpoint(parts, *flags.checkpoint, {{"step", step}, {"loss", loss}}, settings);
  };
  if (flags.checkpoint && std::filesystem::exists(*flags.checkpoint)) {
    step = std::get<int64_t>(load_checkpoint(parts, *flags.checkpoint, settings).at("step"));
    if (is_speaker()) {
      std::fprintf(stderr, "resuming after step %s from %s\n", std::to_string(step).c_str(), flags.checkpoint->c_str());
    }
  } else {
    // A path that cannot be written should fail now, not after an hour.
    save_run(std::numeric_limits<double>::quiet_NaN());
  }

  const int64_t last = std::min(flags.steps, flags.stop_after);
  const int64_t save_every = flags.save_every != 0 ? flags.save_every : kSaveEvery;
  while (step < last) {
    for (const std::vector<Tensor>& batch : loader) {
      stop_if_interrupted();
      optimizer.zero_grad();
      const Tensor loss = differentiate(model, {batch[0].to(flags.device), batch[1].to(flags.device)}, parallel.get());
      optimizer.step();
      scheduler.step();
      ++step;
      if (step == last || step % save_every == 0) save_run(loss.item().to_double());
      show_progress(step, flags.steps, loss.item().to_double(), step == last);
      if (step == last) break;
    }
  }
  if (parallel != nullptr) parallel->check();
  if (step < flags.steps && is_speaker()) {
    std::printf("stopped after step %s of %s\n", std::to_string(step).c_str(), std::to_string(flags.steps).c_str());
  }
  return step >= flags.steps;
}

int64_t count_correct(nn::Sequential& model, const TensorDataset& data, Device device) {
  const NoGradGuard untracked;
  model.eval();
  int64_t correct = 0;
  for (const std::vector<Tensor>& batch : DataLoader(data, {.batch_size = 250})) {
    stop_if_interrupted();
    correct += sum(eq(argmax(model(scaled(batch[0].to(device))), 1), batch[1].to(device))).item().to_int();
  }
  return correct;
}

void run(const Flags& flags) {
  const TensorDataset training_data = read_split(flags.data, "train");
  const TensorDataset test_data = read_split(flags.data, "t10k", flags.test_images);
  manual_seed(flags.seed);
  nn::Sequential model = make_model(flags.width);
  model.to(flags.device);
  const bool is_finished = train(model, training_data, flags);
  if (!is_speaker()) return;
  if (is_finished) {
    const double percent = 100.0 * static_cast<double>(count_correct(model, test_data, flags.device)) /
                           static_cast<double>(test_data.size());
    std::printf("test accuracy: %.2f%% of %s images\n", percent, std::to_string(test_data.size()).c_str());
  }
  std::printf("digest: %s\n", digest(model).c_str());
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGINT, [](int /*signal*/) { interrupted = 1; });
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes is then an error like a full disk
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (std::any_of(words.begin(), words.end(), [](const auto& word) { return word == "--help" || word == "-h"; })) {
      std::fputs(kUsage, stdout);
    } else {
      run(parse_flags(words));
    }
    return 0;
  } catch (const Interrupted&) {
    std::fputs("\ninterrupted\n", stderr);
    return 130;
  } catch (const UsageError& error) {
    std::fprintf(stderr, "%serror: %s\n", kUsage, error.what());
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
