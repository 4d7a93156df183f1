#pragma once

// One run's front beside the other's, and the questions about them that every search for a slip's line asks.

#include <optional>
#include <vector>

#include "samebits/trace/values/blame.h"
#include "samebits/trace/values/family.h"

namespace samebits::trace {

// Ops and values are of the own run, unless they are called theirs.
struct Scene {
  static constexpr std::size_t kLongestChain = 32;  // of ops that a search goes back through

  Scene(Agreement& values, Front& own_front, Front& others_front, double tolerance);

  const Node& node(Index op) const { return runs[side].nodes[op]; }
  const Slot& slot(Index value) const { return runs[side].values[value]; }
  Index maker_of(Index value) const { return slot(value).producer; }
  Family family(Index op) const { return family_of_op(runs, side, op); }
  Family their_family(Index op) const { return family_of_op(runs, other(side), op); }
  // The first few.
  std::span<const Index> operands(Index op) const;
  std::span<const Index> their_operands(Index op) const;

  // Whether the op takes rows or elements by an index tensor. It only moves them, and yet it can go wrong like any op.
  bool looks_up(Side of, Index op) const;
  // Whether the op puts several tensors together, as a concatenation does.
  bool joins(Index op) const;
  // Whether the op puts all of its one operand's elements in another order.
  bool reorders(Index op) const;
  // The op that computed the value or looked it up, before all that only moved it.
  Index computing_maker(Index value) const;
  // The ops that only moved the value on its way to `user`, latest first. Left out are those on the user's own line,
  // and on the line that read it from a file.
  std::vector<Index> moves_behind(Index value, Index user) const;
  // The latest of those, or else the op that computed the value.
  Index giver_of(Index value, Index user) const;
  // The first few ops that compute with the value, or with what moves have made of it.
  std::vector<Index> computing_users(Index value) const;
  // The operands, and for an addition also those that its line goes on to add. Programs add in different orders.
  std::vector<Index> terms_of(Index op) const;
  // Whether the two have the same elements, in any order.
  bool are_alike(Index value, Index theirs) const;

  Agreement& agreement;
  const Runs& runs;
  Front &own, &others;
  Side side;
  double limit;
  std::vector<Index> our_ops, their_ops;  // the first ones on each front's path that compute or look up
};

// Each gives the op to blame, if the trace shows a slip of its kind behind `op`, whose result does not agree.

// A weight or a mask that the other run does not have at all.
std::optional<Blame> find_astray_operand(const Scene& scene, Index op);
// A weight, or labels, that the other run has too, but uses elsewhere.
std::optional<Blame> find_misplaced_operand(const Scene& scene, Index op);
// A weight that the other run takes here, and that this run loaded into a tensor which it then overwrote.
std::optional<Blame> find_lost_weight(const Scene& scene);
// A part of a value that agrees, but not the right part, such as rows[:3] for rows[::10].
std::optional<Blame> find_wrong_slice(const Scene& scene, Index op);
// A step within a fused op of the other run's, which every line that uses it takes for more than it is.
std::optional<Blame> find_unfinished_operand(const Scene& scene, Index op);
// Whether the run has made a value that agrees, and then gave `op` another of its size and never used that one.
bool passes_over_a_value(const Scene& scene, Index op);

// A product that the other run has only before it adds a bias.
std::optional<Blame> find_missing_bias(const Scene& scene, Index op);
// A line that only passes a value on, where the other run computes with it.
std::optional<Blame> find_idle_line(const Scene& scene, Index op);
// An op such as an activation that the other run has before one like `op`, and that this run leaves out.
std::optional<Blame> find_missing_step(const Scene& scene, Index op);

// Elements that got out of order some ops ago, and went on agreeing until their order mattered.
std::optional<Blame> find_wrong_order(const Scene& scene, Index op);
// Weights that are joined in another order than their biases, or the reverse.
std::optional<Blame> find_wrong_join(const Scene& scene, Index op);
// A reshape that stands where a transposition was meant, among the moves that lead to `op` from other lines.
std::optional<Blame> find_reinterpretation(const Scene& scene, Index op);
// A weight that came into the trace in a layout of its own, as from NumPy, and not in the right one.
std::optional<Blame> find_weight_laid_out_unseen(const Scene& scene, Index op);
// A factor of a product whose elements agree, but whose rows, columns or matrices do not.
std::optional<Blame> find_wrong_factor(const Scene& scene, Index op);

}  // namespace samebits::trace
