// Gives each pair of ops that differs a cause.

#include "samebits/trace/finding.h"

#include <algorithm>

namespace samebits::trace {
namespace {

using Rank = LoneOps::Rank;

// A logged number is computed in at most this many ops from what the program needs anyway.
constexpr std::uint8_t kLongestAside = 3;
constexpr int kMostMoves = 8;

class Examiner {
 public:
  explicit Examiner(const Analysis& analysis)
      : analysis_(analysis), runs_(analysis.runs), pairing_(analysis.pairing), regrouped_(runs_[kA].nodes.size()) {}

  Findings run() {
    for_each_pair([&](Pair nodes) { find_regrouping(nodes); });
    for_each_pair([&](Pair nodes) {
      if (!regrouped_[nodes[kA]]) examine(nodes);
    });
    for (const Side side : kSides) find_lone_state(side);
    return {std::move(found_), std::move(regrouped_)};
  }

 private:
  template <class Visit>
  void for_each_pair(Visit visit) const {
    for (Index node = 0; node < runs_[kA].nodes.size(); ++node) {
      if (!pairing_.is_alone(kA, node)) visit(Pair{node, pairing_.partner(kA, node)});
    }
  }

  const Node& node(Side side, Pair nodes) const { return analysis_.node(side, nodes[side]); }
  Pair before_idle_ops(Pair values) const {
    return {pairing_.before_idle_ops(kA, values[kA]), pairing_.before_idle_ops(kB, values[kB])};
  }
  template <class Predicate>
  static bool on_both_sides(Predicate holds) {
    return holds(kA) && holds(kB);
  }

  Fate fate_of(Pair nodes) const {
    if (!runs_.first_difference(nodes)) return Fate::Fades;
    if (is_sink(node(kA, nodes).role)) return Fate::Lasts;
    return std::max(analysis_.flow[kA].fate[nodes[kA]], analysis_.flow[kB].fate[nodes[kB]]);
  }
  bool is_used(Pair nodes) const {
    return analysis_.flow[kA].reach[nodes[kA]].any || analysis_.flow[kB].reach[nodes[kB]].any ||
           node(kA, nodes).step >= runs_.whole_steps;
  }

  Finding at(Cause cause, Pair nodes) const {
    Finding finding;
    finding.cause = cause;
    finding.ops = nodes;
    finding.values = runs_.first_difference(nodes);
    finding.step = std::min(node(kA, nodes).step, node(kB, nodes).step);
    finding.position = 2 * std::uint64_t{nodes[kA]} + 1;
    finding.fate = fate_of(nodes);
    return finding;
  }
  void add(const Finding& finding) {
    if (finding.fate != Fate::Compensated) found_.push_back(finding);
  }

  // Sums and products

  // Two values that no pair made, from the same terms.
  bool are_lone_regroupings(Pair values) const {
    const Pair roots = runs_.producers(values);
    return on_both_sides([&](Side side) { return pairing_.is_alone(side, roots[side]); }) &&
           analysis_.terms.common_tree(values);
  }

  void find_regrouping(Pair nodes) {
    if (!differ_in_form(pairing_, nodes)) return;
    if (tree_of(node(kA, nodes))) {
      const Pair results{node(kA, nodes).first_output, node(kB, nodes).first_output};
      if (analysis_.terms.common_tree(results)) return add_regrouping(results);
    }
    for (const Pair values : pairing_.mismatches(nodes)) {
      if (const Pair made = before_idle_ops(values); are_lone_regroupings(made)) add_regrouping(made);
    }
  }

  void add_regrouping(Pair results) {
    const Pair roots = runs_.producers(results);
    if (regrouped_[roots[kA]]) return;
    Finding finding = at(Cause::Regrouped, roots);
    finding.tree = tree_of(node(kA, roots));
    regrouped_[roots[kA]] = true;
    for (std::vector<Index> to_visit{roots[kA]}; !to_visit.empty();) {
      const Index inner = to_visit.back();
      to_visit.pop_back();
      for (const Index operand : runs_[kA].operands(inner)) {
        const Index part = runs_[kA].values[pairing_.before_idle_ops(kA, operand)].producer;
        if (regrouped_[part] || tree_of(analysis_.node(kA, part)) != finding.tree) continue;
        if (!pairing_.is_alone(kA, part) && is_plain_pair({part, pairing_.partner(kA, part)})) continue;
        regrouped_[part] = true;
        to_visit.push_back(part);
      }
    }
    if (finding.values && is_used(roots)) add(finding);
  }

