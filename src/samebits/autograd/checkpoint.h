#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "samebits/core/function_ref.h"

namespace samebits {
namespace autograd {
void run_checkpointed(FunctionRef<void()> function);
}

// Activation checkpointing: calls `function` once, and keeps none of the values that the tape saves within it. The
// backward pass computes them again from a record of its graph, with the inputs and draws that it had then. The tape
// is the same as without, so no bit changes, and no code or side effect runs twice.
//
// A checkpoint within another adds nothing, and work that `function` hands to other threads keeps its values.
template <class Function>
auto checkpoint(const Function& function) {
  if constexpr (std::is_void_v<decltype(function())>) {
    autograd::run_checkpointed(function);
  } else {
    std::optional<decltype(function())> result;
    autograd::run_checkpointed([&] { result.emplace(function()); });
    return *std::move(result);
  }
}

}  // namespace samebits
