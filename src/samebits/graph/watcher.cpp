#include "samebits/graph/watcher.h"

#include <utility>

namespace samebits::graph {
namespace {
constinit thread_local NodeWatcher* innermost = nullptr;
}

NodeWatcher::NodeWatcher() : outer_(std::exchange(innermost, this)) {}
NodeWatcher::~NodeWatcher() { innermost = outer_; }

void NodeWatcher::announce(const NodePtr& node) {
  for (NodeWatcher* watcher = innermost; watcher != nullptr; watcher = watcher->outer_) watcher->on_node(node);
}

}  // namespace samebits::graph
