#include "samebits/trace/finding.h"

#include <algorithm>

namespace samebits::trace {
namespace {

constexpr Index kFarthestNeighbour = 64;

// Examines one pair of ops, and adds what it finds.
class PairExaminer {
 public:
  PairExaminer(const Analysis& analysis, Pair nodes, Findings& findings)
      : analysis_(analysis), runs_(analysis.runs), pairing_(analysis.pairing), nodes_(nodes), findings_(findings) {}

  void examine() {
    const Node &a = node(kA, nodes_), &b = node(kB, nodes_);
    if (a.is_source() && a.operand_count + b.operand_count == 0) return examine_sources(nodes_);
    if (differ_in_form(pairing_, nodes_) && are_unrelated_asides()) return excuse();
    if (a.operand_count != b.operand_count) return examine_operand_counts();
    const std::vector<Pair> mismatches = pairing_.mismatches(nodes_);
    for (const Pair operands : mismatches) examine_operands(operands);
    if (a.role == Role::Output) examine_output_shapes();
    if (!runs_.first_difference(nodes_) || is_sink(a.role)) return;
    const bool has_same_inputs = mismatches.empty() && analysis_.have_equal_operands(nodes_);
    if (a.is_source()) {
      if (has_same_inputs || a.attributes != b.attributes) examine_sources(nodes_);
    } else if (a.attributes != b.attributes) {
      if (a.role != Role::Move || rearrangement_matters()) findings_.add(here(Cause::Constant));
    } else if (has_same_inputs) {
      findings_.add(other_shapes().value_or(here(Cause::Result)));
    }
  }

 private:
  using Rank = LoneOps::Rank;

  const Node& node(Side side, Pair nodes) const { return analysis_.node(side, nodes); }
  Finding here(Cause cause) const { return finding_at(analysis_, cause, nodes_); }
  void excuse() { findings_.excused[nodes_[kA]] = true; }

  // Moving elements in another way is no difference unless it changes what the run ends with.
  bool rearrangement_matters() {
    if (analysis_.fate_of(nodes_) != Fate::Lasts) return false;
    if (analysis_.only_fills_variables(nodes_)) excuse();
    return !analysis_.only_fills_variables(nodes_);
  }

  // Equal elements in another shape are the fault of the ops that shaped them.
  std::optional<Finding> other_shapes() const {
    const std::span<const Index> a = runs_[kA].operands(nodes_[kA]), b = runs_[kB].operands(nodes_[kB]);
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (!runs_.equal({a[i], b[i]}) || runs_[kA].values[a[i]].shape == runs_[kB].values[b[i]].shape) continue;
      Finding finding = here(Cause::Constant);
      finding.ops = runs_.producers({a[i], b[i]});
      return finding;
    }
    return std::nullopt;
  }

  // One extra reshape is harmless, but not the same op giving an output two shapes.
  void examine_output_shapes() {
    const Pair makers = runs_.producers({runs_[kA].value_of(nodes_[kA]), runs_[kB].value_of(nodes_[kB])});
    const auto is_lone_reshape = [&](Side side) {
      return pairing_.is_alone(side, makers[side]) && node(side, makers).role == Role::Move;
    };
    if (!on_both_sides(is_lone_reshape) || node(kA, makers).kind != node(kB, makers).kind) return;
    if (std::optional<Finding> finding = other_shapes()) {
      finding->fate = Fate::Lasts;
      findings_.add(*finding);
    }
  }

  // Whether this is left over from a step whose state was compared.
  bool is_old_variable() const {
    return runs_.detail.contains(node(kA, nodes_).step) && analysis_.reaches_only_variables(nodes_);
  }

