#pragma once

// A training run's whole state in one file, which C++ and Python both resume. See docs/guides/files.md.
//
//   const CheckpointParts parts{{"model", model}, {"optimizer", optimizer}, {"loader", loader}};
//   if (std::filesystem::exists(path)) step = std::get<std::int64_t>(load_checkpoint(parts, path).at("step"));
//   ...
//   save_checkpoint(parts, path, {{"step", step}});

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "samebits/data/loader.h"
#include "samebits/io/file_error.h"
#include "samebits/nn/module.h"
#include "samebits/optim/lr_scheduler.h"
#include "samebits/optim/optimizer.h"

namespace samebits {

namespace distributed {
class DataParallel;
}
namespace internal {
class PartCodec;
}

// Refers to an object that has state, which must outlive it.
class CheckpointPart {
 public:
  CheckpointPart(nn::Module& module);
  CheckpointPart(const Tensor& tensor);
  CheckpointPart(const Generator& generator);
  CheckpointPart(utils::data::DataLoader& loader);
  CheckpointPart(distributed::DataParallel& parallel);
  template <class Options>
  CheckpointPart(optim::Optimizer<Options>& optimizer);
  template <class Optimizer>
  CheckpointPart(optim::lr_scheduler::LRScheduler<Optimizer>& scheduler);

  const internal::PartCodec& codec() const { return *codec_; }

 private:
  std::shared_ptr<const internal::PartCodec> codec_;
};

using CheckpointParts = std::vector<std::pair<std::string, CheckpointPart>>;
using CheckpointValue = std::variant<bool, std::int64_t, double, std::string>;
using CheckpointValues = std::map<std::string, CheckpointValue>;

// Saves the parts, their pending gradients and the default generator, replacing the file whole or not at all.
// load_checkpoint returns `values`, and insists on the same `settings`. With a DataParallel among the parts, every rank
// calls it, rank 0 writes, and all return when it has.
void save_checkpoint(const CheckpointParts& parts, const std::filesystem::path& path,
                     const CheckpointValues& values = {}, const CheckpointValues& settings = {});

// Restores what was saved. If it throws, nothing has changed. Unless `strict`, the file may hold more parts and
// settings than are given, and layers' settings and a LambdaLR's function may differ.
CheckpointValues load_checkpoint(const CheckpointParts& parts, const std::filesystem::path& path,
                                 const CheckpointValues& settings = {}, bool strict = true);

}  // namespace samebits
