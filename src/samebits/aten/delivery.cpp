#include "samebits/aten/delivery.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "samebits/backend/cpu/execution/strided.h"
#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/runtime/settings.h"
#include "samebits/tensor/impl.h"

namespace samebits::aten {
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

// Rounding to a half type already gives each NaN the canonical bits.
bool is_just_rounded(const graph::Node* node) {
  while (node->op == Op::View && !node->is_evaluated()) node = node->operands()[0].get();
  return node->op == Op::Cast && !node->is_evaluated() && node->operands()[0]->dtype != node->dtype;
}

bool may_have_other_nans(const NodePtr& value, DType dtype) {
  if (!is_floating(dtype) || !is_floating(value->dtype)) return false;
  if (value->dtype != dtype) return !is_half(dtype);
  return !is_only_moved(value) && !(is_half(dtype) && is_just_rounded(value.get()));
}

// A new node, so that no two roots are the same.
NodePtr canonical(NodePtr value, DType dtype) {
  if (is_complex(dtype)) {
    return graph::as_complex(canonical(graph::as_pairs(graph::cast(std::move(value), dtype)), real_type(dtype)));
  }
  if (is_complex(value->dtype)) return canonical(graph::cast(std::move(value), dtype), dtype);
  if (may_have_other_nans(value, dtype)) {
    const DType wide = compute_type(value->dtype);
    value = graph::cast(std::move(value), wide);
    const NodePtr nan = graph::scalar(std::numeric_limits<double>::quiet_NaN(), wide);
    value = graph::make(Op::Where, {graph::make(Op::NotEqual, {value, value}), nan, value});
    if (wide == dtype) return value;
  }
  return graph::make(Op::Cast, dtype, value->shape, {value});
}

const NodePtr& without_reshapes(const NodePtr& value) {
  const bool is_reshape = value->op == Op::View && !value->is_evaluated() &&
                          is_contiguous(value->shape, value->attrs) &&
                          numel(value->shape) == numel(value->operands()[0]->shape);
  return is_reshape ? without_reshapes(value->operands()[0]) : value;
}

// If `value` is an input with a few elements overwritten, a new node for it that touches only those. Otherwise null.
NodePtr canonical_sparse_write(const NodePtr& value) {
  constexpr std::int64_t kLeastRatio = 4;  // of all elements to the written ones, for three scattered passes to pay
  const NodePtr& write = without_reshapes(value);
  if (info(write->op).kind != graph::Kind::Overwrite || write->is_evaluated()) return nullptr;
  std::vector<NodePtr> operands = write->operands();
  if (!is_input_or_view_of_one(operands[0].get()) ||
      numel(operands.back()->shape) * kLeastRatio > numel(write->shape)) {
    return nullptr;
  }
  if (write->op == Op::Scatter || write->op == Op::Update) {
    operands.back() = canonical(operands.back(), write->dtype);
    return graph::make(write->op, write->dtype, write->shape, std::move(operands), write->attrs, write->args);
  }
  const graph::Attrs axis{write->attrs[0]};
  const NodePtr written = graph::make(Op::Gather, {write, operands[1]}, axis);
  return graph::make(Op::Scatter, {write, operands[1], canonical(written, write->dtype)}, axis);
}

// If `value` is a concat, a new node that needs no further pass: its parts get canonical NaNs as they are computed.
// Otherwise null.
NodePtr canonical_concat(const NodePtr& value) {
  const NodePtr& whole = without_reshapes(value);
  if (whole->op != Op::Concat || whole->is_evaluated() || is_complex(whole->dtype)) return nullptr;
  std::vector<NodePtr> parts = whole->operands();
  if (may_have_other_nans(value, value->dtype)) {
    if (std::any_of(parts.begin(), parts.end(), is_only_moved)) return nullptr;
    for (NodePtr& part : parts) part = canonical(part, whole->dtype);
  }
  return graph::make(Op::Concat, std::move(parts), whole->attrs);
}

NodePtr as_stored(const NodePtr& value, DType dtype) {
  if (value->dtype == dtype) {
    if (NodePtr sparse = canonical_sparse_write(value)) return sparse;
    if (NodePtr joined = canonical_concat(value)) return joined;
  }
  return canonical(value, dtype);
}

// A destination, with its dimensions in their order in memory.
struct Target {
  NodePtr value;
  NodePtr memory;
  Layout layout;
};

// What a delivery does with one piece of borrowed memory.
struct Use {
  bool is_read = false;
  std::uint64_t last_reader = 0;  // its sequence number
  bool overlaps_another = false;
};
using Uses = std::unordered_map<const Buffer*, Use>;

void note_reads(const std::vector<Target>& targets, Uses& uses) {
  std::vector<const graph::Node*> unvisited;
  std::unordered_set<const graph::Node*> seen;
  const auto reach = [&](const graph::Node& node, std::uint64_t reader) {
    if (node.buffer() != nullptr && node.buffer()->is_borrowed()) {
      Use& use = uses[node.buffer().get()];
      use.is_read = true;
      use.last_reader = std::max(use.last_reader, reader);
    } else if (!node.operands().empty() && seen.insert(&node).second) {
      unvisited.push_back(&node);
    }
  };
  for (const Target& target : targets) reach(*target.value, 0);
  while (!unvisited.empty()) {
    const graph::Node* node = unvisited.back();
    unvisited.pop_back();
    for (const NodePtr& operand : node->operands()) reach(*operand, node->sequence);
  }
}

void note_overlaps(Uses& uses) {
  std::vector<Uses::value_type*> by_start;
  by_start.reserve(uses.size());
  for (auto& entry : uses) by_start.push_back(&entry);
  std::sort(by_start.begin(), by_start.end(),
            [](auto* a, auto* b) { return std::less{}(a->first->data(), b->first->data()); });
  const auto end_of = [](const Uses::value_type* entry) { return entry->first->data() + entry->first->size(); };
  Uses::value_type* furthest = nullptr;
  for (Uses::value_type* entry : by_start) {
    if (furthest != nullptr && std::less{}(entry->first->data(), end_of(furthest))) {
      entry->second.overlaps_another = furthest->second.overlaps_another = true;
    }
    if (furthest == nullptr || std::less{}(end_of(furthest), end_of(entry))) furthest = entry;
  }
}

runtime::Order order_for(const std::vector<Target>& targets) {
  Uses uses;
  std::vector<std::pair<const Use*, std::size_t>> turns;
  turns.reserve(targets.size());
  for (const Target& target : targets) turns.emplace_back(&uses[target.memory->buffer().get()], turns.size());
  note_reads(targets, uses);
  note_overlaps(uses);

  // A plan gives each result the input that was last read most recently. In this order that is its own destination.
  std::stable_sort(turns.begin(), turns.end(),
                   [](const auto& a, const auto& b) { return a.first->last_reader > b.first->last_reader; });
  runtime::Order order{std::vector<NodePtr>(targets.size()), std::vector<BufferPtr>(targets.size()), {}};
  for (const auto& [use, index] : turns) {
    const Target& target = targets[index];
    order.roots[index] = as_stored(target.value, target.memory->dtype);
    if (use->overlaps_another || !target.layout.is_contiguous()) continue;
    if (use->is_read) {
      order.expendable.push_back(target.memory);
    } else {
      order.places[index] = target.memory->buffer();
    }
  }
  return order;
}

}  // namespace

