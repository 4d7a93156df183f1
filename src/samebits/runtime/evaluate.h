#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "samebits/graph/node.h"

namespace samebits::runtime {

// Evaluates `roots`, with every value on the way that something else still holds, and returns the number of nodes it
// ran. Each root is computed on its device. Several threads may evaluate at once; one that needs a node that another is
// computing waits for it.
//
// `released` lists references that the caller drops on success, so their buffers may be overwritten. After an exception
// (no memory, or the host's interrupt) every value is as it was.
std::size_t evaluate(std::span<const graph::NodePtr> roots, std::span<const graph::NodePtr> released = {});

// The node's operands, or none once it is evaluated. Safe while other threads evaluate.
std::vector<graph::NodePtr> pending_operands(const graph::Node& node);

// Work whose results go to memory that is not the runtime's.
struct Order {
  std::vector<graph::NodePtr> roots;       // distinct and pending
  std::vector<BufferPtr> places;           // for each root, null or where it is wanted; none overlaps an input
  std::vector<graph::NodePtr> expendable;  // the inputs that may be overwritten
};

// Computes the roots and keeps nothing: every node stays pending. Each result is in its place, in an expendable input's
// buffer or in a new one, as the back end chooses.
std::vector<BufferPtr> compute(const Order& order);

}  // namespace samebits::runtime
