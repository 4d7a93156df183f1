#include <utility>

#include "samebits/plan/passes.h"

namespace samebits::plan {
namespace {

using graph::Graph;
using graph::Op;
using graph::Value;

class ViewFlattener {
 public:
  Graph run(Graph source) {
    graph_.values.reserve(source.values.size() + source.values.size() / 8);
    std::vector<bool> is_output(source.values.size());
    for (const int output : source.outputs) is_output[output] = true;

    std::vector<int> new_index;
    new_index.reserve(source.values.size());
    for (Value& value : source.values) {
      for (int& operand : value.operands) operand = new_index[operand];
      if (value.op == Op::View) read_from_memory(value);
      const int index = append(std::move(value));
      const bool needs_memory = is_output[new_index.size()] && graph_.values[index].op == Op::View;
      new_index.push_back(needs_memory ? copy_of(index) : index);
    }
    for (const int output : source.outputs) graph_.outputs.push_back(new_index[output]);
    return std::move(graph_);
  }

 private:
  int append(Value value) {
    graph_.values.push_back(std::move(value));
    copies_.push_back(-1);
    return static_cast<int>(graph_.values.size()) - 1;
  }

  int copy_of(int view) {
    if (copies_[view] < 0) {
      const Value& read = graph_.values[view];
      const int copy = append({Op::Cast, read.dtype, false, read.shape, {}, {view}, {}, read.cause});
      copies_[view] = copy;
    }
    return copies_[view];
  }

  void read_from_memory(Value& view) {
    const int operand = view.operands[0];
    const int holder = holder_of(graph_, operand);
    if (numel(graph_.values[holder].shape) == 1 || numel(view.shape) == 0) {
      view.operands[0] = holder;
      view.attrs = Shape(view.shape.size(), 0);
      view.args = {};
    } else {
      view.operands[0] = is_whole(graph_, operand) ? holder : copy_of(operand);
    }
  }

  Graph graph_;
  std::vector<int> copies_;
};

}  // namespace

Graph flatten_views(Graph graph) { return ViewFlattener().run(std::move(graph)); }

}  // namespace samebits::plan
