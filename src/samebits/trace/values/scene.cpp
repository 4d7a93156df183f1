#include "samebits/trace/values/scene.h"

#include <algorithm>

namespace samebits::trace {
namespace {

constexpr std::size_t kOpsCompared = 12;  // of each path
constexpr std::size_t kMostOperands = 8;

template <class Item>
std::span<const Item> at_most(std::size_t count, std::span<const Item> items) {
  return items.first(std::min(items.size(), count));
}

}  // namespace

Scene::Scene(Agreement& values, Front& own_front, Front& others_front, double tolerance)
    : agreement(values), runs(values.runs()), own(own_front), others(others_front), side(own.side()), limit(tolerance) {
  for (const auto& [front, ops] : {std::pair(&own, &our_ops), std::pair(&others, &their_ops)}) {
    for (const Index op : front->path()) {
      const bool works = runs[front->side()].nodes[op].role != Role::Move || looks_up(front->side(), op);
      if (works && ops->size() < kOpsCompared) ops->push_back(op);
    }
  }
}

std::span<const Index> Scene::operands(Index op) const { return at_most(kMostOperands, runs[side].operands(op)); }

std::span<const Index> Scene::their_operands(Index op) const {
  return at_most(kMostOperands, runs[other(side)].operands(op));
}

bool Scene::looks_up(Side of, Index op) const {
  constexpr std::string_view kKinds[] = {"embedding", "gather", "index", "index_select", "take"};
  const Node& move = runs[of].nodes[op];
  return move.operand_count > 1 && std::ranges::count(kKinds, runs.text(move.kind)) > 0;
}

bool Scene::joins(Index op) const {
  const auto is_part = [&](Index value) { return slot(value).type == slot(node(op).first_output).type; };
  return node(op).role == Role::Move && node(op).operand_count > 1 && node(op).output_count == 1 &&
         std::ranges::all_of(operands(op), is_part);
}

bool Scene::reorders(Index op) const {
  const Node& move = node(op);
  if (move.role != Role::Move || move.operand_count != 1 || move.output_count != 1) return false;
  const Slot &before = slot(operands(op)[0]), &after = slot(move.first_output);
  return before.count == after.count && before.content != after.content;
}

Index Scene::computing_maker(Index value) const {
  Index op = maker_of(value);
  for (std::size_t i = 0; i < kLongestChain && node(op).role == Role::Move && node(op).operand_count > 0; ++i) {
    if (looks_up(side, op)) break;
    op = maker_of(own.main_operand(op));
  }
  return op;
}

std::vector<Index> Scene::moves_behind(Index value, Index user) const {
  const Index first = computing_maker(value);
  std::vector<Index> moves;
  for (Index op = maker_of(value); op != first; op = maker_of(own.main_operand(op))) {
    const bool is_reading = node(first).is_source() && node(op).site == node(first).site;
    if (node(op).site != node(user).site && !is_reading) moves.push_back(op);
  }
  return moves;
}

Index Scene::giver_of(Index value, Index user) const {
  const std::vector<Index> moves = moves_behind(value, user);
  return moves.empty() ? computing_maker(value) : moves.front();
}

std::vector<Index> Scene::computing_users(Index value) const {
  std::vector<Index> values{value}, found;
  for (std::size_t next = 0; next < std::min(values.size(), kLongestChain); ++next) {
    for (const Index user : at_most(kLongestChain, runs[side].users(maker_of(values[next])))) {
      const std::span<const Index> taken = runs[side].operands(user);
      if (is_sink(node(user).role) || std::ranges::find(taken, values[next]) == taken.end()) continue;
      if (node(user).role != Role::Move || looks_up(side, user)) {
        found.push_back(user);
        continue;
      }
      for (Index i = 0; i < std::min<Index>(node(user).output_count, kMostOperands); ++i)
        values.push_back(node(user).first_output + i);
    }
  }
  return found;
}

std::vector<Index> Scene::terms_of(Index op) const {
  std::vector<Index> terms(operands(op).begin(), operands(op).end());
  while (node(op).algebra == Algebra::Add && runs[side].users(op).size() == 1 && terms.size() < kMostOperands) {
    const Index next = runs[side].users(op)[0];
    if (node(next).algebra != Algebra::Add || node(next).site != node(op).site) break;
    std::ranges::copy_if(operands(next), std::back_inserter(terms), [&](Index x) { return maker_of(x) != op; });
    op = next;
  }
  return terms;
}

bool Scene::are_alike(Index value, Index theirs) const {
  if (slot(value).count != runs[other(side)].values[theirs].count) return false;
  const Pair values =
      pair_of(side, agreement.before_rearranging(side, value), agreement.before_rearranging(other(side), theirs));
  if (runs.equal(values)) return true;
  const std::optional<Grid> a = agreement.load(kA, values[kA]), b = agreement.load(kB, values[kB]);
  return a && b && distance_as_sets(*a, *b, limit) <= limit;
}

}  // namespace samebits::trace
