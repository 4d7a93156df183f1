#include "samebits/trace/tolerance.h"

#include <algorithm>
#include <set>

#include "samebits/trace/difference.h"

namespace samebits::trace {
namespace {

using Distance = Tolerance::Distance;

// An edit leaves a few computing ops without a partner. A port leaves more.
constexpr std::size_t kMostLoneKindsInOneProgram = 2;

// Whether each operand of the one op is close to the other's.
bool have_close_operands(const Runs& runs, Tolerance& tolerance, Pair nodes) {
  const std::span<const Index> a = runs[kA].operands(nodes[kA]), b = runs[kB].operands(nodes[kB]);
  const auto is_close = [&](Index x, Index y) { return tolerance.judge({x, y}) == Distance::Close; };
  if (a.size() != b.size() || a.empty()) return false;
  if (std::equal(a.begin(), a.end(), b.begin(), is_close)) return true;
  return a.size() == 2 && runs[kA].nodes[nodes[kA]].commutes() && is_close(a[0], b[1]) && is_close(a[1], b[0]);
}

// Judges each finding and each pair of ops by its own values.
void judge_pairs(const Analysis& analysis, Tolerance& tolerance, Findings& findings, Tolerated& tolerated) {
  const Runs& runs = analysis.runs;
  tolerated.skipped = std::erase_if(findings.list, [&](const Finding& finding) {
    if (!finding.values) return false;
    const Distance distance = tolerance.judge(*finding.values);
    tolerated.lacks_values = tolerated.lacks_values || distance == Distance::Unknown;
    return distance == Distance::Close;
  });
  std::vector<bool> is_explained = findings.regrouped;
  for (const Finding& finding : findings.list) {
    if (finding.values) is_explained[runs.producers(*finding.values)[kA]] = finding.cause != Cause::OneSided;
  }
  for (Index node = 0; node < runs[kA].nodes.size(); ++node) {
    if (analysis.pairing.is_alone(kA, node) || is_explained[node] || !analysis.flow[kA].reach[node].any) continue;
    const Pair nodes{node, analysis.pairing.partner(kA, node)};
    const std::optional<Pair> values = runs.first_difference(nodes);
    if (!values || !have_close_operands(runs, tolerance, nodes)) continue;
    const Distance distance = tolerance.judge(*values);
    tolerated.lacks_values = tolerated.lacks_values || distance == Distance::Unknown;
    if (distance == Distance::Far) findings.list.push_back(finding_at(analysis, Cause::Grew, nodes));
  }
}

// Whether both runs compute with ops that the other lacks, at more than a few places.
bool are_two_programs(const Analysis& analysis) {
  std::array<std::set<std::uint64_t>, 2> places;
  for (const Side side : kSides) {
    for (Index op = 0; op < analysis.runs[side].begin_of(analysis.runs.whole_steps); ++op) {
      const Node& node = analysis.node(side, op);
      const bool works = node.role == Role::Compute && node.passes_on == kNone && analysis.flow[side].reach[op].any;
      if (works && node.phase == Phase::Forward && analysis.pairing.is_alone(side, op))
        places[side].insert(mix(node.site, node.kind));
    }
  }
  return places[kA].size() + places[kB].size() > kMostLoneKindsInOneProgram;
}

// The ops from which a conflict can be reached without passing a value that agrees.
std::vector<bool> open_ops(const Analysis& analysis, Tolerance& tolerance, Side side, const Results& results) {
  const Run& run = analysis.runs[side];
  std::vector<bool> is_open(run.nodes.size());
  for (const Results::Conflict& conflict : results.conflicts) {
    if (conflict.values[side] != kNone) is_open[run.values[conflict.values[side]].producer] = true;
  }
  const auto is_erased = [&](Index maker) {
    const Index partner = analysis.pairing.partner(side, maker);
    if (partner == kNone) return false;
    const std::optional<Pair> values = analysis.runs.first_difference(pair_of(side, maker, partner));
    return !values || tolerance.judge(*values) == Distance::Close;
  };
  for (auto op = static_cast<Index>(run.nodes.size()); op-- > 0;) {
    for (const Index operand : is_open[op] ? run.operands(op) : std::span<const Index>()) {
      const Index maker = run.values[operand].producer;
      if (!is_open[maker] && !is_erased(maker)) is_open[maker] = true;
    }
  }
  return is_open;
}

// Whether the finding is about ops and values that a step with detail shows.
bool is_in_detail(const Finding& finding) {
  return finding.cause != Cause::Undetailed && (finding.ops[kA] != kNone || finding.ops[kB] != kNone);
}

Finding finding_for(const Analysis& analysis, const Parting& parting, const std::vector<Finding>& by_ops) {
  const Pair ops{parting.blame[kA].op, parting.blame[kB].op};
  Finding finding = finding_at(analysis, Cause::Parted, ops);
  const Node &a = analysis.node(kA, ops), &b = analysis.node(kB, ops);
  const bool are_roots = ops == parting.roots;
  if (are_roots && a.is_source() && b.is_source() && a.phase == b.phase &&
      (a.role == Role::Random) == (b.role == Role::Random)) {
    finding.cause = cause_of_sources(analysis, ops);
  } else if (are_roots && a.kind == b.kind && a.role == Role::Compute && a.attributes != b.attributes) {
    // The ops' own pairing must bear it out, since attributes such as `dim` also differ with the layout.
    const auto is_the_same = [&](const Finding& x) { return x.cause == Cause::Constant && x.ops == ops; };
    if (std::any_of(by_ops.begin(), by_ops.end(), is_the_same)) finding.cause = Cause::Constant;
  }
  finding.step = std::max(a.step, b.step);
  finding.values = parting.differing;
  finding.fate = Fate::Lasts;
  return finding;
}

}  // namespace

Tolerated apply_tolerance(const Analysis& analysis, Runs& runs, double rtol, Findings& findings) {
  Tolerated tolerated;
  tolerated.are_two_programs = are_two_programs(analysis);
  Agreement agreement(runs);
  const Results results = compare_results(analysis, agreement, rtol, !tolerated.are_two_programs);
  Tolerance tolerance(runs, rtol);
  if (results.lacks_elements || (results.conflicts.empty() && !results.has_agreement)) {
    judge_pairs(analysis, tolerance, findings, tolerated);
    return tolerated;
  }
  tolerated.outputs = results.outputs;
  const std::vector<Finding> by_ops = findings.list;
  // A step that a trace breaks off in has no results yet, so its findings are judged by their own values.
  const auto is_judged = [&](const Finding& finding) {
    return is_in_detail(finding) && finding.step < runs.whole_steps;
  };
  if (results.conflicts.empty() && !runs.has_partial_step) {
    tolerated.skipped = std::erase_if(findings.list, [&](const Finding& finding) {
      return is_judged(finding) || (finding.values && tolerance.judge(*finding.values) == Distance::Close);
    });
    for (const Finding& finding : results.extra_reads) findings.add(finding);
    return tolerated;
  }
  if (!tolerated.are_two_programs || results.conflicts.empty()) {
    judge_pairs(analysis, tolerance, findings, tolerated);
    const std::array is_open{open_ops(analysis, tolerance, kA, results), open_ops(analysis, tolerance, kB, results)};
    const bool has_lone_state =
        std::any_of(results.conflicts.begin(), results.conflicts.end(),
                    [](const Results::Conflict& x) { return x.values[kA] == kNone || x.values[kB] == kNone; });
    tolerated.skipped += std::erase_if(findings.list, [&](const Finding& finding) {
      if (!is_judged(finding)) return false;
      if (!finding.values) return !has_lone_state;
      const Pair makers = runs.producers(*finding.values);
      const auto is_read = [&](Side side) {
        return finding.ops[side] != kNone && is_sink(analysis.node(side, finding.ops).role);
      };
      return !is_open[kA][makers[kA]] && !is_open[kB][makers[kB]] &&
             !(is_read(kA) && is_read(kB) && !results.conflicts.empty());
    });
    if (results.conflicts.empty() || std::any_of(findings.list.begin(), findings.list.end(), is_judged))
      return tolerated;
  }
  tolerated.parting = find_parting(agreement, results, rtol);
  // A tensor that only one run trains has a finding without values.
  std::erase_if(findings.list,
                [&](const Finding& finding) { return is_judged(finding) && (tolerated.parting || finding.values); });
  if (tolerated.parting) {
    findings.list.push_back(finding_for(analysis, *tolerated.parting, by_ops));
  } else if (std::none_of(findings.list.begin(), findings.list.end(), is_judged)) {
    findings.list = by_ops;
  }
  return tolerated;
}

}  // namespace samebits::trace
