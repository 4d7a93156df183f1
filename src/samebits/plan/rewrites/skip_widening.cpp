// Ops compute on float16 and bfloat16 by widening them first. A kernel that widens as it reads spares that pass and its
// memory. Widening is exact, so the bits are the same.

#include <algorithm>
#include <utility>

#include "samebits/plan/passes.h"

namespace samebits::plan {
namespace {

using graph::Graph;
using graph::Op;
using graph::Value;

// The half type that the value was widened from, looking through views. Otherwise its own type.
DType stored_type(const Graph& graph, int index) {
  const Value* value = &graph.values[index];
  while (value->op == Op::View) value = &graph.values[value->operands[0]];
  if (value->op != Op::Cast || value->dtype != DType::Float32) return value->dtype;
  const Value& source = graph.values[value->operands[0]];
  return is_half(source.dtype) && source.shape == value->shape ? source.dtype : value->dtype;
}

// How many of the value's operands, from the first on, its kernel is to read as they are stored.
std::size_t count_skipped(const Graph& graph, const Value& value, const Target& target) {
  if (value.operands.empty() || value.op == Op::View) return 0;
  const DType dtype = stored_type(graph, value.operands[0]);
  const std::size_t count = is_half(dtype) ? target.half_operands(graph, value, dtype) : 0;
  const auto is_alike = [&](int operand) { return stored_type(graph, operand) == dtype; };
  return std::all_of(value.operands.begin(), value.operands.begin() + count, is_alike) ? count : 0;
}

// Appends the same views of what was widened, and returns the last.
int before_widening(Graph& graph, int index) {
  std::vector<int> views;
  for (; graph.values[index].op == Op::View; index = graph.values[index].operands[0]) views.push_back(index);
  index = graph.values[index].operands[0];
  for (; !views.empty(); views.pop_back()) {
    Value view = graph.values[views.back()];
    view.dtype = graph.values[index].dtype;
    view.operands[0] = std::exchange(index, static_cast<int>(graph.values.size()));
    graph.values.push_back(std::move(view));
  }
  return index;
}

}  // namespace

Graph skip_widening(Graph graph, const Target& target) {
  const auto gains = [&](const Value& value) { return count_skipped(graph, value, target) > 0; };
  if (std::none_of(graph.values.begin(), graph.values.end(), gains)) return graph;
  Graph result;
  std::vector<int> new_index;
  for (Value& value : graph.values) {
    for (int& operand : value.operands) operand = new_index[operand];
    const std::size_t count = count_skipped(result, value, target);
    for (std::size_t i = 0; i < count; ++i) value.operands[i] = before_widening(result, value.operands[i]);
    new_index.push_back(static_cast<int>(result.values.size()));
    result.values.push_back(std::move(value));
  }
  for (const int output : graph.outputs) result.outputs.push_back(new_index[output]);
  return without_unused_values(std::move(result));
}

}  // namespace samebits::plan
