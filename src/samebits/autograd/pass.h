#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <unordered_map>
#include <utility>
#include <vector>

#include "samebits/tensor/tape.h"

namespace samebits::autograd {

// One walk of the tape from some roots.
//
// Nodes are numbered in depth-first post-order and run from the highest number down, each adding its contributions as
// it goes. That alone fixes the order of every sum. A copy between devices hands each contribution straight on, so the
// sums are those of a run on one device, where there is no such node.
class Pass {
 public:
  // With `targets`, only the nodes on the way to them run. Nodes older than the sequence number `oldest` are not
  // visited.
  Pass(std::vector<Edge> roots, const std::vector<Edge>& targets, std::uint64_t oldest = 0);

  // `seeds` has the gradient of each root. The rules run in the caller's modes, so in grad mode they are recorded.
  void run(const std::vector<Tensor>& seeds, bool retain_graph);

  // Afterwards: a target's gradient, undefined if none reached it.
  Tensor gradient_of(const Edge& target) const;
  // Afterwards: the gradient of each leaf reached and of each tensor that retains one, in a fixed order.
  const std::vector<std::pair<Tensor, Tensor>>& collected() const { return collected_; }

 private:
  struct Entry {
    std::shared_ptr<TapeNode> node;
    std::vector<Tensor> grads;  // by output
    bool runs = false;
    bool is_target = false;
    bool hands_on = false;
  };

  void number_nodes(const std::vector<Edge>& targets);
  bool wants(const Edge& edge) const;
  void add(const Edge& edge, const Tensor& contribution);
  void bring_home(const TapeNode::Input& source);
  void run_node(Entry& entry, bool retain_graph);
  void propagate(Entry& entry, bool retain_graph);

  std::vector<Edge> roots_;
  bool has_targets_;
  std::uint64_t oldest_;
  std::vector<Entry> entries_;  // in post-order
  // Keeps the map's entries together, in the order that they are used.
  std::unique_ptr<std::pmr::memory_resource> memory_ = std::make_unique<std::pmr::monotonic_buffer_resource>();
  std::pmr::unordered_map<const TapeNode*, std::size_t> entry_of_{memory_.get()};
  std::unordered_map<const TensorImpl*, std::size_t> leaf_position_;  // in collected_
  std::vector<std::pair<Tensor, Tensor>> collected_;
};

}  // namespace samebits::autograd