  // The sources are this pair, or lead to its operands.
  void examine_sources(Pair sources) {
    if (!runs_.first_difference(sources) || !analysis_.is_used(sources)) return;
    Finding finding = finding_at(analysis_, cause_of_sources(analysis_, sources), sources);
    finding.fate = analysis_.fate_of(nodes_);
    if (finding.cause == Cause::Undetailed && is_old_variable()) return excuse();
    if (node(kA, sources).role == Role::Constant && finding.cause == Cause::Constant) {
      // A constant within an expression is blamed on the op that uses it.
      const std::optional<Pair> users = sources != nodes_ ? nodes_ : analysis_.first_computing_user(sources);
      const auto is_inline = [&](Side side) {
        return node(side, sources).site == 0 || node(side, sources).site == node(side, *users).site;
      };
      if (users && on_both_sides(is_inline)) finding.ops = *users;
      if (users && runs_.first_difference(*users)) finding.values = runs_.first_difference(*users);
    }
    findings_.add(finding);
  }

  void examine_operand_counts() {
    if (!runs_.first_difference(nodes_) || !analysis_.is_used(nodes_)) return;
    // One program may give as a tensor the number that the other gives as an attribute.
    const Side longer = node(kA, nodes_).operand_count > node(kB, nodes_).operand_count ? kA : kB;
    const std::span<const Index> shorter = runs_[other(longer)].operands(nodes_[other(longer)]);
    const std::span<const Index> extra = runs_[longer].operands(nodes_[longer]).subspan(shorter.size());
    const auto is_constant = [&](Index value) {
      return analysis_.node(longer, runs_[longer].values[value].producer).role == Role::Constant;
    };
    if (std::all_of(extra.begin(), extra.end(), is_constant) && pairing_.mismatches(nodes_).empty()) {
      const auto is_shared = [&](Index value) { return runs_.is_shared(runs_.content(other(longer), value)); };
      if (std::all_of(shorter.begin(), shorter.end(), is_shared)) findings_.add(here(Cause::Constant));
    } else if (analysis_.fate_of(nodes_) == Fate::Lasts) {
      findings_.add(here(Cause::Wiring));
    }
  }

  LoneOps lone_ops(Side side, Index value) const {
    if (pairing_.is_familiar(side, value)) return {};
    return analysis_.flow[side].lone[runs_[side].values[value].producer];
  }

  // Two operands that do not correspond.
  void examine_operands(Pair operands) {
    const Pair values = pairing_.before_idle_ops(operands), makers = runs_.producers(values);
    if (!analysis_.is_used(nodes_) || are_lone_regroupings(analysis_, values)) return;
    std::array<LoneOps, 2> lone{lone_ops(kA, values[kA]), lone_ops(kB, values[kB])};
    const auto is_empty = [&](Side side) { return lone[side].rank == Rank::None; };
    const auto is_plain_source = [&](Side side) {
      return node(side, makers).is_source() && node(side, makers).operand_count == 0;
    };
    const auto both_made_by = [&](Role role) { return node(kA, makers).role == role && node(kB, makers).role == role; };

    if (lone[kA].uses_carried || lone[kB].uses_carried || both_made_by(Role::Carried)) {
      if (is_old_variable()) return excuse();
      Finding finding = here(Cause::Undetailed);
      finding.values = values;
      return findings_.add(finding);
    }
    const bool is_one_new = !on_both_sides(is_empty) && both_made_by(node(kA, makers).role);
    const bool are_both_new = !is_empty(kA) && !is_empty(kB);
    const bool is_other_constant =
        both_made_by(Role::Constant) && (pairing_.is_alone(kA, makers[kA]) || pairing_.is_alone(kB, makers[kB]));
    if (on_both_sides(is_plain_source) && (is_one_new || are_both_new || is_other_constant)) {
      return examine_sources(makers);
    }
    if (on_both_sides([&](Side side) { return lone[side].rank == Rank::Source; })) {
      return examine_sources({lone[kA].first, lone[kB].first});
    }
    for (const Side side : kSides) {
      // The program read a value, changed it out of sight, and brought it back.
      const bool was_read = analysis_.flow[side].is_output[runs_.content(other(side), values[other(side)])];
      const bool is_new_data = !is_empty(side) && node(side, makers).role == Role::Data && is_empty(other(side));
      if (was_read && is_new_data) return examine_sources(makers);
    }
    const bool is_derived = pairing_.one_derives_from_other(operands);
    if (!is_derived && !on_both_sides(is_empty) && examine_makers(values)) return;
    for (const Side side : kSides) {
      // An input that only one run needs is no extra op.
      if (!is_derived && is_plain_source(side) && is_empty(other(side))) lone[side] = {};
      // An extra op is one even if the other run has its result elsewhere, as it may have zeros.
      if (is_derived && on_both_sides(is_empty) && pairing_.is_alone(side, makers[side]) && !is_plain_source(side)) {
        lone[side] = {makers[side], node(side, makers).role == Role::Move ? Rank::Moves : Rank::ChangesSharedValue};
      }
    }
    if (on_both_sides(is_empty)) return examine_wiring(operands);
    examine_lone_ops(values, lone);
  }

