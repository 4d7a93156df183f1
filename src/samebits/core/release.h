#pragma once

#include <memory>
#include <vector>

namespace samebits {

// For the destructor of a graph's node: drops its links in a loop, since a chain may be millions of nodes long. A
// destructor that this sets off hands its own links to the same loop.
template <class Node>
void release_without_recursion(std::vector<std::shared_ptr<Node>>& links) {
  static constinit thread_local std::vector<std::shared_ptr<Node>>* outermost = nullptr;
  if (links.empty()) return;
  if (outermost != nullptr) {
    for (std::shared_ptr<Node>& link : links) outermost->push_back(std::move(link));
    return;
  }
  outermost = &links;
  while (!links.empty()) {
    const std::shared_ptr<Node> last = std::move(links.back());
    links.pop_back();
  }
  outermost = nullptr;
}

}  // namespace samebits
