#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits::optim {

// What an optimizer remembers about one parameter, under PyTorch's names. "step" is an int64 tensor without dimensions;
// every other entry has the parameter's shape and dtype.
using ParamState = std::map<std::string, Tensor, std::less<>>;
inline constexpr std::string_view kStepName = "step";

class OptimizerState {
 public:
  // Empty before the parameter's first step. The tensors are the live ones.
  ParamState get(const Tensor& param) const;
  // Replaces all state by copies of `states`, one a parameter, converted to its dtype. Changes nothing if it throws.
  void load(const std::vector<Tensor>& params, const std::vector<ParamState>& states);

 private:
  friend class Step;
  struct Entry {
    Tensor param;  // keeps the key's address from being reused
    ParamState state;
  };
  using Entries = std::map<const TensorImpl*, Entry>;
  Entries entries_;
};

}  // namespace samebits::optim
