// The autograd layer of the gate: it puts ops on the tape and gives them tangents.

#include <algorithm>

#include "samebits/autograd/recording.h"
#include "samebits/core/check.h"
#include "samebits/core/recycling.h"
#include "samebits/runtime/op_callback.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/op_traits.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace autograd {
namespace {

const Rule& find_rule(std::string_view op) {
  const std::optional<Rule>& rule = traits_of(op).rule;
  if (!rule) fail("{}: this op has no derivative", op);
  return *rule;
}

Reads values_read(const TapeNode& node) {
  if (node.rule == nullptr) return kAllInputs;
  Reads reads = node.rule->joint_reads;
  for (std::size_t i = 0; i < std::min(node.rule->partials.size(), node.inputs.size()); ++i) {
    if (node.inputs[i].edge) reads |= node.rule->partials[i].reads;
  }
  return reads;
}

void put_on_tape(const std::shared_ptr<TapeNode>& node, Inputs inputs, std::span<const Tensor> outputs) {
  const Reads reads = values_read(*node);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const bool is_read = (reads & kAllInputs) == kAllInputs || (i < 3 && (reads >> i & 1) != 0);
    if (is_read && inputs[i].defined()) node->inputs[i].saved = save(node->name, inputs[i]);
  }
  if ((reads & kResult) != 0) node->extras.push_back({save(node->name, outputs[0]), 0, {}});
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].impl().history = {node, i, nullptr};
}

class AutogradLayer final : public Layer {
 public:
  void record(const OpCall& call, std::span<const Tensor> outputs) override {
    const bool with_tangents = needs_tangent(call.inputs);
    const std::shared_ptr<TapeNode> node = describe_call(call, outputs.size());
    if (call.formula == nullptr) node->rule = &find_rule(call.name);
    // The tape comes first, so that a tangent which reads the result can be differentiated.
    if (needs_gradient(call.inputs)) put_on_tape(node, call.inputs, outputs);
    if (!with_tangents) return;
    propagate_tangents(*node, call.inputs, outputs);
    if (!node->extras.empty()) node->extras[0].saved.tangent = outputs[0].impl().tangent;
  }
};

}  // namespace

std::shared_ptr<TapeNode> describe_call(const OpCall& call, std::size_t output_count) {
  // Settling an input may record a node, which has to be older than this one.
  std::vector<TapeNode::Input> inputs;
  inputs.reserve(call.inputs.size());
  for (const Tensor& input : call.inputs) {
    inputs.push_back(input.defined()
                         ? TapeNode::Input{gradient_edge(input), input.shape(), input.dtype(), {}, input.device()}
                         : TapeNode::Input{});
  }
  auto node = make_recycled<TapeNode>();
  node->name = call.name;
  node->attributes = Attributes(call.attributes);
  node->inputs = std::move(inputs);
  node->output_count = output_count;
  if (call.formula != nullptr) node->formula = *call.formula;
  if (tracing::is_on()) node->origin = tracing::origin(call.name, call.inputs);
  if (node->origin == nullptr && (runtime::is_observed() || thread_context().detect_anomaly)) {
    node->origin = runtime::current_origin(call.name);
  }
  return node;
}

ThreadLocalState private_recording_state() {
  ThreadLocalState state = ThreadLocalState::capture();
  ThreadModes& modes = state.modes;
  modes.autograd = AutogradState().with_forward_grad_enabled(modes.tracks_tangents());
  modes.included = modes.included | DispatchLayer::Autograd;
  modes.excluded = modes.excluded - DispatchLayer::Autograd;
  if (thread_context().saved_tensor_hooks != nullptr) {
    auto context = std::make_shared<ThreadContext>(thread_context());
    context->saved_tensor_hooks = nullptr;
    state.context = std::move(context);
  }
  return state;
}

}  // namespace autograd

Layer& autograd_layer() {
  static auto* const layer = new autograd::AutogradLayer;
  return *layer;
}

}  // namespace samebits
