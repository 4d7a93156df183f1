#include "samebits/trace/finding.h"

namespace samebits::trace {
namespace {

void add_regrouping(const Analysis& analysis, Pair results, Findings& findings) {
  const Run& run = analysis.runs[kA];
  const Pairing& pairing = analysis.pairing;
  const Pair roots = analysis.runs.producers(results);
  if (findings.regrouped[roots[kA]]) return;
  Finding finding = finding_at(analysis, Cause::Regrouped, roots);
  finding.tree = tree_of(run.nodes[roots[kA]]);
  if (finding.values && analysis.is_used(roots)) findings.add(finding);

  // The inner ops differ too, and are part of this one finding. A pair that was given equal values ends the tree.
  findings.regrouped[roots[kA]] = true;
  for (std::vector<Index> to_visit{roots[kA]}; !to_visit.empty();) {
    const Index inner = to_visit.back();
    to_visit.pop_back();
    for (const Index operand : run.operands(inner)) {
      const Index part = run.values[pairing.before_idle_ops(kA, operand)].producer;
      if (findings.regrouped[part] || tree_of(run.nodes[part]) != finding.tree) continue;
      const Pair parts{part, pairing.partner(kA, part)};
      if (parts[kB] != kNone && !differ_in_form(pairing, parts) && analysis.have_equal_operands(parts)) continue;
      findings.regrouped[part] = true;
      to_visit.push_back(part);
    }
  }
}

}  // namespace

bool are_lone_regroupings(const Analysis& analysis, Pair values) {
  const Pair roots = analysis.runs.producers(values);
  return on_both_sides([&](Side side) { return analysis.pairing.is_alone(side, roots[side]); }) &&
         analysis.terms.common_tree(values);
}

std::optional<Pair> reduction_over_permuted(const Analysis& analysis, Pair join) {
  const Runs& runs = analysis.runs;
  std::array<std::uint64_t, 2> labels{};
  for (const Side side : kSides) {
    for (const Index value : runs[side].operands(join[side]))
      labels[side] += mix(0, analysis.pairing.label(side, value));
  }
  if (analysis.node(kA, join).role != Role::Move || labels[kA] != labels[kB]) return std::nullopt;
  const std::optional<Pair> user = analysis.first_computing_user(join);
  if (!user || analysis.node(kA, *user).algebra != Algebra::Fold) return std::nullopt;
  const std::int64_t count = runs[kA].values[analysis.node(kA, *user).first_output].count;
  const bool folds_them = count == 1 || count == runs[kA].values[runs[kA].operands(join[kA])[0]].count;
  return folds_them ? user : std::nullopt;
}

void find_regroupings(const Analysis& analysis, Findings& findings) {
  analysis.for_each_pair([&](Pair nodes) {
    if (!differ_in_form(analysis.pairing, nodes)) return;
    if (on_both_sides([&](Side side) { return tree_of(analysis.node(side, nodes)).has_value(); })) {
      const Pair results{analysis.node(kA, nodes).first_output, analysis.node(kB, nodes).first_output};
      if (analysis.terms.common_tree(results)) return add_regrouping(analysis, results, findings);
    }
    for (const Pair operands : analysis.pairing.mismatches(nodes)) {
      const Pair values = analysis.pairing.before_idle_ops(operands);
      if (are_lone_regroupings(analysis, values)) add_regrouping(analysis, values, findings);
    }
  });
}

}  // namespace samebits::trace
