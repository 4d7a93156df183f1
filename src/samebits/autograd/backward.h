#pragma once

// Reverse-mode differentiation. Gradients are added in an order that the dataflow graph alone decides; see
// docs/reference/numerics.md. A pass that throws leaves every .grad as it was.

#include <functional>
#include <optional>
#include <vector>

#include "samebits/core/thread_state.h"
#include "samebits/tensor/tensor.h"

namespace samebits {
namespace autograd {

struct BackwardOptions {
  // Keep the saved values for another pass. By default, exactly if create_graph is set.
  std::optional<bool> retain_graph = {};
  // Record the pass itself, so that its gradients can be differentiated.
  bool create_graph = false;
};

// Adds the gradient of `roots` to each leaf's grad(), or only to that of `inputs` if any are given. `gradients` is
// empty or has one entry a root; an absent or undefined one is 1, for a root with one element.
//
// Hooks and custom functions run on the calling thread, in its state but for grad mode, which is `create_graph`.
// Threads may add to the same leaves at once, but then the order of those sums is theirs.
void backward(const std::vector<Tensor>& roots, const std::vector<Tensor>& gradients = {}, BackwardOptions options = {},
              const std::vector<Tensor>& inputs = {});

// Returns the gradients of `inputs` instead. One that the roots do not depend on is an error, or undefined if allowed.
std::vector<Tensor> grad(const std::vector<Tensor>& roots, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& gradients = {}, BackwardOptions options = {},
                         bool allow_unused = false);

// From a hook or a custom function's backward: runs `callback` once that pass has stored its gradients.
void queue_callback(std::function<void()> callback);

// Ops recorded meanwhile remember the line that called them. With `check_nan`, a backward pass evaluates each gradient
// as it goes, and the first NaN is an error that names the op and that line.
class DetectAnomalyGuard : ContextGuard {
 public:
  explicit DetectAnomalyGuard(bool enabled = true, bool check_nan = true)
      : ContextGuard([&](ThreadContext& context) {
          context.detect_anomaly = enabled;
          context.anomaly_checks_nan = check_nan;
        }) {}
};

}  // namespace autograd

inline void backward(const Tensor& root, const Tensor& gradient = {}, autograd::BackwardOptions options = {}) {
  autograd::backward({root}, {gradient}, options);
}

}  // namespace samebits
