#pragma once

#include <memory>
#include <span>
#include <vector>

#include "samebits/tensor/tape.h"

namespace samebits {

// Dropping the handle leaves the hook in place.
class RemovableHandle {
 public:
  explicit RemovableHandle(std::weak_ptr<HookSlot> slot) : slot_(std::move(slot)) {}
  void remove() const;

 private:
  std::weak_ptr<HookSlot> slot_;
};

// Calls `hook` with the finished gradient of the tensor's present value, after the hooks registered before it. A leaf's
// hooks run once the whole tape has been walked, before any grad() changes.
RemovableHandle register_hook(const Tensor& tensor, GradientHook hook);

namespace autograd {
// Passes each defined gradient through the hooks of its output.
void run_hooks(const std::vector<std::shared_ptr<HookSlot>>& hooks, std::span<Tensor> gradients);
}  // namespace autograd

}  // namespace samebits
