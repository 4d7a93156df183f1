#include "samebits/autograd/hooks.h"

#include <utility>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/tensor/impl.h"

namespace samebits {

void RemovableHandle::remove() const {
  if (const auto slot = slot_.lock()) slot->hook = nullptr;
}

RemovableHandle register_hook(const Tensor& tensor, GradientHook hook) {
  SAMEBITS_CHECK(tensor.requires_grad(), "register_hook: expected a tensor that requires grad");
  SAMEBITS_CHECK(hook != nullptr, "register_hook: expected a function");
  const Edge edge = gradient_edge(tensor);
  auto& hooks = edge.node != nullptr ? edge.node->hooks : edge.leaf->leaf_hooks;
  std::erase_if(hooks, [](const auto& slot) { return slot->hook == nullptr; });
  hooks.push_back(std::make_shared<HookSlot>(HookSlot{edge.output, std::make_shared<GradientHook>(std::move(hook))}));
  return RemovableHandle(hooks.back());
}

void autograd::run_hooks(const std::vector<std::shared_ptr<HookSlot>>& hooks, std::span<Tensor> gradients) {
  // Copies throughout, since a hook may add or remove hooks.
  for (const std::shared_ptr<HookSlot>& slot : std::vector(hooks)) {
    const std::shared_ptr<const GradientHook> hook = slot->hook;
    Tensor& gradient = gradients[slot->output];
    if (hook == nullptr || !gradient.defined()) continue;
    // Other tensors may share this gradient, and the hook may write to it or keep it.
    const Tensor given = clone(gradient);
    const ThreadLocalStateGuard keep_state(ThreadLocalState::capture());
    const CurrentGpuGuard current(gradient.device());
    const Tensor returned = (*hook)(given);
    const Tensor& replacement = returned.defined() ? returned : given;
    SAMEBITS_CHECK(replacement.shape() == gradient.shape() && replacement.dtype() == gradient.dtype(),
                   "register_hook: expected the hook to return {}{} like the gradient, got {}{}",
                   to_string(gradient.dtype()), to_string(gradient.shape()), to_string(replacement.dtype()),
                   to_string(replacement.shape()));
    SAMEBITS_CHECK(replacement.device() == gradient.device(),
                   "register_hook: expected the hook to return a tensor on {} like the gradient, got one on {}",
                   to_string(gradient.device()), to_string(replacement.device()));
    gradient = clone(replacement);
  }
}

}  // namespace samebits
