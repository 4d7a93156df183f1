#pragma once

// The planner's passes, in the order make_plan runs them.

#include <vector>

#include "samebits/plan/plan.h"

namespace samebits::plan {

// Returns an equal graph in which kernels that can do so read half operands themselves, and not widened copies.
graph::Graph skip_widening(graph::Graph graph, const Target& target);

// Returns an equal graph in which kernels do the work that kernel_extras.h describes, where they can.
graph::Graph finish_in_kernels(graph::Graph graph, const Target& target);

// Returns an equal graph in which a concat reads strided views themselves, and not reshapes of them, where it can.
graph::Graph concat_views(graph::Graph graph);

// Returns an equal graph in which no view reads a view and no output is a view, adding copies where it must.
graph::Graph flatten_views(graph::Graph graph);

// Returns an equal graph in which large products compute a cheap operand again instead of keeping it for long.
graph::Graph recompute_operands(graph::Graph graph);

// The values that the outputs need, in their present order.
graph::Graph without_unused_values(graph::Graph graph);

// The value whose memory `index` reads: a view's operand, or else itself.
inline int holder_of(const graph::Graph& graph, int index) {
  const graph::Value& value = graph.values[index];
  return value.op == graph::Op::View ? value.operands[0] : index;
}

// Whether `index` lists all the elements of its holder in their own order, as a reshape does.
inline bool is_whole(const graph::Graph& graph, int index) {
  const graph::Value& value = graph.values[index];
  return value.op != graph::Op::View || (numel(value.shape) == numel(graph.values[value.operands[0]].shape) &&
                                         is_contiguous(value.shape, value.attrs));
}

// The values that each step computes. Leaves, views and empty values belong to none.
struct Schedule {
  std::vector<std::vector<int>> steps;  // in running order, each with its values ascending
  std::vector<int> step_of;             // by value; -1 for none
};
Schedule fuse(const graph::Graph& graph, const Target& target);

// Writes each step's call, program and reduction, and gives every value that needs memory a slot.
Plan lower(const graph::Graph& graph, const Schedule& schedule);

// Gives the arena's slots their offsets, reusing the memory of those that are dead.
void lay_out_arena(Plan& plan);

}  // namespace samebits::plan
