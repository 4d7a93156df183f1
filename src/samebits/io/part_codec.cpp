#include "samebits/io/part_codec.h"

#include <cmath>
#include <limits>

#include "samebits/core/check.h"
#include "samebits/distributed/data_parallel.h"
#include "samebits/io/checkpoint.h"

namespace samebits {
namespace internal {
namespace {

// A module, or one tensor under the name "value".
class WeightsCodec final : public PartCodec {
 public:
  WeightsCodec(std::string kind, std::function<nn::NamedTensors()> weights)
      : kind_(std::move(kind)), weights_(std::move(weights)) {}

  std::string kind() const override { return kind_; }

  void save(Json& /*record*/, TensorsByName& tensors) const override {
    for (auto& weight : weights_()) tensors.insert(std::move(weight));
  }

  void prepare(const Json& /*record*/, const TensorsByName& tensors, Restoration& restoration) const override {
    TensorsByName unused = tensors;
    for (const auto& [name, target] : weights_()) {
      const auto saved = unused.extract(name);
      SAMEBITS_CHECK_AS(ValueError, !saved.empty(), "the checkpoint lacks the tensor {}", shown(name));
      check_alike(name, saved.mapped(), target);
      restoration.writes.write(name, target, saved.mapped());
    }
    SAMEBITS_CHECK_AS(ValueError, unused.empty(), "the checkpoint has the tensor {}, which this run lacks",
                      shown(unused.begin()->first));
  }

 private:
  std::string kind_;
  std::function<nn::NamedTensors()> weights_;
};

class GeneratorCodec final : public PartCodec {
 public:
  explicit GeneratorCodec(Generator generator) : generator_(std::move(generator)) {}

  std::string kind() const override { return "generator"; }

  void save(Json& record, TensorsByName& /*tensors*/) const override {
    const Generator::State state = generator_.get_state();
    record.update({{"key", state.key}, {"draws", state.draws}});
  }

  void prepare(const Json& record, const TensorsByName& /*tensors*/, Restoration& restoration) const override {
    const Generator::State state{unsigned_field(record, "key"), unsigned_field(record, "draws")};
    restoration.steps.emplace_back([generator = generator_, state] { generator.set_state(state); });
  }

 private:
  Generator generator_;
};

class LoaderCodec final : public PartCodec {
 public:
  explicit LoaderCodec(utils::data::DataLoader& loader) : loader_(&loader) {}

  std::string kind() const override { return "loader"; }

  void save(Json& record, TensorsByName& tensors) const override {
    const utils::data::LoaderPosition position = loader_->state_dict();
    record.update(order());
    record.update({{"epoch", position.epoch}, {"batch", position.batch}, {"seed", position.seed}});
    if (const auto& generator = loader_->options().generator) {
      GeneratorCodec(*generator).save(record["generator"] = Json::object(), tensors);
    }
  }

  void prepare(const Json& record, const TensorsByName& tensors, Restoration& restoration) const override {
    const Json present = order();
    for (const auto& item : present.items()) check_same(item.key(), field(record, item.key()), item.value());
    const utils::data::LoaderPosition position{count_field(record, "epoch"), count_field(record, "batch"),
                                               unsigned_field(record, "seed")};
    utils::data::BatchOrder(loader_->options()).restore(position, loader_->dataset().size());
    restoration.steps.emplace_back([loader = loader_, position] { loader->load_state_dict(position); });
    if (const auto& generator = loader_->options().generator) {
      GeneratorCodec(*generator).prepare(field(record, "generator"), tensors, restoration);
    }
  }

 private:
  // What a position means depends on these.
  Json order() const {
    const utils::data::DataLoaderOptions& options = loader_->options();
    return {{"items", loader_->dataset().size()},
            {"batch_size", options.batch_size},
            {"shuffle", options.shuffle},
            {"drop_last", options.drop_last},
            {"has_generator", options.generator.has_value()}};
  }

  utils::data::DataLoader* loader_;
};

}  // namespace

class DataParallelCodec final : public PartCodec {
 public:
  explicit DataParallelCodec(distributed::DataParallel& parallel) : parallel_(&parallel) {}

  std::string kind() const override { return "data_parallel"; }

  void save(Json& record, TensorsByName& /*tensors*/) const override {
    record.update({{"shards", parallel_->shards()}, {"step", parallel_->step()}});
  }

  void prepare(const Json& record, const TensorsByName& /*tensors*/, Restoration& restoration) const override {
    check_same("the number of shards", field(record, "shards"), parallel_->shards());
    restoration.steps.emplace_back(
        [parallel = parallel_, step = count_field(record, "step")] { parallel->resume_at(step); });
  }

  bool write_for_all_ranks(FunctionRef<void()> write) const override {
    parallel_->write_once(write);
    return true;
  }

 private:
  distributed::DataParallel* parallel_;
};

Json real_to_json(double value) {
  if (std::isfinite(value)) return value;
  return {{"float", std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf"}};
}

double real_from_json(const Json& value) {
  if (value.is_number()) return value.get<double>();
  using Limits = std::numeric_limits<double>;
  for (const double special : {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()}) {
    if (value == real_to_json(special)) return special;
  }
  fail<ValueError>("expected a number, got {}", shown(value));
}

void check_same(const std::string& what, const Json& saved, const Json& present) {
  SAMEBITS_CHECK_AS(ValueError, saved == present, "{} is {} in the checkpoint, but {} in this run", what, shown(saved),
                    shown(present));
}

void check_alike(const std::string& name, const Tensor& saved, const Tensor& present) {
  SAMEBITS_CHECK_AS(ValueError, saved.dtype() == present.dtype() && saved.shape() == present.shape(),
                    "the tensor {} is {}{} in the checkpoint, but {}{} in this run", shown(name),
                    to_string(saved.dtype()), to_string(saved.shape()), to_string(present.dtype()),
                    to_string(present.shape()));
}

}  // namespace internal

CheckpointPart::CheckpointPart(nn::Module& module)
    : codec_(std::make_shared<internal::WeightsCodec>("module", [&module] { return module.state_dict(); })) {}

CheckpointPart::CheckpointPart(const Tensor& tensor)
    : codec_(std::make_shared<internal::WeightsCodec>("tensor", [tensor] {
        return nn::NamedTensors{{"value", tensor}};
      })) {}

CheckpointPart::CheckpointPart(const Generator& generator)
    : codec_(std::make_shared<internal::GeneratorCodec>(generator)) {}

CheckpointPart::CheckpointPart(utils::data::DataLoader& loader)
    : codec_(std::make_shared<internal::LoaderCodec>(loader)) {}

CheckpointPart::CheckpointPart(distributed::DataParallel& parallel)
    : codec_(std::make_shared<internal::DataParallelCodec>(parallel)) {}

}  // namespace samebits
