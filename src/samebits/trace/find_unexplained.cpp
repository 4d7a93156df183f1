// Alignment is heuristic, and the verdict must not be. So this starts from the sinks, and needs no pairs but theirs.

#include <algorithm>

#include "samebits/trace/finding.h"

namespace samebits::trace {
namespace {

// A tensor that only one run trains.
void find_lone_state(const Analysis& analysis, Side side, Findings& findings) {
  const Runs& runs = analysis.runs;
  for (Index index = 0, end = runs[side].begin_of(runs.whole_steps); index < end; ++index) {
    const Node& sink = analysis.node(side, index);
    if (sink.role != Role::State || !analysis.pairing.is_alone(side, index)) continue;
    findings.add({Cause::OneSided,
                  pair_of(side, index, kNone),
                  {},
                  side,
                  {},
                  sink.step,
                  2 * std::uint64_t{runs[kA].begin_of(sink.step + 1)}});
  }
}

// Such as the loss of a last batch that the other run drops.
void find_extra_reads(const Analysis& analysis, Findings& findings) {
  for (std::uint64_t step = 0; step < analysis.runs.whole_steps && findings.list.empty(); ++step) {
    for (const auto& [side, read] : analysis.extra_reads(step))
      findings.add(finding_of_extra_read(analysis, side, read));
  }
}

// Statements may be reordered, but not the values that one line reads in a row, as for a digest.
void find_reordered_outputs(const Analysis& analysis, Findings& findings) {
  const Runs& runs = analysis.runs;
  std::array<std::vector<Index>, 2> row;
  const auto examine_row = [&] {
    std::sort(row[kB].begin(), row[kB].end());
    const auto is_on_first_line = [&](Index sink) {
      return analysis.node(kB, sink).site == analysis.node(kB, row[kB][0]).site;
    };
    if (!std::all_of(row[kB].begin(), row[kB].end(), is_on_first_line)) return;
    for (std::size_t i = 0; i < row[kA].size(); ++i) {
      const Pair sinks{row[kA][i], row[kB][i]};
      if (runs.first_difference(sinks)) return findings.add(finding_at(analysis, Cause::Wiring, sinks));
    }
  };
  for (Index index = 0; index < runs[kA].nodes.size(); ++index) {
    const Node& node = analysis.node(kA, index);
    if (node.role == Role::Carried || node.passes_on != kNone) continue;
    const Pair sinks{index, analysis.pairing.partner(kA, index)};
    const bool counts =
        node.role == Role::Output && node.site != 0 && sinks[kB] != kNone && !runs.first_difference(sinks);
    if (!row[kA].empty()) {
      const Node& last = analysis.node(kA, row[kA].back());
      if (!counts || last.site != node.site || last.step != node.step) {
        examine_row();
        row = {};
      }
    }
    for (const Side side : kSides) {
      if (counts) row[side].push_back(sinks[side]);
    }
  }
  examine_row();
}

// The earliest op behind a sink whose result the other run lacks, or else the op that made the sink's value.
Index first_new_op(const Runs& runs, Side side, Index sink) {
  const Run& run = runs[side];
  const Index maker = run.values[run.value_of(sink)].producer;
  std::vector<bool> is_behind(sink + 1);
  is_behind[sink] = true;
  Index first = maker;
  for (Index op = sink + 1; op-- > 0;) {
    if (!is_behind[op]) continue;
    first = std::min(first, op);
    for (const Index operand : run.operands(op)) {
      if (!runs.is_shared(runs.content(side, operand))) is_behind[run.values[operand].producer] = true;
    }
  }
  return first;
}

}  // namespace

Finding finding_of_extra_read(const Analysis& analysis, Side side, Index read) {
  const Index step = analysis.node(side, read).step;
  return {Cause::OneSided,
          pair_of(side, read, kNone),
          {},
          side,
          {},
          step,
          2 * std::uint64_t{analysis.runs[kA].begin_of(step + 1)}};
}

void find_unexplained(const Analysis& analysis, Findings& findings) {
  const Runs& runs = analysis.runs;
  for (const Side side : kSides) find_lone_state(analysis, side, findings);

  if (findings.list.empty()) find_extra_reads(analysis, findings);
  if (findings.list.empty()) find_reordered_outputs(analysis, findings);

  std::vector<bool> is_excused = findings.excused;
  std::optional<Pair> sinks;
  for (Index index = 0; index < is_excused.size() && !sinks; ++index) {
    for (const Index operand : runs[kA].operands(index)) {
      if (is_excused[runs[kA].values[operand].producer]) is_excused[index] = true;
    }
    if (is_excused[index] || !is_sink(analysis.node(kA, index).role) || analysis.pairing.is_alone(kA, index)) continue;
    const Pair nodes{index, analysis.pairing.partner(kA, index)};
    if (runs.first_difference(nodes) && !analysis.are_own_logs(nodes)) sinks = nodes;
  }
  if (!sinks) return;
  const auto explains = [&](const Finding& finding) { return finding.step <= analysis.node(kA, *sinks).step; };
  if (std::any_of(findings.list.begin(), findings.list.end(), explains)) return;

  const Pair ops{first_new_op(runs, kA, (*sinks)[kA]), first_new_op(runs, kB, (*sinks)[kB])};
  const bool are_sources = on_both_sides([&](Side side) { return analysis.node(side, ops).is_source(); });
  Finding finding = finding_at(analysis, are_sources ? cause_of_sources(analysis, ops) : Cause::OneSided, ops);
  finding.values = runs.first_difference(*sinks);
  finding.fate = Fate::Lasts;
  findings.add(finding);
}

}  // namespace samebits::trace
