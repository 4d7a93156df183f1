#pragma once

// What the update rules are written over. Not part of the public interface.

#include <cstdint>
#include <string_view>

#include "samebits/core/thread_state.h"
#include "samebits/optim/state.h"
#include "samebits/tensor/write.h"

namespace samebits::optim {

// One optimizer step. It notes new values of parameters and state, and changes nothing until commit() succeeds.
class Step {
 public:
  Step(std::string_view optimizer, OptimizerState& state)
      : optimizer_(optimizer), state_(state), next_(state.entries_) {}

  // Whether no earlier step has left state for the parameter.
  bool is_first(const Tensor& param) const;
  // Counts this step for the parameter, and returns its number, from 1.
  std::int64_t count(const Tensor& param);
  // The parameter's state tensor of this name, which starts as zeros.
  Tensor state(const Tensor& param, std::string_view name);
  void write(const Tensor& target, const Tensor& value) { writes_.write(optimizer_, target, value); }

  // Any temporary that is still alive would be evaluated and kept, so call this once all are gone.
  void commit();

 private:
  Tensor find_or_start(const Tensor& param, std::string_view name, const Shape& shape, DType dtype);

  std::string_view optimizer_;
  OptimizerState& state_;
  OptimizerState::Entries next_;
  NoGradGuard untracked_;
  Transaction writes_;
};

// Refuses a negative, infinite or NaN hyper-parameter.
void check_not_negative(std::string_view optimizer, std::string_view name, double value);

}  // namespace samebits::optim
