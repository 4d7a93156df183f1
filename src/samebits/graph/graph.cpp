#include "samebits/graph/graph.h"

#include <utility>

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/graph/composite.h"

namespace samebits::graph {
namespace {

void renumber(std::span<int> indices, const std::vector<int>& new_index) {
  for (int& index : indices) index = new_index[index];
}

// Appends the decomposition of `composite`, whose operands are already in `graph`, and returns the result's index.
int append_decomposition(Graph& graph, const Value& composite) {
  std::vector<NodePtr> placeholders;
  for (const int operand : composite.operands) {
    placeholders.push_back(make(Op::Input, graph.values[operand].dtype, graph.values[operand].shape, {}));
    placeholders.back()->walk_index = operand;
  }
  NodePtr result = decompose(composite.op, placeholders, composite.attrs, composite.shape);
  // An output must be a value of its own.
  if (info(result->op).kind == Kind::Leaf) result = make(Op::Cast, result->dtype, result->shape, {result});

  std::vector<std::pair<Node*, std::size_t>> path{{result.get(), 0}};
  while (!path.empty()) {
    auto& [node, next] = path.back();
    if (next < node->operands().size()) {
      Node* operand = node->operands()[next++].get();
      if (operand->walk_index < 0) path.emplace_back(operand, 0);
      continue;
    }
    Value value{node->op, node->dtype, false, node->shape, node->attrs, {}, {-1, node->args}, composite.cause};
    for (const NodePtr& operand : node->operands()) value.operands.push_back(operand->walk_index);
    node->walk_index = static_cast<int>(graph.values.size());
    graph.values.push_back(std::move(value));
    path.pop_back();
  }
  return result->walk_index;
}

}  // namespace

Graph reorder(Graph graph, std::span<const int> order) {
  Graph result{{}, std::move(graph.outputs)};
  result.values.reserve(order.size());
  std::vector<int> new_index(graph.values.size());
  for (const int index : order) {
    new_index[index] = static_cast<int>(result.values.size());
    renumber(result.values.emplace_back(std::move(graph.values[index])).operands, new_index);
  }
  renumber(result.outputs, new_index);
  return result;
}

Graph expand_composites(Graph graph, FunctionRef<bool(const Graph&, const Value&)> is_native) {
  Graph result{{}, std::move(graph.outputs)};
  result.values.reserve(graph.values.size());
  std::vector<int> new_index;
  new_index.reserve(graph.values.size());
  for (Value& value : graph.values) {
    renumber(value.operands, new_index);
    if (info(value.op).kind == Kind::Composite && !is_native(result, value)) {
      new_index.push_back(append_decomposition(result, value));
    } else {
      new_index.push_back(static_cast<int>(result.values.size()));
      result.values.push_back(std::move(value));
    }
  }
  renumber(result.outputs, new_index);
  return result;
}

std::string to_string(const Value& value) {
  std::string operands;
  for (const int operand : value.operands) operands += fmt::format("{}%{}", operands.empty() ? "" : ", ", operand);
  return fmt::format("{}({}){}{} {}{}{}", info(value.op).name, operands, value.attrs.empty() ? "" : " with ",
                     value.attrs.empty() ? "" : samebits::to_string(value.attrs), samebits::to_string(value.dtype),
                     samebits::to_string(value.shape), value.overwritable ? ", overwritable" : "");
}

}  // namespace samebits::graph
