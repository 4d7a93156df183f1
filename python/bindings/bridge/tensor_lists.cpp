// Quick tests of the lists that optimizers and clipping take at every step. A no only means that slower tests decide.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "bridge/bridge.h"
#include "bridge/pytorch.h"
#include "samebits/ops/table/table.h"

namespace samebits::python {
namespace {

// Nothing for a subclass, or unless it has real floating-point elements in the CPU's memory.
std::optional<aten::TensorRef> simple_floats(nb::handle tensor) {
  if (!is_plain_tensor(tensor)) return std::nullopt;
  try {
    aten::TensorRef found = describe_tensor(tensor);
    const bool is_float = found.type.code == aten::ScalarType::kFloat || found.type.code == aten::ScalarType::kBFloat;
    return is_float && found.data != nullptr ? std::optional(std::move(found)) : std::nullopt;
  } catch (const table::NotCovered&) {
    return std::nullopt;
  }
}

bool are_floats_of_one_dtype(const nb::list& tensors) {
  std::optional<aten::ScalarType> type;
  for (const nb::handle tensor : tensors) {
    const std::optional<aten::TensorRef> found = simple_floats(tensor);
    if (!found || found->type != type.value_or(found->type)) return false;
    type = found->type;
  }
  return type.has_value();
}

bool are_floats_apart(const nb::list& tensors) {
  std::vector<std::pair<std::uintptr_t, std::size_t>> spans;
  spans.reserve(tensors.size());
  for (const nb::handle tensor : tensors) {
    const std::optional<aten::TensorRef> found = simple_floats(tensor);
    if (!found) return false;
    spans.emplace_back(reinterpret_cast<std::uintptr_t>(found->data), found->span_bytes());
  }
  std::sort(spans.begin(), spans.end());
  const auto overlap = [](const auto& earlier, const auto& later) {
    return earlier.first + earlier.second > later.first;
  };
  return std::adjacent_find(spans.begin(), spans.end(), overlap) == spans.end();
}

}  // namespace

void bind_bridge_tensor_lists(nb::module_& module) {
  module.def("_are_floats_of_one_dtype", are_floats_of_one_dtype,
             nb::sig("def _are_floats_of_one_dtype(tensors: list[typing.Any], /) -> bool"));
  module.def("_are_floats_apart", are_floats_apart,
             nb::sig("def _are_floats_apart(tensors: list[typing.Any], /) -> bool"));
}

}  // namespace samebits::python