  // Ops of one kind that could not be paired, because one of them has an equal elsewhere in the other run.
  bool examine_makers(Pair values) {
    const Pair makers = runs_.producers(values);
    const Node &a = node(kA, makers), &b = node(kB, makers);
    if (a.kind != b.kind || a.is_source() || a.operand_count != b.operand_count) return false;
    const auto has_known_operands = [&](Side side) {
      const std::span<const Index> operands = runs_[side].operands(makers[side]);
      return std::all_of(operands.begin(), operands.end(),
                         [&](Index value) { return pairing_.is_familiar(side, value); });
    };
    if (!on_both_sides(has_known_operands) || analysis_.fate_of(nodes_) != Fate::Lasts) return false;
    if (!differ_in_form(pairing_, makers) || analysis_.reaches_only_variables(nodes_)) return false;
    Finding finding = finding_at(analysis_, a.attributes != b.attributes ? Cause::Constant : Cause::Wiring, makers);
    finding.fate = Fate::Lasts;
    findings_.add(finding);
    return true;
  }

  void examine_wiring(Pair operands) {
    if (!runs_.first_difference(nodes_) || node(kA, nodes_).role == Role::Variable) return;
    // Where a trace breaks off, an op may have been paired only because its own partner is missing.
    if (analysis_.fate_of(nodes_) != Fate::Lasts && node(kA, nodes_).step >= runs_.whole_steps) return;
    if (node(kA, nodes_).role == Role::Move && !rearrangement_matters()) return;
    const std::optional<Pair> reduction = reduction_over_permuted(analysis_, nodes_);
    if (!reduction) {
      Finding finding = here(Cause::Wiring);
      // One op that changed neither operand, as relu may not, was the one that was given another.
      for (const Side side : kSides) {
        const auto maker = [&]() -> const Node& {
          return analysis_.node(side, runs_[side].values[operands[side]].producer);
        };
        const Index earliest = pairing_.before_idle_ops(side, operands[side]);
        while (operands[side] != earliest && maker().role == Role::Move) operands[side] = maker().passes_on;
      }
      const Pair makers = runs_.producers(operands);
      const Node &a = node(kA, makers), &b = node(kB, makers);
      const bool is_padding = a.role == Role::Move || (tree_of(a) && a.operand_count == 1);  // such as x * 1.0
      if (!is_padding && a.passes_on != kNone && b.passes_on != kNone && a.kind == b.kind &&
          a.attributes == b.attributes)
        finding.ops = makers;
      return findings_.add(finding);
    }
    if (runs_.first_difference(*reduction)) findings_.add(finding_at(analysis_, Cause::Regrouped, *reduction));
  }

