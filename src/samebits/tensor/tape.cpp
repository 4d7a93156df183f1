#include "samebits/tensor/tape.h"

#include "samebits/core/release.h"

namespace samebits {

TapeNode::~TapeNode() {
  std::vector<std::shared_ptr<TapeNode>> producers;
  for (Input& input : inputs) {
    if (input.edge.node != nullptr) producers.push_back(std::move(input.edge.node));
  }
  release_without_recursion(producers);
}

}  // namespace samebits
