#pragma once

// Which kernels take their operands and give their results as they are stored. It is the same on every instruction set.

#include <cstddef>

#include "samebits/graph/graph.h"
#include "samebits/plan/kernel_extras.h"

namespace samebits::cpu {

// As plan::Target describes them.
std::size_t half_operands(const graph::Graph& graph, const graph::Value& value, DType half);
plan::KernelExtras extras_of(const graph::Graph& graph, const graph::Value& value);

}  // namespace samebits::cpu