  void examine_lone_ops(Pair values, const std::array<LoneOps, 2>& lone) {
    Finding finding = here(Cause::OneSided);
    finding.values = values;
    for (const Side side : kSides) {
      if (lone[side].first == kNone) {
        finding.only_in = other(side);
        // A variable has no line of its own.
        if (node(side, nodes_).site == 0) finding.ops[side] = runs_[side].values[values[side]].producer;
      } else {
        finding.ops[side] = lone[side].first;
        finding.step = std::min<std::uint64_t>(finding.step, analysis_.node(side, lone[side].first).step);
      }
    }
    finding.position = 2 * std::uint64_t{finding.only_in == kB ? place_in_a(finding.ops[kB]) : finding.ops[kA]};
    if (on_both_sides([&](Side side) { return lone[side].rank >= Rank::Moves && !lone[side].uses_constant; })) {
      // Two spellings of one rearrangement cannot be told from two rearrangements once their operands differ.
      if (!rearrangement_matters() || (lone[kA].uses_differing && lone[kB].uses_differing)) return;
    }
    if (!finding.only_in && analysis_.are_own_logs(nodes_)) return excuse();
    findings_.add(finding);
  }

  // The op of run A before which an op that only B has would stand: as in B, but after its operands and before its
  // user.
  Index place_in_a(Index op) const {
    Index place = 0;
    const auto put_after = [&](Index earlier) {
      if (!pairing_.is_alone(kB, earlier)) place = std::max(place, pairing_.partner(kB, earlier) + 1);
    };
    for (Index back = 1; back <= std::min(op, kFarthestNeighbour) && place == 0; ++back) put_after(op - back);
    if (place == 0) return nodes_[kA];
    for (const Index operand : runs_[kB].operands(op)) {
      put_after(runs_[kB].values[pairing_.before_idle_ops(kB, operand)].producer);
    }
    return std::min(place, nodes_[kA]);
  }

  // Each run logs a number of its own, and only their likeness paired them.
  bool are_unrelated_asides() const {
    const std::optional<std::vector<Index>> a = analysis_.roots_of_aside(kA, nodes_[kA]),
                                            b = analysis_.roots_of_aside(kB, nodes_[kB]);
    return a && b && std::find_first_of(a->begin(), a->end(), b->begin(), b->end()) == a->end() &&
           !analysis_.log_one_quantity(nodes_);
  }

  const Analysis& analysis_;
  const Runs& runs_;
  const Pairing& pairing_;
  const Pair nodes_;
  Findings& findings_;
};

}  // namespace

Finding finding_at(const Analysis& analysis, Cause cause, Pair nodes) {
  Finding finding;
  finding.cause = cause;
  finding.ops = nodes;
  finding.values = analysis.runs.first_difference(nodes);
  finding.step = std::min(analysis.node(kA, nodes).step, analysis.node(kB, nodes).step);
  finding.position = 2 * std::uint64_t{nodes[kA]} + 1;
  finding.fate = analysis.fate_of(nodes);
  return finding;
}

Cause cause_of_sources(const Analysis& analysis, Pair sources) {
  const Node &a = analysis.node(kA, sources), &b = analysis.node(kB, sources);
  const auto either_is = [&](Role role) { return a.role == role || b.role == role; };
  if (either_is(Role::Carried)) return Cause::Undetailed;
  // Such as another dropout rate.
  if (a.role == Role::Random && a.kind == b.kind && a.attributes != b.attributes) return Cause::Constant;
  if (either_is(Role::Random) || either_is(Role::Weights)) return Cause::Weights;
  if (!either_is(Role::Data)) return Cause::Constant;
  const bool is_trained = analysis.flow[kA].is_trained[analysis.runs.content(kA, a.first_output)];
  return is_trained && a.step == 0 && a.phase == Phase::Forward ? Cause::Weights : Cause::Data;
}

void find_other_causes(const Analysis& analysis, Findings& findings) {
  analysis.for_each_pair([&](Pair nodes) {
    // Two ops that only pass their operands on leave the question to their users.
    const bool are_idle = on_both_sides([&](Side side) { return analysis.node(side, nodes).passes_on != kNone; });
    if (!findings.regrouped[nodes[kA]] && !are_idle) PairExaminer(analysis, nodes, findings).examine();
  });
}

}  // namespace samebits::trace
