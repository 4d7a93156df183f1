#include "samebits/optim/optimizer.h"

#include <map>
#include <utility>

#include "samebits/autograd/zero_grad.h"
#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/core/thread_state.h"
#include "samebits/optim/rules.h"
#include "samebits/optim/traced_step.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/pending_gradient.h"

namespace samebits::optim {
namespace {

template <class Options>
std::vector<Tensor> params_of(const std::vector<ParamGroup<Options>>& groups) {
  std::vector<Tensor> params;
  for (const auto& group : groups) params.insert(params.end(), group.params.begin(), group.params.end());
  return params;
}

template <class Options>
std::string_view name_of(const std::vector<ParamGroup<Options>>& groups) {
  return name_of(groups.empty() ? Options{} : groups.front().options);
}

// Of two handles to the same elements only the later one's update would last, so their order would matter.
void check_params(std::string_view optimizer, const std::vector<Tensor>& params) {
  std::map<std::pair<const void*, std::int64_t>, std::size_t> positions;
  for (std::size_t i = 0; i < params.size(); ++i) {
    const Tensor& param = params[i];
    SAMEBITS_CHECK_AS(ValueError, param.defined(), "{}: parameter {} is an undefined tensor", optimizer, i);
    SAMEBITS_CHECK_AS(ValueError, param.is_leaf(), "{}: expected leaf tensors, but parameter {} is a result of {}",
                      optimizer, i, param.grad_fn_name());
    const void* owner = param.numel() > 0 ? static_cast<const void*>(param.impl().storage.get()) : &param.impl();
    const auto [earlier, is_new] = positions.try_emplace({owner, param.storage_offset()}, i);
    SAMEBITS_CHECK_AS(ValueError, is_new, "{}: expected each parameter once, but {} and {} have the same elements",
                      optimizer, earlier->second, i);
  }
}

template <class Options>
void update_all(const std::vector<ParamGroup<Options>>& groups, OptimizerState& state) {
  const tracing::Pause shown_as_whole_updates;
  Step step(name_of(groups), state);
  {
    // Even comparing a subnormal hyper-parameter with zero depends on the caller's flags.
    const FloatEnvironmentGuard environment;
    for (const auto& group : groups) {
      for (const Tensor& param : group.params) {
        if (param.grad().defined()) update(step, param, group.options);
      }
    }
  }
  step.commit();
  for (const auto& group : groups) {
    for (const Tensor& param : group.params) mark_gradient_spent(param);
  }
}

std::string options_text(const SGDOptions& options) {
  return tracing::format_arguments("lr={}, momentum={}, dampening={}, weight_decay={}, nesterov={}, maximize={}",
                                   options.lr, options.momentum, options.dampening, options.weight_decay,
                                   options.nesterov, options.maximize);
}

std::string options_text(const AdamOptions& options) {
  return tracing::format_arguments("lr={}, betas=({}, {}), eps={}, weight_decay={}, amsgrad={}, maximize={}",
                                   options.lr, options.betas[0], options.betas[1], options.eps, options.weight_decay,
                                   options.amsgrad, options.maximize);
}

std::string options_text(const AdamWOptions& options) { return options_text(as_adam(options)); }

}  // namespace

template <class Options>
void check_groups(const std::vector<ParamGroup<Options>>& groups) {
  for (const auto& group : groups) check_options(group.options);
  check_params(name_of(groups), params_of(groups));
}

template <class Options>
void step_groups(const std::vector<ParamGroup<Options>>& groups, OptimizerState& state) {
  check_groups(groups);
  if (!tracing::is_on()) return update_all(groups, state);
  TracedStep traced;
  for (const auto& group : groups) {
    const std::string options = options_text(group.options);
    for (const Tensor& param : group.params) traced.add(param, state, name_of(group.options), options);
  }
  traced.begin(state);
  update_all(groups, state);
  traced.end(state);
}

template <class Options>
Optimizer<Options>::Optimizer(std::vector<Tensor> params, const Options& defaults) : defaults_(defaults) {
  SAMEBITS_CHECK_AS(ValueError, !params.empty(), "{}: got an empty parameter list", name_of(defaults));
  add_param_group(std::move(params));
}

template <class Options>
void Optimizer<Options>::add_param_group(std::vector<Tensor> params, const Options& options) {
  std::vector<ParamGroup<Options>> groups = groups_;
  groups.push_back({std::move(params), options});
  check_groups(groups);
  groups_.swap(groups);
}

template <class Options>
void Optimizer<Options>::zero_grad(bool set_to_none) const {
  autograd::zero_grad(params_of(groups_), set_to_none);
}

template <class Options>
Tensor Optimizer<Options>::step(const std::function<Tensor()>& closure) {
  const GradModeGuard recording(true);
  Tensor loss = closure();
  step();
  return loss;
}

template <class Options>
auto Optimizer<Options>::state_dict() const -> StateDict {
  StateDict saved;
  for (const Tensor& param : params_of(groups_)) saved.state.push_back(state_.get(param));
  for (const auto& group : groups_) saved.param_groups.push_back(group.options);
  return saved;
}

template <class Options>
void Optimizer<Options>::load_state_dict(const StateDict& saved) {
  SAMEBITS_CHECK_AS(ValueError, saved.param_groups.size() == groups_.size(),
                    "load_state_dict: expected {} parameter groups, got {}", groups_.size(), saved.param_groups.size());
  for (const Options& options : saved.param_groups) check_options(options);
  state_.load(params_of(groups_), saved.state);
  for (std::size_t i = 0; i < groups_.size(); ++i) groups_[i].options = saved.param_groups[i];
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define SAMEBITS_INSTANTIATE(Options)                                                  \
  template void check_groups(const std::vector<ParamGroup<Options>>&);                 \
  template void step_groups(const std::vector<ParamGroup<Options>>&, OptimizerState&); \
  template class Optimizer<Options>;
// NOLINTEND(bugprone-macro-parentheses)
SAMEBITS_INSTANTIATE(SGDOptions)
SAMEBITS_INSTANTIATE(AdamOptions)
SAMEBITS_INSTANTIATE(AdamWOptions)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::optim
