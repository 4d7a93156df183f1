#pragma once

#include "samebits/graph/graph.h"

namespace samebits::graph {

// The same graph in the ops and dtypes that back ends have kernels for. Inputs and outputs keep their bytes.
//
// A complex array becomes a real one with a last dimension of 2, or its two parts where that lets arithmetic fuse. An
// op on int8 or int16 is computed in int32 and wraps. A float8 kind converts and compares by way of float32.
Graph lower_dtypes(Graph graph);

}  // namespace samebits::graph