  // Whether a pair was given the same values, so that nothing above it can belong to a regrouping below it.
  bool is_plain_pair(Pair nodes) const { return !differ_in_form(pairing_, nodes) && have_equal_operands(nodes); }

  // A reduction over values that were joined in another order, as a norm over a model's gradients is.
  std::optional<Pair> reduction_over_permuted(Pair nodes) const {
    std::array<std::uint64_t, 2> operands{};
    for (const Side side : kSides) {
      for (const Index value : runs_[side].operands(nodes[side])) operands[side] += mix(0, pairing_.label(side, value));
    }
    if (node(kA, nodes).role != Role::Move || operands[kA] != operands[kB]) return std::nullopt;
    const std::optional<Pair> user = first_computing_user(nodes);
    if (!user || node(kA, *user).algebra != Algebra::Fold) return std::nullopt;
    const std::int64_t count = runs_[kA].values[node(kA, *user).first_output].count;
    const bool folds_them = count == 1 || count == runs_[kA].values[runs_[kA].operands(nodes[kA])[0]].count;
    return folds_them ? user : std::nullopt;
  }

  // The first pair that does more with this pair's result than move it.
  std::optional<Pair> first_computing_user(Pair nodes) const {
    Index op = nodes[kA];
    for (int moves = 0; moves < kMostMoves; ++moves) {
      const std::span<const Index> users = runs_[kA].users(op);
      if (users.empty()) break;
      const auto paired =
          std::find_if(users.begin(), users.end(), [&](Index user) { return !pairing_.is_alone(kA, user); });
      op = paired != users.end() ? *paired : users.front();
      const Role role = analysis_.node(kA, op).role;
      if (role == Role::Move) continue;
      if (is_sink(role) || paired == users.end()) break;
      return Pair{op, pairing_.partner(kA, op)};
    }
    return std::nullopt;
  }

  // Other pairs

  bool have_equal_operands(Pair nodes) const {
    const auto content_signature = [&](Side side) {
      std::uint64_t total = 0;
      for (const Index value : runs_[side].operands(nodes[side])) total += mix(0, runs_.content(side, value));
      return total;
    };
    return content_signature(kA) == content_signature(kB);
  }

  void examine(Pair nodes) {
    const Node &a = node(kA, nodes), &b = node(kB, nodes);
    if (a.is_source() && a.operand_count + b.operand_count == 0) return examine_sources(nodes, nodes);
    if (a.operand_count != b.operand_count) return examine_operand_counts(nodes);
    const std::vector<Pair> mismatches = pairing_.mismatches(nodes);
    for (const Pair values : mismatches) examine_operands(nodes, values);
    if (!runs_.first_difference(nodes) || is_sink(a.role)) return;
    if (a.is_source()) {
      if (mismatches.empty() && (have_equal_operands(nodes) || a.attributes != b.attributes))
        examine_sources(nodes, nodes);
    } else if (a.attributes != b.attributes) {
      add_if_it_matters(at(Cause::Constant, nodes), nodes);
    } else if (mismatches.empty() && have_equal_operands(nodes)) {
      add(other_shapes(nodes).value_or(at(Cause::Result, nodes)));
    }
  }

  // Equal elements in another shape are the fault of the ops that shaped them.
  std::optional<Finding> other_shapes(Pair nodes) const {
    const std::span<const Index> a = runs_[kA].operands(nodes[kA]), b = runs_[kB].operands(nodes[kB]);
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (!runs_.equal({a[i], b[i]}) || runs_[kA].values[a[i]].shape == runs_[kB].values[b[i]].shape) continue;
      Finding finding = at(Cause::Constant, nodes);
      finding.ops = runs_.producers({a[i], b[i]});
      return finding;
    }
    return std::nullopt;
  }

  // Rearranging elements in another way is no difference unless it changes what the run ends with.
  void add_if_it_matters(const Finding& finding, Pair nodes) {
    if (node(kA, nodes).role != Role::Move || (finding.fate == Fate::Lasts && !only_fills_variables(nodes)))
      add(finding);
  }

