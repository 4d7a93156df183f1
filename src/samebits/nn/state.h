#pragma once

// Changes to many of a model's tensors at once, for modules in any language.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits::nn {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

struct IncompatibleKeys {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

// Copies each of `given` into the target of its name, converting dtypes. Shapes must agree and, if `strict`, so must
// the sets of names. Changes nothing if it throws.
IncompatibleKeys load_tensors(const NamedTensors& targets, const NamedTensors& given, bool strict);

// Moves `tensors` and converts the floating-point ones, with their gradients, keeping their handles. Changes nothing if
// it throws.
void convert_tensors(const std::vector<Tensor>& tensors, std::optional<DType> dtype, std::optional<Device> device = {});

}  // namespace samebits::nn
