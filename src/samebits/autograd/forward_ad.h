#pragma once

// Forward-mode differentiation. A dual tensor carries a tangent, and each op on it gives its result one, on any thread
// whose forward-grad mode is on. Tangents can be differentiated in reverse mode and gradients in forward mode, but
// levels do not nest.

#include <memory>

#include "samebits/core/thread_state.h"
#include "samebits/tensor/tensor.h"

namespace samebits::forward_ad {

// A new level for this thread's context. Throws if it is within an open one.
std::shared_ptr<DualLevel> open_level();

// When it ends, all the tangents made within it vanish.
class DualLevelGuard : ContextGuard {
 public:
  DualLevelGuard() : ContextGuard([](ThreadContext& context) { context.dual_level = open_level(); }) {}
  ~DualLevelGuard();

 private:
  std::shared_ptr<DualLevel> level_ = thread_context().dual_level;
};

// A copy of `primal` with a tangent of its shape. Needs a level.
Tensor make_dual(const Tensor& primal, const Tensor& tangent);

struct UnpackedDual {
  Tensor primal;
  Tensor tangent;  // undefined if there is none
};
UnpackedDual unpack_dual(const Tensor& tensor);

}  // namespace samebits::forward_ad
