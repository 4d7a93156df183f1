#include "samebits/trace/values/order.h"

#include <algorithm>
#include <numeric>

#include "samebits/trace/values/layout.h"
#include "samebits/trace/values/tensors.h"

namespace samebits::trace {
namespace {

constexpr std::int64_t kLargestOrdered = std::int64_t{1} << 23;
constexpr std::size_t kMostForms = 24;
constexpr std::size_t kMostTurnedAxes = 6;

// The value, and those that moves for which `follows` holds lead to or from it.
template <class Follows>
std::vector<Index> forms_of(const Run& run, Index value, Follows follows) {
  std::vector<Index> forms{value};
  const auto cross = [&](Index op) {
    const Node& node = run.nodes[op];
    if (node.role != Role::Move || node.operand_count != 1 || node.output_count != 1) return;
    const Pair ends{run.operands(op)[0], node.first_output};
    if (run.values[ends[0]].count != run.values[ends[1]].count || !follows(op)) return;
    for (const Index end : ends) {
      if (forms.size() < kMostForms && std::ranges::find(forms, end) == forms.end()) forms.push_back(end);
    }
  };
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile
  for (std::size_t next = 0; next < forms.size(); ++next) {
    const Index op = run.values[forms[next]].producer;
    cross(op);
    for (const Index user : run.users(op).first(std::min(run.users(op).size(), kMostForms))) {
      if (run.operands(user)[0] == forms[next]) cross(user);
    }
  }
  return forms;
}

// Whether `ours`, viewed in `shape`, is `theirs` with its axes in an order that the shapes show. Two neighbours of one
// size that have changed places do not show.
bool is_turned(const Grid& ours, const Shape& shape, const Grid& theirs, double limit) {
  std::vector<std::size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  while (axes.size() <= kMostTurnedAxes && std::next_permutation(axes.begin(), axes.end())) {
    bool shows = true;
    for (std::size_t i = 0; i < axes.size() && shows; ++i) {
      const bool swaps_like_ones = i > 0 && axes[i - 1] == axes[i] + 1 && shape[i - 1] == shape[i];
      shows = theirs.shape[axes[i]] == shape[i] && !swaps_like_ones;
    }
    if (shows && distance_turned(theirs, axes, ours, limit) <= limit) return true;
  }
  return false;
}

}  // namespace

Order order_of(Agreement& agreement, Side side, Index value, double limit) {
  const Runs& runs = agreement.runs();
  const Run& run = runs[side];
  const std::int64_t count = run.values[value].count;
  const std::optional<Match> match =
      count > 1 && count <= kLargestOrdered ? agreement.find(side, value, limit) : std::nullopt;
  const std::optional<Grid> ours = match ? agreement.load(side, value) : std::nullopt;
  if (!ours || std::ssize(ours->numbers) != count) return Order::Unknown;
  if (!is_floating(run.values[value])) limit = 0;

  std::vector<Shape> shapes;
  const auto only_views = [&](Index op) {
    return runs.content(side, run.operands(op)[0]) == runs.content(side, run.nodes[op].first_output) &&
           !reinterprets(runs, side, op);
  };
  for (const Index view : forms_of(run, value, only_views)) shapes.push_back(without_ones(runs.shape(side, view)));

  std::vector<Shape> their_shapes;  // in which the elements are in our order
  bool is_comparable = false, turns = false;
  std::optional<Grid> theirs;
  Index loaded = kNone;
  for (const Index form : forms_of(runs[other(side)], match->value, [](Index) { return true; })) {
    if (runs.content(other(side), form) != loaded) theirs = agreement.load(other(side), form);
    loaded = runs.content(other(side), form);
    if (!theirs || theirs->numbers.size() != ours->numbers.size()) return Order::Unknown;
    theirs->shape = without_ones(runs.shape(other(side), form));
    if (distance_in_order(*ours, *theirs, limit) <= limit) their_shapes.push_back(theirs->shape);
    for (const Shape& shape : shapes) {
      if (!std::ranges::is_permutation(shape, theirs->shape)) continue;
      is_comparable = true;
      turns = turns || is_turned(*ours, shape, *theirs, limit);
    }
  }
  const auto is_theirs = [&](const Shape& shape) {
    const auto is_view = [&](const Shape& their) {
      return only_splits_or_merges(shape, their) && !std::ranges::is_permutation(shape, their);
    };
    return std::ranges::count(their_shapes, shape) > 0 || std::ranges::all_of(their_shapes, is_view);
  };
  if (!their_shapes.empty()) return std::ranges::all_of(shapes, is_theirs) ? Order::Same : Order::Twisted;
  if (turns) return Order::Turned;
  // Integers that were computed, such as the inverse of a mask, may have the same elements by chance.
  const bool is_chance = !is_floating(run.values[value]) && run.nodes[run.values[value].producer].role != Role::Move;
  return (is_comparable || match->is_shuffled) && !is_chance ? Order::Twisted : Order::Unknown;
}

}  // namespace samebits::trace
