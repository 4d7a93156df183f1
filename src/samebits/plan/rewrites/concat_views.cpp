// Joining reshapes of strided views, as the gradient of splitting a projection into heads does, would copy each view
// once to reshape it and once more to join it. Where the reshapes keep the joined axis' start, one copy does both.

#include <algorithm>
#include <optional>
#include <utility>

#include "samebits/plan/passes.h"

namespace samebits::plan {
namespace {

using graph::Graph;
using graph::Op;
using graph::Value;

// The value that `index` is a reshape of, or else itself.
int before_reshapes(const Graph& graph, int index) {
  while (graph.values[index].op == Op::View && is_whole(graph, index)) index = graph.values[index].operands[0];
  return index;
}

// The same elements in the same order, joined straight from the views.
std::optional<Value> joined_from_views(const Graph& graph, const Value& concat) {
  if (numel(concat.shape) == 0) return std::nullopt;
  const int first = before_reshapes(graph, concat.operands[0]);
  if (first == concat.operands[0] || graph.values[first].op != Op::View) return std::nullopt;

  Value joined = concat;
  joined.shape = graph.values[first].shape;
  const std::int64_t outer = numel(ShapeView(concat.shape).first(concat.attrs[0]));
  std::size_t axis = 0;
  while (axis < joined.shape.size() && numel(ShapeView(joined.shape).first(axis)) != outer) ++axis;
  if (axis == joined.shape.size()) return std::nullopt;

  joined.attrs[0] = static_cast<std::int64_t>(axis);
  std::int64_t length = 0;
  for (int& operand : joined.operands) {
    operand = before_reshapes(graph, operand);
    const Shape& shape = graph.values[operand].shape;
    if (shape.size() != joined.shape.size()) return std::nullopt;
    joined.shape[axis] = shape[axis];
    if (shape != joined.shape) return std::nullopt;
    length += shape[axis];
  }
  joined.shape[axis] = length;
  return joined;
}

}  // namespace

Graph concat_views(Graph graph) {
  const int count = static_cast<int>(graph.values.size());
  std::vector<bool> is_output(count);
  for (const int output : graph.outputs) is_output[output] = true;
  std::vector<int> order;
  order.reserve(count);
  for (int index = 0; index < count; ++index) {
    // An output that became a reshape would be copied again.
    const bool may_change = graph.values[index].op == Op::Concat && !is_output[index];
    if (auto joined = may_change ? joined_from_views(graph, graph.values[index]) : std::nullopt) {
      order.push_back(static_cast<int>(graph.values.size()));
      graph.values.push_back(std::move(*joined));
      Value& old = graph.values[index];
      old = {Op::View, old.dtype, false, old.shape, contiguous_strides(old.shape), {order.back()}, {}, old.cause};
    }
    order.push_back(index);
  }
  if (std::ssize(order) == count) return graph;
  return without_unused_values(reorder(std::move(graph), order));
}

}  // namespace samebits::plan
