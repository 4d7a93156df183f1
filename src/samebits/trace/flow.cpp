#include "samebits/trace/flow.h"

#include <algorithm>
#include <tuple>

namespace samebits::trace {
namespace {

template <class Predicate>
bool all_outputs(const Node& node, Predicate holds) {
  for (Index i = 0; i < node.output_count; ++i) {
    if (!holds(node.first_output + i)) return false;
  }
  return true;
}

// What becomes of a difference in one of this op's operands, given the fate of one in its result.
Fate fate_through(const Pairing& pairing, Side side, Index index, Fate own) {
  const Runs& runs = pairing.runs();
  const Node& node = runs[side].nodes[index];
  if (pairing.is_alone(side, index)) {
    if (is_sink(node.role)) return node.role == Role::State ? Fate::Lasts : Fate::Fades;
    const auto is_shared = [&](Index value) { return runs.is_shared(runs.content(side, value)); };
    return node.passes_on == kNone && all_outputs(node, is_shared) ? Fate::Compensated : own;
  }
  const Pair nodes = pair_of(side, index, pairing.partner(side, index));
  if (runs.first_difference(nodes)) return is_sink(node.role) ? Fate::Lasts : own;
  return differ_in_form(pairing, nodes) ? Fate::Compensated : Fate::Fades;
}

Reach reach_of_sink(const Run& run, Index sink) {
  const Role role = run.nodes[sink].role;
  const bool is_array = run.values[run.value_of(sink)].count > 1 || run.nodes[sink].is_weight;
  return {role == Role::State, role == Role::Output, is_array, is_array && role == Role::Output, true, 0};
}

LoneOps::Rank rank_of(const Node& node, bool uses_shared) {
  switch (node.role) {
    case Role::Move:
      return LoneOps::Rank::Moves;
    case Role::Constant:
      return LoneOps::Rank::Constant;
    default:
      if (node.is_source()) return LoneOps::Rank::Source;
      return uses_shared ? LoneOps::Rank::ChangesSharedValue : LoneOps::Rank::Computes;
  }
}

LoneOps lone_ops_up_to(const Pairing& pairing, Side side, Index index, const Flow& flow) {
  const std::vector<LoneOps>& earlier = flow.lone;
  const Runs& runs = pairing.runs();
  const Node& node = runs[side].nodes[index];
  const auto is_familiar = [&](Index value) { return pairing.is_familiar(side, value); };
  if (all_outputs(node, is_familiar)) return {};
  if (node.passes_on != kNone) return earlier[runs[side].values[node.passes_on].producer];
  LoneOps found;
  const auto prefer = [&](Index op, LoneOps::Rank rank) {
    if (std::tie(rank, op) < std::tie(found.rank, found.first)) std::tie(found.rank, found.first) = std::tie(rank, op);
  };
  for (const Index operand : runs[side].operands(index)) {
    const Index producer = runs[side].values[operand].producer;
    if (is_familiar(operand)) {
      // Two programs may build a mask from the same positions, and that says little about where they part.
      const bool is_index = flow.is_fixed[producer] && runs[side].values[operand].type < ElementType::Float16;
      found.uses_shared = found.uses_shared || (runs[side].nodes[producer].role != Role::Constant && !is_index);
      found.uses_differing = found.uses_differing || !runs.is_shared(runs.content(side, operand));
      continue;
    }
    const LoneOps& before = earlier[producer];
    found.uses_shared = found.uses_shared || before.uses_shared;
    found.uses_differing = found.uses_differing || before.uses_differing;
    found.uses_carried = found.uses_carried || before.uses_carried;
    found.uses_constant = found.uses_constant || before.uses_constant;
    prefer(before.first, before.rank);
  }
  found.uses_carried = found.uses_carried || node.role == Role::Carried;
  found.uses_constant = found.uses_constant || node.role == Role::Constant;
  prefer(index, rank_of(node, found.uses_shared));
  return found;
}

}  // namespace

bool differ_in_form(const Pairing& pairing, Pair nodes) {
  const Node &a = pairing.runs()[kA].nodes[nodes[kA]], &b = pairing.runs()[kB].nodes[nodes[kB]];
  return a.attributes != b.attributes || a.operand_count != b.operand_count || !pairing.mismatches(nodes).empty();
}

Flow::Flow(const Pairing& pairing, Side side) {
  const Run& run = pairing.runs()[side];
  const auto count = static_cast<Index>(run.nodes.size());
  fate.resize(count);
  reach.resize(count);
  lone.resize(count);
  does_work.resize(count);
  std::vector<bool> feeds_pair(count);
  is_fixed.resize(count);
  is_trained.resize(pairing.runs().content_count());
  is_output.resize(is_trained.size());
  for (Index index = count; index-- > 0;) {
    const Node& node = run.nodes[index];
    Reach& own = reach[index];
    if (is_sink(node.role)) own = reach_of_sink(run, index);
    if (node.role == Role::Compute && own.depth < UINT8_MAX) ++own.depth;
    const bool is_alone = pairing.is_alone(side, index);
    const bool computes = node.role != Role::Move && !node.is_source() && node.passes_on == kNone;
    does_work[index] = is_alone && (does_work[index] || (computes && feeds_pair[index]));
    // Two numbers that are merely logged in the same place are no result that both go on with.
    const bool is_shared = !is_alone && !(node.role == Role::Output && pairing.runs().first_difference(pair_of(
                                                                           side, index, pairing.partner(side, index))));
    const Fate through = fate_through(pairing, side, index, fate[index]);
    for (const Index operand : run.operands(index)) {
      if (node.phase == Phase::Update || node.role == Role::State) is_trained[run.values[operand].content] = true;
      if (node.role == Role::Output) is_output[run.values[operand].content] = true;
      const Index producer = run.values[operand].producer;
      if (feeds_pair[index] || is_shared) feeds_pair[producer] = true;
      if (does_work[index]) does_work[producer] = true;
      fate[producer] = std::max(fate[producer], through);
      if (!own.any) continue;
      Reach& before = reach[producer];
      before = {before.state || own.state,
                before.output || own.output,
                before.array || own.array,
                before.array_output || own.array_output,
                true,
                std::max(before.depth, own.depth)};
    }
  }
  for (Index index = 0; index < count; ++index) {
    const std::span<const Index> operands = run.operands(index);
    const auto is_fixed_value = [&](Index value) { return is_fixed[run.values[value].producer]; };
    is_fixed[index] = operands.empty() ? run.nodes[index].role == Role::Constant
                                       : std::all_of(operands.begin(), operands.end(), is_fixed_value);
    if (pairing.is_alone(side, index)) lone[index] = lone_ops_up_to(pairing, side, index, *this);
  }
}

}  // namespace samebits::trace
