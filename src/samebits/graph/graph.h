#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "samebits/core/function_ref.h"
#include "samebits/graph/attrs.h"
#include "samebits/graph/op.h"

namespace samebits::graph {

// Where a value's Args come from: the run's argument `source`, or `fixed` for a constant of a decomposition.
struct ArgsRef {
  int source = -1;
  Args fixed{};
};

// A node without its data. Operands are indices of earlier values.
struct Value {
  Op op = Op::Input;
  DType dtype = DType::Float32;
  bool overwritable = false;  // an input that nothing needs afterwards
  Shape shape;
  Attrs attrs;
  InlineVector<int, 4> operands;
  ArgsRef args;
  int cause = -1;  // the captured node that it computes, or helps to

  std::size_t bytes() const { return static_cast<std::size_t>(numel(shape)) * size_of(dtype); }
};

// What back ends compile. The outputs are distinct, and none is a leaf.
struct Graph {
  std::vector<Value> values;
  std::vector<int> outputs;
};

// The same graph with its values listed in `order`, which must put operands first.
Graph reorder(Graph graph, std::span<const int> order);

// The same graph with each composite that `is_native` refuses replaced by its decomposition.
Graph expand_composites(Graph graph, FunctionRef<bool(const Graph&, const Value&)> is_native);

// Such as "add(%3, %7) float32[2, 3]".
std::string to_string(const Value& value);

}  // namespace samebits::graph
