#pragma once

#include <cstddef>
#include <span>

#include "samebits/graph/node.h"

namespace samebits::runtime {

// Evaluates `roots`, with every value on the way that something else still holds, and returns the number of nodes it
// ran. Several threads may evaluate at once; one that needs a node that another is computing waits for it.
//
// `released` lists references that the caller drops on success, so their buffers may be overwritten. After an exception
// (no memory, or the host's interrupt) every node is as it was.
std::size_t evaluate(std::span<const graph::NodePtr> roots, std::span<const graph::NodePtr> released = {});

}  // namespace samebits::runtime
