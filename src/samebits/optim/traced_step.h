#pragma once

// Shows one built-in step to a trace, as one op for each parameter. Not part of the public interface.

#include <string>
#include <vector>

#include "samebits/optim/state.h"
#include "samebits/tensor/tracing.h"

namespace samebits::optim {

class TracedStep {
 public:
  // Call it before the step, for every parameter, with the options as text.
  void add(const Tensor& param, const OptimizerState& state, std::string_view optimizer, const std::string& options);
  // Call it after the last add(), before anything is updated.
  void begin(const OptimizerState& state);
  // Call it once the step has committed.
  void end(const OptimizerState& state);

 private:
  struct Update {
    Tensor param;
    std::string kind;
    std::string attributes;
    std::vector<tracing::Memo> operands;  // none if the parameter stays as it is, or the step has no detail
  };

  tracing::StepScope scope_;
  std::vector<Update> updates_;
};

}  // namespace samebits::optim
