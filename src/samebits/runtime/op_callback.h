#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "samebits/core/origin.h"
#include "samebits/core/thread_state.h"

namespace samebits {

struct OpEvent {
  std::string name;
  std::shared_ptr<const Origin> origin;  // null for a kernel whose ops no callback saw
  std::chrono::steady_clock::time_point begin;
  std::chrono::steady_clock::time_point end;
};

// Watches the threads that have it in their state, while its layer is in their dispatch set. Several threads may call
// it at once. It must not run ops.
class OpCallback {
 public:
  virtual ~OpCallback() = default;
  virtual DispatchLayer layer() const { return DispatchLayer::Profiler; }
  // An op was recorded. The ops that it is made of are not reported.
  virtual void on_op(const OpEvent& /*event*/) noexcept {}
  // A kernel of a plan ran. A fused one has the origin of its product or reduction, or else of its last op.
  virtual void on_kernel(const OpEvent& /*event*/) noexcept {}
};

// Adds a callback and includes its layer.
class OpCallbackGuard : ContextGuard {
 public:
  explicit OpCallbackGuard(const std::shared_ptr<OpCallback>& callback)
      : ContextGuard([&](ThreadContext& context) { context.op_callbacks.push_back(callback); }),
        included_(callback->layer()) {}

 private:
  IncludeLayersGuard included_;
};

namespace runtime {

// Whether any callback of this thread could be due.
inline bool is_observed() { return !(dispatch_set() - DispatchLayer::Autograd).empty(); }
void notify(void (OpCallback::*hook)(const OpEvent&) noexcept, const OpEvent& event);

// The origin of an op that this thread calls now.
std::shared_ptr<const Origin> current_origin(std::string_view op);

}  // namespace runtime
}  // namespace samebits
