#include "samebits/trace/origins.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "samebits/core/check.h"
#include "samebits/trace/draws.h"
#include "samebits/trace/settings.h"
#include "samebits/trace/tolerance.h"
#include "samebits/trace/totals.h"

namespace samebits::trace {
namespace {

Finding about_step(const Runs& runs, Cause cause, std::uint64_t step) {
  Finding finding;
  finding.cause = cause;
  finding.step = step;
  finding.position = 2 * std::uint64_t{runs[kA].begin_of(step + 1)} + 1;
  return finding;
}

// What the steps' state hashes and their number show.
void compare_steps(const Runs& runs, bool has_tolerance, std::vector<Finding>& findings) {
  const std::vector<StepEnd>&a = runs[kA].overview.steps, &b = runs[kB].overview.steps;
  for (std::size_t step = 0; step < std::min(a.size(), b.size()); ++step) {
    if (a[step].state == b[step].state || (has_tolerance && runs.detail.contains(step))) continue;
    findings.push_back(about_step(runs, Cause::Undetailed, step));
    break;
  }
  const Side longer = a.size() > b.size() ? kA : kB;
  if (has_tolerance && a.empty() != b.empty()) return;  // which weigh_evidence() explains
  // A resumed run often goes further than the original got.
  if (a.size() != b.size() && !runs.join && runs[other(longer)].overview.problem.empty()) {
    findings.push_back(about_step(runs, Cause::OneSided, std::min(a.size(), b.size())));
    findings.back().only_in = longer;
  }
}

// A small learning rate that differs leaves the weights within a tolerance for some steps. Where the difference grows
// past it is then no place to look.
void put_settings_first(const Runs& runs, std::vector<Finding>& origins) {
  if (origins.empty() || (origins[0].cause != Cause::Grew && origins[0].cause != Cause::Parted)) return;
  const std::optional<std::uint64_t> step = step_where_settings_part(runs);
  if (step && *step < origins[0].step) origins.insert(origins.begin(), about_step(runs, Cause::Constant, *step));
}

// Remembers the origins so far, to tell which later findings only follow from them.
class Consequences {
 public:
  explicit Consequences(const Analysis& analysis) : analysis_(analysis) {}

  bool include(const Finding& finding) const {
    if (finding.cause == Cause::Undetailed) return has_lasting_;
    const bool is_routing =
        finding.cause == Cause::Wiring || finding.cause == Cause::OneSided || finding.cause == Cause::Regrouped;
    return std::any_of(kSides.begin(), kSides.end(), [&](Side side) {
      if (finding.ops[side] == kNone || finding.only_in == other(side)) return false;
      const Node& node = analysis_.node(side, finding.ops[side]);
      if (node.phase == Phase::Forward && node.role != Role::State) return false;
      // A derivative follows its forward op, and gradients take the ways that the forward pass took.
      if (is_routing && has_rerouted_) return true;
      return node.phase == Phase::Backward && (is_routing || finding.cause == Cause::Constant) &&
             changed_sites_[side].contains(node.site);
    });
  }

  void add(const Finding& origin) {
    has_lasting_ = has_lasting_ || origin.fate == Fate::Lasts;
    if (origin.cause < Cause::Regrouped || origin.cause > Cause::OneSided) return;
    for (const Side side : kSides) {
      if (origin.ops[side] == kNone || analysis_.node(side, origin.ops[side]).phase != Phase::Forward) continue;
      changed_sites_[side].insert(analysis_.node(side, origin.ops[side]).site);
      has_rerouted_ = has_rerouted_ || origin.cause != Cause::Constant;
    }
  }

