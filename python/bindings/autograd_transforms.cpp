// Forward mode, anomaly mode, checkpointing, and what samebits.func asks of the tape.

#include <unordered_set>

#include "autograd.h"
#include "registry.h"
#include "samebits/autograd/backward.h"
#include "samebits/autograd/checkpoint.h"
#include "samebits/autograd/forward_ad.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tangent.h"
#include "thread_state.h"

namespace samebits::python {
namespace {

StateChange enter_dual_level() {
  const auto open = [](ThreadContext& context) { context.dual_level = forward_ad::open_level(); };
  return StateChange::enter<ContextGuard>(StateChange::kNothing, open);
}

void close_dual_level() {
  if (const std::shared_ptr<DualLevel> level = thread_context().dual_level) level->close();
}

nb::object unpack_dual(const Tensor& tensor) {
  const auto [primal, tangent] = forward_ad::unpack_dual(tensor);
  return to_python(std::vector{primal, tangent});
}

nb::object run_checkpointed(nb::handle function) {
  return checkpoint([&] {
    const PythonCallGuard python;
    return function();
  });
}

// Whether the gradient of any of `tensors`, or of its tangent, would reach a leaf that is not among `known`.
bool reaches_other_leaves(const std::vector<Tensor>& tensors, const std::vector<Tensor>& known) {
  std::unordered_set<const void*> seen;
  for (const Tensor& tensor : known) seen.insert(&tensor.impl());
  std::vector<Edge> pending;
  for (const Tensor& tensor : tensors) {
    pending.push_back(gradient_edge(tensor));
    if (const Tangent* tangent = tangent_of(tensor)) pending.push_back(gradient_edge(tangent->value));
  }
  while (!pending.empty()) {
    const Edge edge = std::move(pending.back());
    pending.pop_back();
    if (edge.leaf != nullptr && !seen.contains(edge.leaf.get())) return true;
    if (edge.node == nullptr || !seen.insert(edge.node.get()).second) continue;
    for (const TapeNode::Input& input : edge.node->inputs) pending.push_back(input.edge);
  }
  return false;
}

}  // namespace

void bind_autograd_transforms(Registry& registry) {
  registry.module().def("_enter_dual_level", enter_dual_level);
  registry.define(kFunction, "_close_dual_level()", close_dual_level);
  registry.define(kFunction, "make_dual(tensor, tangent)", forward_ad::make_dual);
  registry.define(kFunction, "unpack_dual(tensor) -> tuple[Tensor, Tensor | None]", unpack_dual);

  registry.module().def("_enter_anomaly_mode", [](bool enabled, bool check_nan) {
    return StateChange::enter<autograd::DetectAnomalyGuard>(StateChange::kAnomalyMode, enabled, check_nan);
  });
  registry.define(kFunction, "is_anomaly_enabled()", [] { return thread_context().detect_anomaly; });

  registry.define(kFunction, "_run_checkpointed(function) -> object", run_checkpointed);
  registry.define(kFunction, "_reaches_other_leaves(tensors, known)", reaches_other_leaves);
}

}  // namespace samebits::python
