#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "samebits/backend/backend.h"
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

// The plan of an order that has been computed, with all that it was given. It can run again on other inputs.
struct Rerun {
  std::shared_ptr<const backend::Executable> plan;  // null if it cannot: it draws, or is not from the plan cache
  std::vector<backend::Argument> arguments;
  bool is_brief = false;  // too short to let other threads of the host run, or to interrupt
};

// Computes the roots and keeps nothing: every node stays pending. Each result is in its place, in an expendable input's
// buffer or in a new one, as the back end chooses.
std::vector<BufferPtr> compute(const Order& order, Rerun* rerun = nullptr);

// The same again. The caller has put buffers of the same sizes in the arguments, which overlap as before.
std::vector<BufferPtr> compute(const Rerun& rerun, std::span<const backend::Argument> arguments,
                               std::span<const BufferPtr> places);

}  // namespace samebits::runtime
