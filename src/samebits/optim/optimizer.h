#pragma once

// SGD, Adam and AdamW. docs/guides/training.md has their formulas.

#include <array>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "samebits/optim/state.h"
#include "samebits/tensor/tensor.h"

namespace samebits::optim {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  bool maximize = false;
};

struct AdamOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool amsgrad = false;
  bool maximize = false;
  bool decoupled_weight_decay = false;
};

struct AdamWOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool amsgrad = false;
  bool maximize = false;
};

template <class Options>
struct ParamGroup {
  std::vector<Tensor> params;
  Options options;
};

// Refuses bad hyper-parameters, tensors that are not leaves, and a parameter given twice.
template <class Options>
void check_groups(const std::vector<ParamGroup<Options>>& groups);

// Updates and evaluates each parameter that has a gradient. If it throws, parameters and state are as they were.
template <class Options>
void step_groups(const std::vector<ParamGroup<Options>>& groups, OptimizerState& state);

template <class Options>
class Optimizer {
 public:
  struct StateDict {
    std::vector<ParamState> state;  // for each parameter, in the groups' order
    std::vector<Options> param_groups;
  };

  explicit Optimizer(std::vector<Tensor> params, const Options& defaults = {});
  // A copy would share the state's tensors.
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  Optimizer(Optimizer&&) noexcept = default;
  Optimizer& operator=(Optimizer&&) noexcept = default;
  ~Optimizer() = default;

  void add_param_group(std::vector<Tensor> params) { add_param_group(std::move(params), defaults_); }
  void add_param_group(std::vector<Tensor> params, const Options& options);
  // Options may be changed between steps.
  std::vector<ParamGroup<Options>>& param_groups() { return groups_; }
  const std::vector<ParamGroup<Options>>& param_groups() const { return groups_; }
  ParamState state(const Tensor& param) const { return state_.get(param); }

  void zero_grad(bool set_to_none = true) const;
  void step() { step_groups(groups_, state_); }
  // Runs `closure` in grad mode first, and returns its result.
  Tensor step(const std::function<Tensor()>& closure);

  // As in PyTorch, the tensors are the live ones, which later steps change.
  StateDict state_dict() const;
  // Copies. Changes nothing if it throws.
  void load_state_dict(const StateDict& saved);

 private:
  Options defaults_;
  std::vector<ParamGroup<Options>> groups_;
  OptimizerState state_;
};

using SGD = Optimizer<SGDOptions>;
using Adam = Optimizer<AdamOptions>;
using AdamW = Optimizer<AdamWOptions>;

}  // namespace samebits::optim
