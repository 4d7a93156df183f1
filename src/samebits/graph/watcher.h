#pragma once

#include "samebits/graph/node.h"

namespace samebits::graph {

// While it lives, sees each node that this thread makes, before anything else can. Watchers nest like guards.
class NodeWatcher {
 public:
  NodeWatcher();
  NodeWatcher(const NodeWatcher&) = delete;
  NodeWatcher& operator=(const NodeWatcher&) = delete;

  static void announce(const NodePtr& node);

 protected:
  ~NodeWatcher();

 private:
  virtual void on_node(const NodePtr& node) = 0;
  NodeWatcher* outer_;
};

}  // namespace samebits::graph
