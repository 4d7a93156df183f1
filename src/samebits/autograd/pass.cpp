#include "samebits/autograd/pass.h"

#include <algorithm>
#include <unordered_set>

#include "samebits/autograd/rule.h"
#include "samebits/core/check.h"
#include "samebits/core/thread_state.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/reduction.h"
#include "samebits/tensor/impl.h"

namespace samebits::autograd {
namespace {

// Records the formula again on stand-ins for its inputs, and walks that. Values that its derivative does not read are
// never computed.
void differentiate_formula(const Formula& formula, const Context& context, std::span<Tensor> gradients) {
  std::vector<Tensor> inputs(context.input_count());
  std::vector<Edge> targets;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (context.input(i).defined()) inputs[i] = context.input(i).detach();
    if (context.needs(i)) targets.push_back(gradient_edge(inputs[i].requires_grad_()));
  }
  Edge root;
  {
    const GradModeGuard recording(true);
    root = gradient_edge(formula(inputs));
  }
  Pass pass({root}, targets);
  pass.run({context.grad()}, false);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (context.needs(i)) gradients[i] = pass.gradient_of(gradient_edge(inputs[i]));
  }
}

std::vector<Tensor> differentiate(const TapeNode& node, const Context& context) {
  std::vector<Tensor> gradients(node.inputs.size());
  if (node.rule == nullptr) {
    differentiate_formula(node.formula, context, gradients);
  } else if (node.rule->joint != nullptr) {
    node.rule->joint(context, gradients);
  } else {
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (context.needs(i)) gradients[i] = node.rule->partials.at(i).compute(context);
    }
  }
  return gradients;
}

void release(TapeNode& node) {
  const auto drop = [&](Tensor& saved) { node.released = std::exchange(saved, {}).defined() || node.released; };
  drop(node.saved_result);
  for (TapeNode::Input& input : node.inputs) drop(input.saved);
}

}  // namespace

Pass::Pass(std::vector<Edge> roots, const std::vector<Edge>& targets)
    : roots_(std::move(roots)), has_targets_(!targets.empty()) {
  for (const Edge& target : targets) {
    if (target.leaf != nullptr && leaf_position_.emplace(target.leaf.get(), collected_.size()).second) {
      collected_.emplace_back(Tensor(target.leaf), Tensor());
    }
  }
  number_nodes(targets);
}

void Pass::number_nodes(const std::vector<Edge>& targets) {
  std::unordered_set<const TapeNode*> target_nodes;
  for (const Edge& target : targets) target_nodes.insert(target.node.get());
  std::vector<std::pair<TapeNode*, std::size_t>> path;
  // The tape has no cycles, so a node is never met again while it is on the path.
  const auto enter = [&](const Edge& edge) {
    if (edge.node != nullptr && !entry_of_.contains(edge.node.get())) path.emplace_back(edge.node.get(), 0);
  };
  for (const Edge& root : roots_) {
    for (enter(root); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < node->inputs.size()) {
        enter(node->inputs[next++].edge);
        continue;
      }
      const bool runs = std::any_of(node->inputs.begin(), node->inputs.end(),
                                    [&](const TapeNode::Input& input) { return wants(input.edge); });
      SAMEBITS_CHECK(!runs || !node->released,
                     "backward: the saved values of {} are gone, because this is the second time through the graph; "
                     "pass retain_graph=True the first time",
                     node->name);
      entry_of_.emplace(node, entries_.size());
      entries_.push_back({node, {}, runs, target_nodes.contains(node)});
      path.pop_back();
    }
  }
}

bool Pass::wants(const Edge& edge) const {
  if (!has_targets_ || !edge) return static_cast<bool>(edge);
  if (edge.leaf != nullptr) return leaf_position_.contains(edge.leaf.get());
  const Entry& entry = entries_[entry_of_.at(edge.node.get())];
  return entry.runs || entry.is_target;
}

void Pass::add(const Edge& edge, const Tensor& contribution) {
  Tensor* total = nullptr;
  if (edge.leaf != nullptr) {
    const auto [position, is_new] = leaf_position_.emplace(edge.leaf.get(), collected_.size());
    if (is_new) collected_.emplace_back(Tensor(edge.leaf), Tensor());
    total = &collected_[position->second].second;
  } else {
    std::vector<Tensor>& grads = entries_[entry_of_.at(edge.node.get())].grads;
    grads.resize(edge.node->output_count);
    total = &grads[edge.output];
  }
  *total = total->defined() ? *total + contribution : contribution;
}

void Pass::run(const std::vector<Tensor>& seeds, bool retain_graph) {
  const NoGradGuard untracked;
  for (std::size_t i = 0; i < roots_.size(); ++i) {
    if (wants(roots_[i])) add(roots_[i], seeds[i]);
  }
  for (std::size_t i = entries_.size(); i-- > 0;) run_node(entries_[i], retain_graph);
}

void Pass::run_node(Entry& entry, bool retain_graph) {
  if (entry.grads.empty()) return;
  TapeNode& node = *entry.node;
  if (!has_targets_) {
    for (const auto& [output, holder] : node.retained) {
      if (const Tensor tensor(holder.lock()); tensor.defined()) collected_.emplace_back(tensor, entry.grads[output]);
    }
  }
  if (!entry.runs) return;

  std::vector<bool> needed;
  needed.reserve(node.inputs.size());
  for (const TapeNode::Input& input : node.inputs) needed.push_back(wants(input.edge));
  const std::vector<Tensor> gradients = differentiate(node, {node, entry.grads, needed});
  if (!entry.is_target) entry.grads = std::vector<Tensor>();
  if (!retain_graph) release(node);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const TapeNode::Input& input = node.inputs[i];
    if (needed[i] && gradients[i].defined()) add(input.edge, to(sum_to_size(gradients[i], input.shape), input.dtype));
  }
}

Tensor Pass::gradient_of(const Edge& target) const {
  if (target.leaf != nullptr) return collected_[leaf_position_.at(target.leaf.get())].second;
  const auto found = entry_of_.find(target.node.get());
  if (found == entry_of_.end() || entries_[found->second].grads.empty()) return {};
  return entries_[found->second].grads[target.output];
}

}  // namespace samebits::autograd