 private:
  const Analysis& analysis_;
  std::array<std::unordered_set<std::uint64_t>, 2> changed_sites_;
  bool has_lasting_ = false;
  bool has_rerouted_ = false;
};

std::uint64_t place_key(const Node& node) {
  return mix(mix(node.site, node.kind), static_cast<std::uint64_t>(node.phase));
}

void keep_origins(const Analysis& analysis, std::vector<Finding>& findings, Outcome& outcome) {
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& x, const Finding& y) {
    return std::tie(x.step, x.position) < std::tie(y.step, y.position);
  });
  follow_draws(analysis, findings);
  Consequences consequences(analysis);
  std::unordered_map<std::uint64_t, std::size_t> by_place;
  std::unordered_map<std::uint64_t, std::uint64_t> spellings;  // from one side's op to the place of both
  std::unordered_set<std::uint64_t> seen;
  for (const Finding& finding : findings) {
    if (consequences.include(finding)) {
      // A forward op's difference may reach the state through its derivative alone.
      if (finding.cause != Cause::Undetailed && finding.fate == Fate::Lasts) {
        outcome.origins.back().fate = Fate::Lasts;
        consequences.add(outcome.origins.back());
      }
      continue;
    }
    auto place = static_cast<std::uint64_t>(finding.cause), ops = place;
    for (const Side side : kSides) {
      if (finding.ops[side] == kNone || finding.only_in == other(side)) continue;
      const Node& node = analysis.node(side, finding.ops[side]);
      // Which of a line's extra ops is the first to change a value may vary from step to step.
      place = mix(place + side, finding.cause == Cause::OneSided && node.site != 0 ? node.site : place_key(node));
      ops = mix(ops + side, finding.ops[side]);
    }
    consequences.add(finding);
    const bool is_repeat = seen.insert(ops).second;  // rather than the same ops, found through another user
    // Two spellings that have met once may later be seen from one side alone.
    if (finding.cause == Cause::OneSided && on_both_sides([&](Side side) { return finding.ops[side] != kNone; })) {
      const auto key = [&](Side side) { return mix(side, place_key(analysis.node(side, finding.ops))); };
      for (const Side side : kSides) {
        if (!finding.only_in) spellings.try_emplace(key(side), place);
        if (finding.only_in == side && spellings.contains(key(side))) place = spellings.at(key(side));
      }
    }
    const auto [entry, is_new] = by_place.try_emplace(place, outcome.origins.size());
    if (is_new) {
      outcome.origins.push_back(finding);
      continue;
    }
    Finding& first = outcome.origins[entry->second];
    if (is_repeat) ++first.count;
    if (finding.fate == Fate::Lasts) first.fate = Fate::Lasts;
  }
}

// The ops of one side that an origin stands for, with the lone ops that follow them.
std::vector<bool> blamed_ops(const Analysis& analysis, Side side, const std::vector<Finding>& findings) {
  const Run& run = analysis.runs[side];
  std::vector<bool> blamed(run.nodes.size());
  std::unordered_set<std::uint64_t> changed_derivatives;  // a loss that nothing reads changes only those
  std::unordered_set<std::uint64_t> lines;
  bool is_read_alone = false;
  for (const Finding& finding : findings) {
    if (finding.ops[side] == kNone || finding.only_in == other(side)) continue;
    blamed[finding.ops[side]] = true;
    lines.insert(run.nodes[finding.ops[side]].site);
    is_read_alone = is_read_alone || run.nodes[finding.ops[side]].role == Role::Output;
    if (const Node& op = run.nodes[finding.ops[side]]; op.phase == Phase::Backward) changed_derivatives.insert(op.site);
  }
  for (Index node = 0; node < run.nodes.size(); ++node) {
    const Node& op = run.nodes[node];
    if (is_read_alone && analysis.flow[side].reach[node].output && analysis.pairing.is_alone(side, node))
      blamed[node] = true;
    if (changed_derivatives.contains(op.site) || (op.role == Role::Constant && lines.contains(op.site)))
      blamed[node] = true;
    if (!blamed[node] || !analysis.pairing.is_alone(side, node)) continue;
    for (const Index user : run.users(node)) blamed[user] = true;
  }
  return blamed;
}

void list_harmless(const Analysis& analysis, const std::vector<Finding>& findings, Outcome& outcome) {
  const bool has_other_draws = std::any_of(findings.begin(), findings.end(), [&](const Finding& finding) {
    return finding.cause == Cause::Draw || is_about_draws(analysis.runs, finding);
  });
  for (const Side side : kSides) {
    const std::vector<bool> blamed = blamed_ops(analysis, side, findings);
    std::unordered_map<std::uint64_t, std::size_t> by_place;
    for (Index index = 0, end = analysis.runs[side].begin_of(analysis.runs.whole_steps); index < end; ++index) {
      const Node& node = analysis.node(side, index);
      if (is_sink(node.role) || node.role == Role::Carried || blamed[index]) continue;
      // Without any finding, ops that were paired although they differ are two different asides.
      const Index partner = analysis.pairing.partner(side, index);
      if (partner != kNone && !(findings.empty() && analysis.runs.first_difference(pair_of(side, index, partner))))
        continue;
      const Flow& flow = analysis.flow[side];
      // A draw changes values through its generator.
      if (flow.does_work[index] || (node.role == Role::Random && has_other_draws)) continue;
      const bool changes_values = flow.fate[index] == Fate::Lasts && flow.lone[index].first != kNone;
      if (changes_values && node.passes_on == kNone && !findings.empty()) continue;
      const auto [entry, is_new] = by_place.try_emplace(place_key(node), outcome.harmless.size());
      if (is_new) outcome.harmless.push_back({side, index, 0});
      ++outcome.harmless[entry->second].count;
    }
  }
}

