#include "samebits/tensor/tape.h"

#include <atomic>

#include "samebits/core/release.h"

namespace samebits {

namespace {
std::atomic<std::uint64_t> nodes_made{0};
}

TapeNode::TapeNode() : sequence(nodes_made.fetch_add(1, std::memory_order_relaxed)) {}

std::uint64_t TapeNode::next_sequence() { return nodes_made.load(std::memory_order_relaxed); }

TapeNode::~TapeNode() {
  std::vector<std::shared_ptr<TapeNode>> producers;
  for (Extra& extra : extras) {
    if (extra.edge.node != nullptr) producers.push_back(std::move(extra.edge.node));
  }
  for (Input& input : inputs) {
    if (input.edge.node != nullptr) producers.push_back(std::move(input.edge.node));
  }
  release_without_recursion(producers);
}

}  // namespace samebits
