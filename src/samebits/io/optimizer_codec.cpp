// Optimizers as parts of a checkpoint.

#include <array>
#include <type_traits>

#include "samebits/core/check.h"
#include "samebits/io/checkpoint.h"
#include "samebits/io/part_codec.h"
#include "samebits/optim/rules.h"

namespace samebits {
namespace internal {
namespace {

// Calls `visit(name, option)` with Python's names.
template <class Options, class Visit>
void visit_options(Options& options, const Visit& visit) {
  visit("lr", options.lr);
  visit("weight_decay", options.weight_decay);
  visit("maximize", options.maximize);
  if constexpr (std::is_same_v<Options, optim::SGDOptions>) {
    visit("momentum", options.momentum);
    visit("dampening", options.dampening);
    visit("nesterov", options.nesterov);
  } else {
    visit("betas", options.betas);
    visit("eps", options.eps);
    visit("amsgrad", options.amsgrad);
  }
  if constexpr (std::is_same_v<Options, optim::AdamOptions>) {
    visit("decoupled_weight_decay", options.decoupled_weight_decay);
  }
}

using Betas = std::array<double, 2>;

Json option_to_json(bool option) { return option; }
Json option_to_json(double option) { return real_to_json(option); }
Json option_to_json(const Betas& option) { return {{"tuple", reals_to_json(option)}}; }

void read_option(const Json& options, const std::string& name, bool& option) {
  option = field(options, name, Json::value_t::boolean).get<bool>();
}
void read_option(const Json& options, const std::string& name, double& option) {
  option = real_from_json(field(options, name));
}
void read_option(const Json& options, const std::string& name, Betas& option) {
  const Json& saved = field(options, name);
  const std::vector<double> values = reals_from_json(saved.is_array() ? saved : field(saved, "tuple"), name, 2);
  option = {values[0], values[1]};
}

Json save_param_states(const std::vector<optim::ParamState>& states, TensorsByName& tensors) {
  Json list = Json::array();
  for (std::size_t i = 0; i < states.size(); ++i) {
    Json& entry = list.emplace_back(Json::object());
    for (const auto& [key, tensor] : states[i]) {
      const std::string name = fmt::format("{}/{}", i, key);
      entry[key] = {{"tensor", name}};
      tensors[name] = tensor;
    }
  }
  return list;
}

std::vector<optim::ParamState> read_param_states(const Json& list, const TensorsByName& tensors,
                                                 const std::vector<Tensor>& params) {
  check_same("the number of parameters", list.size(), params.size());
  std::vector<optim::ParamState> states(params.size());
  for (std::size_t i = 0; i < params.size(); ++i) {
    SAMEBITS_CHECK_AS(ValueError, list[i].is_object(), "expected a parameter's state, got {}", shown(list[i]));
    for (const auto& item : list[i].items()) {
      const auto name = field(item.value(), "tensor", Json::value_t::string).get<std::string>();
      const auto saved = tensors.find(name);
      SAMEBITS_CHECK_AS(ValueError, saved != tensors.end(), "the checkpoint lacks the tensor {}", shown(name));
      if (item.key() != optim::kStepName) check_alike(name, saved->second, params[i]);
      states[i][item.key()] = saved->second;
    }
  }
  optim::OptimizerState().load(params, states);
  return states;
}

template <class Options>
class OptimizerCodec final : public PartCodec {
 public:
  explicit OptimizerCodec(optim::Optimizer<Options>& optimizer) : optimizer_(&optimizer) {}

  std::string kind() const override { return "optimizer"; }

  nn::NamedTensors trainable() const override {
    nn::NamedTensors tensors;
    for (const Tensor& param : params()) tensors.emplace_back(std::to_string(tensors.size()), param);
    return tensors;
  }

  void save(Json& record, TensorsByName& tensors) const override {
    record.update({{"class", kClass}, {"sizes", sizes()}, {"groups", Json::array()}});
    auto state = optimizer_->state_dict();
    for (Options& options : state.param_groups) {
      Json& group = record["groups"].emplace_back(Json::object());
      visit_options(options, [&](const char* name, const auto& option) { group[name] = option_to_json(option); });
    }
    record["state"] = save_param_states(state.state, tensors);
  }

  void prepare(const Json& record, const TensorsByName& tensors, Restoration& restoration) const override {
    check_same("the class", field(record, "class"), kClass);
    check_same("the number of parameters in each group", field(record, "sizes"), sizes());
    const Json& groups = field(record, "groups", Json::value_t::array);
    check_same("the number of groups", groups.size(), optimizer_->param_groups().size());
    typename optim::Optimizer<Options>::StateDict state;
    for (const Json& group : groups) {
      Options& options = state.param_groups.emplace_back();
      visit_options(options, [&](const char* name, auto& option) { read_option(group, name, option); });
      optim::check_options(options);
    }
    state.state = read_param_states(field(record, "state", Json::value_t::array), tensors, params());
    restoration.steps.emplace_back([optimizer = optimizer_, state] { optimizer->load_state_dict(state); });
  }

 private:
  static constexpr const char* kClass = std::is_same_v<Options, optim::SGDOptions>    ? "SGD"
                                        : std::is_same_v<Options, optim::AdamOptions> ? "Adam"
                                                                                      : "AdamW";

  std::vector<Tensor> params() const {
    std::vector<Tensor> all;
    for (const auto& group : optimizer_->param_groups())
      all.insert(all.end(), group.params.begin(), group.params.end());
    return all;
  }

  Json sizes() const {
    Json list = Json::array();
    for (const auto& group : optimizer_->param_groups()) list.push_back(group.params.size());
    return list;
  }

  optim::Optimizer<Options>* optimizer_;
};

}  // namespace
}  // namespace internal

template <class Options>
CheckpointPart::CheckpointPart(optim::Optimizer<Options>& optimizer)
    : codec_(std::make_shared<internal::OptimizerCodec<Options>>(optimizer)) {}

template CheckpointPart::CheckpointPart(optim::SGD&);
template CheckpointPart::CheckpointPart(optim::Adam&);
template CheckpointPart::CheckpointPart(optim::AdamW&);

}  // namespace samebits
