// The autograd layer of the gate: it puts ops on the tape.

#include <utility>

#include "samebits/autograd/rule.h"
#include "samebits/core/check.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"

namespace samebits {
namespace autograd {
namespace {

const Rule& find_rule(std::string_view op) {
  // Never destroyed: other threads may still record at exit.
  static const Rules* const rules = [] {
    auto* all = new Rules;
    for (const auto add :
         {add_arithmetic_rules, add_function_rules, add_reduction_rules, add_movement_rules, add_network_rules}) {
      add(*all);
    }
    return all;
  }();
  const auto found = rules->find(op);
  SAMEBITS_CHECK(found != rules->end(), "{}: this op has no derivative", op);
  return found->second;
}

Reads values_read(const TapeNode& node) {
  if (node.rule == nullptr) return kAllInputs;
  Reads reads = node.rule->joint_reads;
  for (std::size_t i = 0; i < node.rule->partials.size(); ++i) {
    if (node.inputs[i].edge) reads |= node.rule->partials[i].reads;
  }
  return reads;
}

class AutogradLayer final : public Layer {
 public:
  void record(const OpCall& call, std::span<const Tensor> outputs) override {
    auto node = std::make_shared<TapeNode>();
    node->name = call.name;
    node->attrs = call.attrs;
    node->output_count = outputs.size();
    if (call.formula != nullptr) {
      node->formula = *call.formula;
    } else {
      node->rule = &find_rule(call.name);
    }
    node->inputs.reserve(call.inputs.size());
    for (const Tensor& input : call.inputs) {
      node->inputs.push_back(input.defined() ? TapeNode::Input{gradient_edge(input), input.shape(), input.dtype(), {}}
                                             : TapeNode::Input{});
    }

    const Reads reads = values_read(*node);
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      const bool is_read = (reads & kAllInputs) == kAllInputs || (i < 3 && (reads >> i & 1) != 0);
      if (is_read && call.inputs[i].defined()) node->inputs[i].saved = snapshot(call.inputs[i]);
    }
    if ((reads & kResult) != 0) node->saved_result = snapshot(outputs[0]);
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].impl().history = {node, i, nullptr};
  }
};

}  // namespace
}  // namespace autograd

Layer& autograd_layer() {
  static auto* const layer = new autograd::AutogradLayer;
  return *layer;
}

}  // namespace samebits