// Counts the pairs, and says if there is too little to call the runs identical.
void weigh_evidence(const Analysis& analysis, Outcome& outcome) {
  const Runs& runs = analysis.runs;
  bool has_common_sink = runs.has_state;
  for (Index index = 0; index < runs[kA].nodes.size(); ++index) {
    if (analysis.pairing.is_alone(kA, index)) continue;
    const Pair nodes{index, analysis.pairing.partner(kA, index)};
    const Role role = analysis.node(kA, index).role;
    has_common_sink = has_common_sink || is_sink(role);
    if (is_sink(role) || role == Role::Carried) continue;
    if (!runs.first_difference(nodes)) {
      ++outcome.matched;
    } else if (!differ_in_form(analysis.pairing, nodes) && analysis.node(kA, index).operand_count > 0) {
      ++outcome.inherited;
    }
  }
  for (const Finding& origin : outcome.origins) {
    if (origin.cause == Cause::Result || origin.cause == Cause::Grew)
      outcome.inherited -= std::min(outcome.inherited, origin.count);
  }
  bool is_whole = true;
  for (const Side side : kSides) {
    const Overview& run = runs[side].overview;
    if (!run.problem.empty()) {
      outcome.problems.push_back(run.problem);
    } else if (runs[side].nodes.empty() && run.steps.empty()) {
      outcome.problems.push_back(fmt::format("{} holds no ops: the program ran none that can be recorded", run.path));
    } else {
      continue;
    }
    is_whole = false;
  }
  const bool all_match =
      outcome.matched > 0 && outcome.matched == std::max(runs[kA].overview.ops, runs[kB].overview.ops);
  if (is_whole && outcome.origins.empty() && !has_common_sink && !all_match) {
    outcome.problems.emplace_back(
        runs[kA].overview.steps.empty() != runs[kB].overview.steps.empty()
            ? "only one run calls an optimizer's step, so their steps cannot be compared: if the other updates by "
              "hand, "
              "record the ops of both"
            : "the runs have no output, state or final variable in common, so they cannot be called identical");
  }
}

}  // namespace

Outcome find_origins(const Analysis& analysis, Runs& runs, std::optional<double> rtol) {
  Outcome outcome;
  Findings findings(analysis);
  find_regroupings(analysis, findings);
  find_other_causes(analysis, findings);
  find_unexplained(analysis, findings);
  const std::vector<Finding> before_tolerance = findings.list;
  Tolerated tolerated = rtol ? apply_tolerance(analysis, runs, *rtol, findings) : Tolerated();
  outcome.within_tolerance = tolerated.skipped;
  outcome.outputs = std::move(tolerated.outputs);
  outcome.parting = std::move(tolerated.parting);
  if (tolerated.lacks_values) {
    outcome.problems.emplace_back(
        "the tolerance could not be applied to every difference, because the traces lack some values: record with "
        "--values");
  }
  if (runs.join) {
    pass_over_totals(analysis, findings.list);
    compare_reads_without_detail(analysis, rtol.value_or(0), findings.list);
    merge_unrestored_updates(analysis, findings.list);
  }
  compare_steps(runs, rtol.has_value(), findings.list);
  keep_origins(analysis, findings.list, outcome);
  if (rtol) put_settings_first(runs, outcome.origins);
  if (runs.join) outcome.unrestored = find_unrestored(analysis, outcome.origins);
  // Most ops of two programs have no partner, and a resumed run builds a model only to load another.
  if (!tolerated.are_two_programs && !runs.join) {
    list_harmless(analysis, outcome.within_tolerance > 0 ? before_tolerance : findings.list, outcome);
  }
  weigh_evidence(analysis, outcome);
  return outcome;
}

}  // namespace samebits::trace
