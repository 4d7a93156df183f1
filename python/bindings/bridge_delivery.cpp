// Computes results straight into borrowed memory.

#include <algorithm>
#include <cstring>
#include <limits>
#include <unordered_set>

#include "bridge.h"
#include "samebits/backend/cpu/strided.h"
#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/runtime/evaluate.h"
#include "samebits/runtime/settings.h"
#include "samebits/tensor/impl.h"

namespace samebits::python {
namespace {

using graph::NodePtr;
using graph::Op;

bool is_input_or_view_of_one(const graph::Node* node) {
  while (node->op == Op::View && !node->is_evaluated()) node = node->operands()[0].get();
  return node->op == Op::Input;
}

bool is_only_moved(const NodePtr& value) {
  const std::vector<NodePtr>& parts = value->operands();
  if (value->op != Op::Concat || value->is_evaluated()) return is_input_or_view_of_one(value.get());
  return std::all_of(parts.begin(), parts.end(), [](auto& part) { return is_input_or_view_of_one(part.get()); });
}

// A new node, so that no two roots are the same.
NodePtr as_stored(NodePtr value, DType dtype) {
  if (is_floating(dtype) && is_floating(value->dtype) && (value->dtype != dtype || !is_only_moved(value))) {
    const DType wide = compute_type(value->dtype);
    value = graph::cast(std::move(value), wide);
    const NodePtr nan = graph::scalar(std::numeric_limits<double>::quiet_NaN(), wide);
    value = graph::make(Op::Where, {graph::make(Op::NotEqual, {value, value}), nan, value});
    if (wide == dtype) return value;
  }
  return graph::make(Op::Cast, dtype, value->shape, {value});
}

std::vector<const Buffer*> borrowed_inputs(const std::vector<NodePtr>& roots) {
  std::vector<const Buffer*> buffers;
  std::vector<const graph::Node*> unvisited;
  std::unordered_set<const graph::Node*> seen;
  unvisited.reserve(roots.size());
  for (const NodePtr& root : roots) unvisited.push_back(root.get());
  while (!unvisited.empty()) {
    const graph::Node* node = unvisited.back();
    unvisited.pop_back();
    if (node->buffer() != nullptr && node->buffer()->is_borrowed()) buffers.push_back(node->buffer().get());
    for (const NodePtr& operand : node->operands()) {
      if (seen.insert(operand.get()).second) unvisited.push_back(operand.get());
    }
  }
  return buffers;
}

bool overlap(const Buffer& a, const Buffer& b) {
  return std::less{}(a.data(), b.data() + b.size()) && std::less{}(b.data(), a.data() + a.size());
}

// A destination, with its dimensions in their order in memory.
struct Target {
  NodePtr memory;
  Layout layout;
};

void copy_result(const Buffer& result, const Target& target) {
  const Shape strides = contiguous_strides(target.layout.shape);
  cpu::copy_array({result.data(), target.memory->dtype, target.layout.shape, strides}, target.memory->buffer()->data(),
                  target.layout.strides, get_num_threads());
}

}  // namespace

void deliver(const std::vector<Tensor>& values, const std::vector<Tensor>& destinations) {
  SAMEBITS_CHECK(values.size() == destinations.size(), "expected {} results, got {}", destinations.size(),
                 values.size());
  runtime::Order order;
  std::vector<Target> targets;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Layout& layout = destinations[i].impl().layout;
    const NodePtr& memory = destinations[i].impl().storage->value();
    SAMEBITS_CHECK(values[i].shape() == layout.shape, "output with shape {} doesn't match the result's shape {}",
                   to_string(layout.shape), to_string(values[i].shape()));
    if (numel(layout.shape) == 0) continue;
    SAMEBITS_CHECK(memory->op == Op::Input && memory->buffer()->is_borrowed(), "expected borrowed memory to write to");
    SAMEBITS_CHECK(!layout.overlaps_itself(),
                   "unsupported operation: more than one element of the written-to tensor refers to a single memory "
                   "location; clone() it first");
    const Shape dims = layout.memory_order();
    order.roots.push_back(as_stored(node_of(values[i], values[i].impl().layout.permuted(dims)), memory->dtype));
    targets.push_back({memory, layout.permuted(dims)});
  }
  if (targets.empty()) return;

  const std::vector<const Buffer*> inputs = borrowed_inputs(order.roots);
  for (const Target& target : targets) {
    const BufferPtr& own = target.memory->buffer();
    const bool is_free = target.layout.is_contiguous() && std::none_of(inputs.begin(), inputs.end(), [&](auto* input) {
                           return input != own.get() && overlap(*input, *own);
                         });
    const bool is_read = std::find(inputs.begin(), inputs.end(), own.get()) != inputs.end();
    order.places.push_back(is_free && !is_read ? own : nullptr);
    if (is_free && is_read) order.expendable.push_back(target.memory);
  }

  std::vector<BufferPtr> results = runtime::compute(order);
  // A result that landed in another's destination moves out before any moves in.
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i]->is_borrowed() || results[i] == targets[i].memory->buffer()) continue;
    auto moved = std::make_shared<Buffer>(order.roots[i]->bytes());
    std::memcpy(moved->data(), results[i]->data(), moved->size());
    results[i] = std::move(moved);
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i]->is_borrowed()) copy_result(*results[i], targets[i]);
  }
}

}  // namespace samebits::python
