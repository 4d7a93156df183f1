#include "samebits/io/part_codec.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "samebits/core/check.h"
#include "samebits/distributed/data_parallel.h"
#include "samebits/io/checkpoint.h"

namespace samebits {
namespace internal {
namespace {

class WeightsCodec : public PartCodec {
 public:
  void save(Json& /*record*/, TensorsByName& tensors) const override {
    for (auto& weight : weights()) tensors.insert(std::move(weight));
  }

  void prepare(const Json& /*record*/, const TensorsByName& tensors, Restoration& restoration) const override {
    TensorsByName unused = tensors;
    for (const auto& [name, target] : weights()) {
      const auto saved = unused.extract(name);
      SAMEBITS_CHECK_AS(ValueError, !saved.empty(), "the checkpoint lacks the tensor {}", shown(name));
      check_alike(name, saved.mapped(), target);
      restoration.writes.write(name, target, saved.mapped());
    }
    SAMEBITS_CHECK_AS(ValueError, unused.empty(), "the checkpoint has the tensor {}, which this run lacks",
                      shown(unused.begin()->first));
  }

 private:
  virtual nn::NamedTensors weights() const = 0;
};

class TensorCodec final : public WeightsCodec {
 public:
  explicit TensorCodec(Tensor tensor) : tensor_(std::move(tensor)) {}

  std::string kind() const override { return "tensor"; }
  nn::NamedTensors trainable() const override { return weights(); }

 private:
  nn::NamedTensors weights() const override { return {{"value", tensor_}}; }

  Tensor tensor_;
};

struct SettingToJson {
  Json operator()(std::monostate /*none*/) const { return {}; }
  Json operator()(double value) const { return real_to_json(value); }
  // One size for all dimensions means the same as that size for each.
  Json operator()(const Shape& sizes) const {
    const bool are_equal = !sizes.empty() && std::equal(sizes.begin() + 1, sizes.end(), sizes.begin());
    return are_equal ? Json(sizes[0]) : Json(std::vector(sizes.begin(), sizes.end()));
  }
  template <class Plain>
  Json operator()(const Plain& value) const {
    return value;
  }
};

class ModuleCodec final : public WeightsCodec {
 public:
  explicit ModuleCodec(nn::Module& module) : module_(&module) {}

  std::string kind() const override { return "module"; }

  nn::NamedTensors trainable() const override {
    nn::NamedTensors tensors = module_->named_parameters();
    for (auto& buffer : module_->named_buffers()) tensors.push_back(std::move(buffer));
    return tensors;
  }

  void save(Json& record, TensorsByName& tensors) const override {
    WeightsCodec::save(record, tensors);
    record["layers"] = layers();
  }

  void prepare(const Json& record, const TensorsByName& tensors, Restoration& restoration) const override {
    WeightsCodec::prepare(record, tensors, restoration);
    if (!restoration.strict || !record.contains("layers")) return;
    const Json& saved = field(record, "layers", Json::value_t::object);
    const Json present = layers();
    for (const auto& layer : present.items()) {
      if (!saved.contains(layer.key())) continue;
      const auto compare = [&](const std::string& key) {
        check_same(fmt::format("{} of the layer {}", key, shown(layer.key())), field(saved[layer.key()], key),
                   layer.value()[key]);
      };
      compare("class");
      for (const auto& setting : layer.value().items()) compare(setting.key());
    }
  }

 private:
  nn::NamedTensors weights() const override { return module_->state_dict(); }

  Json layers() const {
    Json found = Json::object();
    for (const auto& [path, layer] : module_->named_modules()) {
      for (const auto& [key, value] : layer->layer_settings()) found[path][key] = std::visit(SettingToJson(), value);
    }
    return found;
  }

  nn::Module* module_;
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
    if (const std::optional<std::int64_t> stream = parallel_->stream()) record["stream"] = *stream;
  }

  void prepare(const Json& record, const TensorsByName& /*tensors*/, Restoration& restoration) const override {
    check_same("the number of shards", field(record, "shards"), parallel_->shards());
    const std::int64_t step = count_field(record, "step");
    const auto stream = record.contains("stream") ? std::optional(count_field(record, "stream")) : std::nullopt;
    restoration.steps.emplace_back([parallel = parallel_, step, stream] { parallel->resume_at(step, stream); });
  }

  bool spans_ranks() const override { return true; }
  void write_once(FunctionRef<void()> write) const override { parallel_->write_once(write); }

 private:
  distributed::DataParallel* parallel_;
};

Json real_to_json(double value) {
  if (std::isfinite(value)) return value;
  return {{"float", std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf"}};
}

Json reals_to_json(std::span<const double> values) {
  Json list = Json::array();
  for (const double value : values) list.push_back(real_to_json(value));
  return list;
}

std::vector<double> reals_from_json(const Json& list, const std::string& name, std::size_t count) {
  SAMEBITS_CHECK_AS(ValueError, list.is_array() && list.size() == count, "expected {} numbers as {}, got {}", count,
                    name, shown(list));
  std::vector<double> values;
  for (const Json& value : list) values.push_back(real_from_json(value));
  return values;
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

CheckpointPart::CheckpointPart(nn::Module& module) : codec_(std::make_shared<internal::ModuleCodec>(module)) {}

CheckpointPart::CheckpointPart(const Tensor& tensor) : codec_(std::make_shared<internal::TensorCodec>(tensor)) {}

CheckpointPart::CheckpointPart(const Generator& generator)
    : codec_(std::make_shared<internal::GeneratorCodec>(generator)) {}

CheckpointPart::CheckpointPart(utils::data::DataLoader& loader)
    : codec_(std::make_shared<internal::LoaderCodec>(loader)) {}

CheckpointPart::CheckpointPart(distributed::DataParallel& parallel)
    : codec_(std::make_shared<internal::DataParallelCodec>(parallel)) {}

}  // namespace samebits