void deliver(const std::vector<Tensor>& values, const std::vector<Tensor>& destinations, Redelivery* again) {
  SAMEBITS_CHECK(values.size() == destinations.size(), "expected {} results, got {}", destinations.size(),
                 values.size());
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
    targets.push_back({node_of(values[i], values[i].impl().layout.permuted(dims)), memory, layout.permuted(dims)});
  }
  if (targets.empty()) return;

  const runtime::Order order = order_for(targets);
  std::vector<Place> places;
  places.reserve(targets.size());
  for (const auto& [value, memory, layout] : targets) {
    places.push_back(
        {memory->buffer(), real_type(memory->dtype), is_complex(memory->dtype) ? layout.as_pairs() : layout});
  }
  std::vector<BufferPtr> results = runtime::compute(order, again != nullptr ? &again->rerun : nullptr);
  move_into_places(results, places);
  if (again == nullptr) return;
  again->places = std::move(places);
  again->offered = order.places;
}

void move_into_places(std::vector<BufferPtr>& results, std::span<const Place> places) {
  // A result that landed in another's place moves out before any moves in.
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i]->is_borrowed() || results[i] == places[i].memory) continue;
    auto moved = std::make_shared<Buffer>(numel(places[i].layout.shape) * size_of(places[i].dtype));
    std::memcpy(moved->data(), results[i]->data(), moved->size());
    results[i] = std::move(moved);
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i]->is_borrowed()) continue;
    const auto& [memory, dtype, layout] = places[i];
    const Shape strides = contiguous_strides(layout.shape);
    cpu::copy_array({results[i]->data(), dtype, layout.shape, strides}, memory->data(), layout.strides,
                    get_num_threads());
  }
}

}  // namespace samebits::aten