  // `user` is the pair through which the sources were found, or they themselves.
  void examine_sources(Pair sources, Pair user) {
    if (!runs_.first_difference(sources) || !is_used(sources)) return;
    Finding finding = at(cause_of_sources(sources), sources);
    finding.fate = fate_of(user);
    if (finding.cause == Cause::Undetailed && runs_.detail.contains(finding.step) && reaches_only_variables(sources)) {
      return;  // left over from a step whose state was compared
    }
    if (finding.cause == Cause::Constant && node(kA, sources).role == Role::Constant) {
      const std::optional<Pair> users = user != sources ? user : first_computing_user(sources);
      const auto is_inline = [&](Side side) {
        return node(side, sources).site == 0 || node(side, sources).site == node(side, *users).site;
      };
      if (users && on_both_sides(is_inline)) finding.ops = *users;
      if (users && runs_.first_difference(*users)) finding.values = runs_.first_difference(*users);
    }
    add(finding);
  }

  Cause cause_of_sources(Pair sources) const {
    const auto either_is = [&](Role role) { return node(kA, sources).role == role || node(kB, sources).role == role; };
    if (either_is(Role::Carried)) return Cause::Undetailed;
    const Node &a = node(kA, sources), &b = node(kB, sources);
    // Such as another dropout rate.
    if (a.role == Role::Random && a.kind == b.kind && a.attributes != b.attributes) return Cause::Constant;
    if (either_is(Role::Random) || either_is(Role::Weights)) return Cause::Weights;
    if (!either_is(Role::Data)) return Cause::Constant;
    const Index content = runs_.content(kA, node(kA, sources).first_output);
    return analysis_.flow[kA].is_trained[content] ? Cause::Weights : Cause::Data;
  }

  void examine_operand_counts(Pair nodes) {
    if (!runs_.first_difference(nodes) || !is_used(nodes)) return;
    // One program may give as a tensor the number that the other gives as an attribute.
    const Side longer = node(kA, nodes).operand_count > node(kB, nodes).operand_count ? kA : kB;
    const std::span<const Index> shorter = runs_[other(longer)].operands(nodes[other(longer)]);
    const auto is_constant = [&](Index value) {
      return analysis_.node(longer, runs_[longer].values[value].producer).role == Role::Constant;
    };
    const std::span<const Index> extra = runs_[longer].operands(nodes[longer]).subspan(shorter.size());
    if (std::all_of(extra.begin(), extra.end(), is_constant) && pairing_.mismatches(nodes).empty()) {
      const auto is_shared = [&](Index value) { return runs_.is_shared(runs_.content(other(longer), value)); };
      if (std::all_of(shorter.begin(), shorter.end(), is_shared)) add(at(Cause::Constant, nodes));
    } else if (const Finding finding = at(Cause::Wiring, nodes); finding.fate == Fate::Lasts) {
      add(finding);
    }
  }

  // Operands that do not correspond

  LoneOps lone_ops(Side side, Index value) const {
    if (pairing_.is_familiar(side, value)) return {};
    return analysis_.flow[side].lone[runs_[side].values[value].producer];
  }

  void examine_operands(Pair nodes, Pair operands) {
    const Pair values = before_idle_ops(operands), makers = runs_.producers(values);
    if (!is_used(nodes) || are_lone_regroupings(values)) return;
    std::array<LoneOps, 2> lone{lone_ops(kA, values[kA]), lone_ops(kB, values[kB])};
    const auto is_empty = [&](Side side) { return lone[side].rank == Rank::None; };
    const auto made_by = [&](Side side, Role role) { return node(side, makers).role == role; };
    if (lone[kA].uses_carried || lone[kB].uses_carried ||
        on_both_sides([&](Side s) { return made_by(s, Role::Carried); })) {
      if (runs_.detail.contains(node(kA, nodes).step) && reaches_only_variables(nodes)) return;
      Finding finding = at(Cause::Undetailed, nodes);
      finding.values = values;
      return add(finding);
    }
    if (on_both_sides(
            [&](Side side) { return node(side, makers).is_source() && node(side, makers).operand_count == 0; }) &&
        (!on_both_sides(is_empty) || on_both_sides([&](Side side) { return made_by(side, Role::Constant); }))) {
      return examine_sources(makers, nodes);
    }
    if (on_both_sides([&](Side side) { return lone[side].rank == Rank::Source; })) {
      return examine_sources({lone[kA].first, lone[kB].first}, nodes);
    }
    if (on_both_sides(is_empty)) {
      // An extra op whose result happens to be a value that the other run has elsewhere, such as zeros.
      for (const Side side : kSides) {
        if (!pairing_.is_alone(side, makers[side]) || !pairing_.one_derives_from_other(values)) continue;
        if (runs_[side].operands(makers[side]).empty()) continue;
        lone[side] = {makers[side], made_by(side, Role::Move) ? Rank::Moves : Rank::ChangesSharedValue};
      }
    }
    if (on_both_sides(is_empty)) return examine_wiring(nodes, values);
    examine_lone_ops(nodes, values, lone);
  }

