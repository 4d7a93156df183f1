#pragma once

#include "samebits/graph/graph.h"

namespace samebits::cuda {

// Returns an equal graph in which attention reads its keys and values as they are stored, and not copies that were
// widened from float16 or bfloat16 or whose heads were repeated. A copy would pass over a cache's whole capacity.
//
// Those two operands may then have a half type, and any number of dimensions in place of the batch and the heads. Only
// the kernels take that form, so the graph's composites must already be expanded.
graph::Graph read_caches_as_stored(graph::Graph graph);

}  // namespace samebits::cuda
