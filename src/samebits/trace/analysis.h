#pragma once

// Two aligned runs, and the questions about a pair of ops that its cause depends on.

#include <optional>

#include "samebits/trace/flow.h"
#include "samebits/trace/terms.h"

namespace samebits::trace {

template <class Predicate>
bool on_both_sides(Predicate holds) {
  return holds(kA) && holds(kB);
}

struct Analysis {
  explicit Analysis(const Runs& compared)
      : runs(compared), pairing(align(compared)), flow{Flow(pairing, kA), Flow(pairing, kB)}, terms(pairing) {}

  const Node& node(Side side, Index index) const { return runs[side].nodes[index]; }
  const Node& node(Side side, Pair nodes) const { return node(side, nodes[side]); }

  // In the order of run A.
  template <class Visit>
  void for_each_pair(Visit visit) const {
    for (Index index = 0; index < runs[kA].nodes.size(); ++index) {
      if (!pairing.is_alone(kA, index)) visit(Pair{index, pairing.partner(kA, index)});
    }
  }

  Fate fate_of(Pair nodes) const;
  bool have_equal_operands(Pair nodes) const;
  // The first pair that does more with this pair's result than move it.
  std::optional<Pair> first_computing_user(Pair nodes) const;

  // Whether the results reach any sink, or might have, had the trace gone on.
  bool is_used(Pair nodes) const;
  // Whether the ops, or those that made their operands, come before an optimizer step.
  bool is_during_training(Pair nodes) const;
  bool reaches_only_variables(Pair nodes) const;
  // Whether the results are only rearranged and left in variables, in runs that have better evidence.
  bool only_fills_variables(Pair nodes) const;
  // If the op only helps to make a number to log: the labels of the values that the number is made of, all of which the
  // program has for another purpose.
  std::optional<std::vector<Index>> roots_of_aside(Side side, Index op) const;

  // Whether two asides stand for each other: one line of one script makes both, or they come from one single number,
  // as a loss and its root do.
  bool log_one_quantity(Pair nodes) const;
  // Whether two training runs each log a number of their own here. Their state then shows whether they are the same.
  bool are_own_logs(Pair nodes) const;

  // The outputs that only one run reads, on a line where both read others. Those of what is trained on are left out.
  std::vector<std::pair<Side, Index>> extra_reads(std::uint64_t step) const;

  const Runs& runs;
  const Pairing pairing;
  const std::array<Flow, 2> flow;
  const Terms terms;
};

}  // namespace samebits::trace