  void examine_wiring(Pair nodes, Pair values) {
    if (fate_of(nodes) != Fate::Lasts || (node(kA, nodes).role == Role::Move && only_fills_variables(nodes))) return;
    const bool shares_nothing = pairing_.mismatches(nodes).size() == node(kA, nodes).operand_count;
    if (shares_nothing && on_both_sides([&](Side side) { return is_aside(side, nodes[side], values[side]); })) return;
    const std::optional<Pair> reduction = reduction_over_permuted(nodes);
    if (!reduction) return add(at(Cause::Wiring, nodes));
    if (runs_.first_difference(*reduction)) add(at(Cause::Regrouped, *reduction));
  }

  void examine_lone_ops(Pair nodes, Pair values, const std::array<LoneOps, 2>& lone) {
    Finding finding = at(Cause::OneSided, nodes);
    finding.values = values;
    for (const Side side : kSides) {
      if (lone[side].first == kNone) {
        finding.only_in = other(side);
        // A variable has no line of its own.
        if (node(side, nodes).site == 0) finding.ops[side] = runs_[side].values[values[side]].producer;
      } else {
        finding.ops[side] = lone[side].first;
        finding.step = std::min<std::uint64_t>(finding.step, analysis_.node(side, lone[side].first).step);
      }
    }
    finding.position = 2 * std::uint64_t{finding.only_in == kB ? nodes[kA] : finding.ops[kA]};
    if (on_both_sides([&](Side side) { return lone[side].rank >= Rank::Moves; })) {
      if (finding.fate != Fate::Lasts || only_fills_variables(nodes)) return;
      // Two spellings of one rearrangement cannot be told from two rearrangements once their operands differ.
      if (lone[kA].uses_differing && lone[kB].uses_differing) return;
    }
    if (!finding.only_in && are_two_logged_numbers(finding.ops)) return;
    add(finding);
  }

  // Harmless differences

  bool reaches_only_variables(Pair nodes) const {
    return on_both_sides([&](Side side) {
      const Reach& reach = analysis_.flow[side].reach[nodes[side]];
      return !reach.state && !reach.output;
    });
  }

  // Whether the results are only rearranged and left in variables, in runs that have better evidence.
  bool only_fills_variables(Pair nodes) const {
    return (runs_.has_state || runs_.has_outputs) && reaches_only_variables(nodes) &&
           on_both_sides([&](Side side) { return analysis_.flow[side].reach[nodes[side]].depth == 0; });
  }

  // Whether `op` only makes a number to log out of `value`, which the program has for another purpose.
  bool is_aside(Side side, Index op, Index value) const {
    const Reach& reach = analysis_.flow[side].reach[op];
    if (reach.state || reach.array || reach.depth > kLongestAside || is_sink(analysis_.node(side, op).role))
      return false;
    const std::span<const Index> users = runs_[side].users(runs_[side].values[value].producer);
    return std::any_of(users.begin(), users.end(), [&](Index user) {
      const Role role = analysis_.node(side, user).role;
      return user != op && role != Role::Variable && !pairing_.is_alone(side, user);
    });
  }

  bool are_two_logged_numbers(Pair ops) const {
    Pair roots{};
    for (const Side side : kSides) {
      if (runs_[side].operands(ops[side]).empty()) return false;
      roots[side] = pairing_.before_idle_ops(side, runs_[side].operands(ops[side])[0]);
      if (!is_aside(side, ops[side], roots[side])) return false;
    }
    return runs_.has_state || !pairing_.correspond(roots);
  }

  void find_lone_state(Side side) {
    for (Index index = 0; index < runs_[side].nodes.size(); ++index) {
      const Node& sink = runs_[side].nodes[index];
      if (sink.role != Role::State || sink.step >= runs_.whole_steps || !pairing_.is_alone(side, index)) continue;
      Finding finding;
      finding.cause = Cause::OneSided;
      finding.ops[side] = index;
      finding.only_in = side;
      finding.step = sink.step;
      finding.position = 2 * std::uint64_t{runs_[kA].begin_of(sink.step + 1)};
      found_.push_back(finding);
    }
  }

  const Analysis& analysis_;
  const Runs& runs_;
  const Pairing& pairing_;
  std::vector<bool> regrouped_;
  std::vector<Finding> found_;
};

}  // namespace

Findings find_differences(const Analysis& analysis) { return Examiner(analysis).run(); }

}  // namespace samebits::trace
