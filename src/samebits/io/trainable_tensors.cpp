#include "samebits/io/trainable_tensors.h"

#include <algorithm>
#include <array>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/io/part_codec.h"
#include "samebits/tensor/pending_gradient.h"

namespace samebits::internal {
namespace {

constexpr std::array kAfterStepNames{"dropped", "zeroed", "kept"};  // in the order of AfterStep

// A part's tensors are PART/NAME, and those among the values are /NAME.
std::string gradient_name(const std::string& name) { return "//grad/" + name; }

bool is_optimizer(const Json& state, const std::string& part) {
  return field(field(field(state, "parts"), part), "kind") == "optimizer";
}

// The tensors as PART/NAME, of the optimizers or of the other parts.
nn::NamedTensors full_names(const TrainableTensors& parts, const Json& state, bool of_optimizers) {
  nn::NamedTensors all;
  for (const auto& [part, tensors] : parts) {
    if (is_optimizer(state, part) != of_optimizers) continue;
    for (const auto& [name, tensor] : tensors) all.emplace_back(fmt::format("{}/{}", part, name), tensor);
  }
  return all;
}

using FirstNames = std::map<const TensorImpl*, std::string>;

FirstNames first_names(const nn::NamedTensors& tensors) {
  FirstNames names;
  for (const auto& [name, tensor] : tensors) names.emplace(&tensor.impl(), name);
  return names;
}

// An optimizer's state goes by position, so another order of equally shaped parameters would pass unnoticed.
void check_trained(const std::string& optimizer, const nn::NamedTensors& params, const Json& saved,
                   const nn::NamedTensors& owned) {
  check_same("the number of parameters", saved.size(), params.size());
  const TensorsByName by_name(owned.begin(), owned.end());
  for (std::size_t i = 0; i < params.size(); ++i) {
    const auto expected = saved[i].is_string() ? by_name.find(saved[i].get<std::string>()) : by_name.end();
    if (expected == by_name.end() || expected->second.is_same(params[i].second)) continue;
    const FirstNames names = first_names(owned);
    const auto present = names.find(&params[i].second.impl());
    fail<ValueError>("part {}: parameter {} is {} in the checkpoint, but {} in this run", shown(optimizer), i,
                     shown(saved[i]), present != names.end() ? shown(present->second) : "no part's tensor");
  }
}

PendingGradient read_gradient(const std::string& name, const Tensor& tensor, const Json& after_step,
                              const CheckpointFile& file) {
  const auto* const known = std::find_if(kAfterStepNames.begin(), kAfterStepNames.end(),
                                         [&](const char* text) { return after_step == text; });
  SAMEBITS_CHECK_AS(ValueError, known != kAfterStepNames.end(), "cannot read {} as the kind of the gradient of {}",
                    shown(after_step), shown(name));
  const auto saved = file.tensors.find(gradient_name(name));
  SAMEBITS_CHECK_AS(ValueError, saved != file.tensors.end(), "the checkpoint lacks the gradient of {}", shown(name));
  check_alike(saved->first, saved->second, tensor);
  return {saved->second.to(tensor.device()), static_cast<AfterStep>(known - kAfterStepNames.begin())};
}

}  // namespace

void save_trainable(const TrainableTensors& parts, CheckpointFile& file) {
  const FloatEnvironmentGuard environment;
  Json state = parse_json_object(file.state, "the state");
  nn::NamedTensors saved = full_names(parts, state, false);
  const FirstNames owners = first_names(saved);
  for (auto& entry : full_names(parts, state, true)) {
    if (!owners.contains(&entry.second.impl())) saved.push_back(std::move(entry));
  }
  Json& gradients = state["gradients"] = Json::object();
  for (const auto& [name, tensor] : saved) {
    const PendingGradient gradient = pending_gradient(tensor);
    if (!gradient.value.defined()) continue;
    gradients[name] = kAfterStepNames.at(static_cast<std::size_t>(gradient.after_step));
    SAMEBITS_CHECK_AS(ValueError, file.tensors.emplace(gradient_name(name), gradient.value).second,
                      "the name {} is needed for a gradient", shown(gradient_name(name)));
  }
  for (const auto& [part, tensors] : parts) {
    if (!is_optimizer(state, part)) continue;
    Json& trained = state["parts"][part]["parameters"] = Json::array();
    for (const auto& entry : tensors) {
      const auto owner = owners.find(&entry.second.impl());
      trained.push_back(owner != owners.end() ? Json(owner->second) : Json());
    }
  }
  file.state = state.dump();
}

std::function<void()> prepare_trainable(const TrainableTensors& parts, const CheckpointFile& file) {
  const FloatEnvironmentGuard environment;
  const Json state = parse_json_object(file.state, "the state");
  nn::NamedTensors all = full_names(parts, state, false);
  for (const auto& [part, tensors] : parts) {
    const Json& record = state["parts"][part];
    if (record.contains("parameters"))
      check_trained(part, tensors, field(record, "parameters", Json::value_t::array), all);
  }
  for (auto& entry : full_names(parts, state, true)) all.push_back(std::move(entry));

  const Json saved = state.contains("gradients") ? field(state, "gradients", Json::value_t::object) : Json::object();
  std::map<const TensorImpl*, std::pair<Tensor, PendingGradient>> gradients;
  for (const auto& [name, tensor] : all) {
    auto& entry = gradients.try_emplace(&tensor.impl(), tensor, PendingGradient()).first->second;
    if (saved.contains(name)) entry.second = read_gradient(name, tensor, saved[name], file);
  }
  return [gradients = std::move(gradients)] {
    for (const auto& entry : gradients) restore_gradient(entry.second.first, entry.second.second);
  };
}

}  // namespace samebits::internal
