#include "samebits/autograd/pass.h"

#include <algorithm>
#include <unordered_set>

#include "samebits/autograd/differentiate.h"
#include "samebits/autograd/hooks.h"
#include "samebits/autograd/recording.h"
#include "samebits/core/check.h"
#include "samebits/core/origin.h"
#include "samebits/core/thread_state.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/tensor/device.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::autograd {
namespace {

void check_not_nan(const TapeNode& node, const std::vector<Tensor>& gradients) {
  const tracing::Pause own_check;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined() || any(isnan(gradients[i])).item().to_int() == 0) continue;
    fail("backward: NaN in the gradient for input {} of {}", i,
         node.origin != nullptr
             ? node.origin->describe()
             : fmt::format("{}; run the forward pass in anomaly mode too, to see its line", node.name));
  }
}

void check_not_released(const TapeNode& node) {
  SAMEBITS_CHECK(!node.released,
                 "backward: the saved values of {} are gone, because this is the second time through the graph; "
                 "pass retain_graph=True the first time",
                 node.name);
}

void release(TapeNode& node) {
  const auto drop = [&](SavedValue& saved) {
    if (!saved.defined()) return;
    saved = {};
    node.released = true;
  };
  for (TapeNode::Input& input : node.inputs) drop(input.saved);
  for (TapeNode::Extra& extra : node.extras) drop(extra.saved);
}

bool is_device_copy(const TapeNode& node) { return node.attributes.holds<BetweenDevices>(); }

// A hook may replace the copy's gradient, so it needs that whole.
bool may_hand_on(const TapeNode& node) {
  return is_device_copy(node) &&
         std::none_of(node.hooks.begin(), node.hooks.end(), [](const auto& slot) { return slot->hook != nullptr; });
}

// The total follows its contributions, so that many uses of one copy cost one transfer.
void add_to_total(Tensor& total, const Tensor& contribution) {
  if (total.defined() && may_involve_gpu()) total = total.to(contribution.device());
  total = total.defined() ? total + contribution : contribution;
}

}  // namespace

Pass::Pass(std::vector<Edge> roots, const std::vector<Edge>& targets, std::uint64_t oldest)
    : roots_(std::move(roots)), has_targets_(!targets.empty()), oldest_(oldest) {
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
  std::vector<std::pair<std::shared_ptr<TapeNode>, std::size_t>> path;
  // The tape has no cycles, so a node is never met again while it is on the path.
  const auto enter = [&](const Edge& edge) {
    if (edge.node != nullptr && edge.node->sequence >= oldest_ && !entry_of_.contains(edge.node.get())) {
      path.emplace_back(edge.node, 0);
    }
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
      if (runs) check_not_released(*node);
      entry_of_.emplace(node.get(), entries_.size());
      entries_.push_back({node, {}, runs, target_nodes.contains(node.get()), runs && may_hand_on(*node)});
      path.pop_back();
    }
  }
}

bool Pass::wants(const Edge& edge) const {
  if (!has_targets_ || !edge) return static_cast<bool>(edge);
  if (edge.leaf != nullptr) return leaf_position_.contains(edge.leaf.get());
  if (edge.node->sequence < oldest_) return false;
  const Entry& entry = entries_[entry_of_.at(edge.node.get())];
  return entry.runs || entry.is_target;
}

void Pass::add(const Edge& edge, const Tensor& contribution) {
  const Edge* next = &edge;
  for (; next->leaf == nullptr; next = &next->node->inputs[0].edge) {
    Entry& entry = entries_[entry_of_.at(next->node.get())];
    if (!entry.hands_on || entry.is_target || !entry.node->retained.empty()) {
      entry.grads.resize(entry.node->output_count);
      add_to_total(entry.grads[next->output], contribution);
    }
    if (!entry.hands_on) return;
  }
  const auto [position, is_new] = leaf_position_.emplace(next->leaf.get(), collected_.size());
  if (is_new) collected_.emplace_back(Tensor(next->leaf), Tensor());
  add_to_total(collected_[position->second].second, contribution);
}

// For when a copy has handed on its last contribution.
void Pass::bring_home(const TapeNode::Input& source) {
  const Edge& edge = source.edge;
  Tensor* total = nullptr;
  if (edge.leaf == nullptr) {
    std::vector<Tensor>& grads = entries_[entry_of_.at(edge.node.get())].grads;
    if (!grads.empty()) total = &grads[edge.output];
  } else if (const auto found = leaf_position_.find(edge.leaf.get()); found != leaf_position_.end()) {
    total = &collected_[found->second].second;
  }
  if (total != nullptr && total->defined()) *total = total->to(source.device);
}

void Pass::run(const std::vector<Tensor>& seeds, bool retain_graph) {
  for (std::size_t i = 0; i < roots_.size(); ++i) {
    if (wants(roots_[i])) add(roots_[i], seeds[i]);
  }
  for (std::size_t i = entries_.size(); i-- > 0;) run_node(entries_[i], retain_graph);
  for (auto& [tensor, gradient] : collected_) {
    if (tensor.is_leaf()) run_hooks(tensor.impl().leaf_hooks, {&gradient, 1});
  }
}

void Pass::run_node(Entry& entry, bool retain_graph) {
  if (entry.hands_on) bring_home(entry.node->inputs[0]);
  if (entry.grads.empty()) return;
  const TapeNode& node = *entry.node;
  run_hooks(node.hooks, entry.grads);
  if (!has_targets_) {
    for (const auto& [output, holder] : node.retained) {
      if (const Tensor tensor(holder.lock()); tensor.defined()) collected_.emplace_back(tensor, entry.grads[output]);
    }
  }
  if (!entry.runs || entry.hands_on) return;
  if (node.origin == nullptr) return propagate(entry, retain_graph);
  const ContextGuard charged_to_forward([&](ThreadContext& context) { context.backward_of = node.origin; });
  const tracing::PhaseScope phase(tracing::PhaseScope::kBackward, node.origin.get());
  propagate(entry, retain_graph);
}

void Pass::propagate(Entry& entry, bool retain_graph) {
  TapeNode& node = *entry.node;
  check_not_released(node);  // a hook may have run another pass
  std::vector<bool> needed;
  needed.reserve(node.inputs.size());
  for (const TapeNode::Input& input : node.inputs) needed.push_back(wants(input.edge));
  const std::vector<Tensor> gradients = differentiate({node, unpack_saved(entry.node), entry.grads, needed});
  if (const ThreadContext& context = thread_context(); context.detect_anomaly && context.anomaly_checks_nan) {
    check_not_nan(node, gradients);
  }
  if (!entry.is_target) entry.grads = std::vector<Tensor>();
  if (!retain_graph) release(node);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined()) add(node.inputs[i].edge, gradients[i]);
  }
}

Tensor Pass::gradient_of(const Edge& target) const {
  if (target.leaf != nullptr) return collected_[leaf_position_.at(target.leaf.get())].second;
  const auto found = entry_of_.find(target.node.get());
  if (found == entry_of_.end() || entries_[found->second].grads.empty()) return {};
  return entries_[found->second].grads[target.output];
}

}  // namespace samebits::autograd
