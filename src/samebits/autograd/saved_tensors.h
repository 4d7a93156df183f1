#pragma once

#include <functional>
#include <memory>

#include "samebits/core/thread_state.h"
#include "samebits/tensor/tensor.h"

namespace samebits {

// Decides how the tape keeps the values that derivatives read.
struct SavedTensorHooks {
  // Gets each value when it is saved, outside autograd, and returns a function that gives it back, in the same shape
  // and dtype, whenever a backward pass needs it. Whatever that function holds is dropped with the saved value.
  std::function<std::function<Tensor()>(const Tensor&)> pack;
};

namespace autograd {

// The innermost hooks apply, to what this thread and the work that carries its state save.
class SavedTensorHooksGuard : ContextGuard {
 public:
  explicit SavedTensorHooksGuard(const SavedTensorHooks& hooks)
      : ContextGuard(
            [&](ThreadContext& context) { context.saved_tensor_hooks = std::make_shared<SavedTensorHooks>(hooks); }) {}
};

}  // namespace autograd
}  // namespace samebits
