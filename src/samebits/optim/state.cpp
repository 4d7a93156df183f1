#include "samebits/optim/state.h"

#include "samebits/core/check.h"
#include "samebits/core/thread_state.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/tensor/tracing.h"

namespace samebits::optim {
namespace {

// PyTorch counts steps in float32, so any dtype is taken.
Tensor loaded_step(std::size_t position, const Tensor& value) {
  SAMEBITS_CHECK_AS(ValueError, value.numel() == 1,
                    "load_state_dict: expected one number as the step of parameter {}, got shape {}", position,
                    to_string(value.shape()));
  constexpr std::int64_t kMostSteps = std::int64_t{1} << 53;
  const Scalar given = tracing::unrecorded_item(value);
  const std::int64_t count = given.to_int();
  SAMEBITS_CHECK_AS(ValueError, count >= 0 && count <= kMostSteps && static_cast<double>(count) == given.to_double(),
                    "load_state_dict: expected a count as the step of parameter {}, got {}", position,
                    given.to_string());
  return tensor(std::vector{count}, {}, Device::Cpu);
}

Tensor loaded_values(std::size_t position, std::string_view name, const Tensor& value, const Tensor& param) {
  SAMEBITS_CHECK_AS(ValueError, value.shape() == param.shape(),
                    "load_state_dict: {} of parameter {} has shape {}, but the parameter has shape {}", name, position,
                    to_string(value.shape()), to_string(param.shape()));
  return clone(to(value, param.device(), param.dtype()));
}

}  // namespace

ParamState OptimizerState::get(const Tensor& param) const {
  const auto found = entries_.find(&param.impl());
  return found == entries_.end() ? ParamState{} : found->second.state;
}

void OptimizerState::load(const std::vector<Tensor>& params, const std::vector<ParamState>& states) {
  SAMEBITS_CHECK_AS(ValueError, params.size() == states.size(),
                    "load_state_dict: expected the state of {} parameters, got that of {}", params.size(),
                    states.size());
  const NoGradGuard untracked;
  Entries loaded;
  for (std::size_t i = 0; i < params.size(); ++i) {
    Entry& entry = loaded[&params[i].impl()];
    entry.param = params[i];
    for (const auto& [name, value] : states[i]) {
      entry.state[name] = name == kStepName ? loaded_step(i, value) : loaded_values(i, name, value, params[i]);
    }
  }
  entries_.swap(loaded);
}

}  // namespace samebits::optim
