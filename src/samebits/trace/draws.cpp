#include "samebits/trace/draws.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace samebits::trace {
namespace {

const Draw* draw_at(const Run& run, Index op) {
  const auto found =
      std::partition_point(run.draws.begin(), run.draws.end(), [&](const Draw& draw) { return draw.op < op; });
  return found != run.draws.end() && found->op == op ? &*found : nullptr;
}

// One generator's draws in both runs, as far as a pair that differs.
class Streams {
 public:
  Streams(const Analysis& analysis, Pair differing) : analysis_(analysis), runs_(analysis.runs) {
    for (const Side side : kSides) {
      const std::uint64_t seed = draw_at(runs_[side], differing[side])->seed;
      for (const Draw& draw : runs_[side].draws) {
        // A recorder that does not tell the generator's state cannot show that a draw shifted it.
        const bool is_real = analysis.node(side, draw.op).role == Role::Random && draw.generator != 0;
        if (is_real && draw.seed == seed && draw.op <= differing[side]) draws_[side].push_back(draw);
      }
    }
  }

  // The side that draws more, and the draw.
  std::optional<std::pair<Side, Index>> find_extra() {
    if (draws_[kA].empty() || draws_[kB].empty() ||
        signature(kA, draws_[kA].back()) != signature(kB, draws_[kB].back()))
      return std::nullopt;
    // The last draws stand for each other, and an extra one before them must have made them differ.
    if (draws_[kA].back().generator == draws_[kB].back().generator || !drop_unrelated()) return std::nullopt;
    keep_first_step_that_differs();
    const std::array sizes{draws_[kA].size(), draws_[kB].size()};
    if (sizes[kA] == sizes[kB]) return std::nullopt;
    const Side side = sizes[kA] > sizes[kB] ? kA : kB;
    const std::size_t common = sizes[other(side)];
    std::size_t before = 0, after = 0;
    while (before < common && signature(kA, draws_[kA][before]) == signature(kB, draws_[kB][before])) ++before;
    while (after < common &&
           signature(kA, draws_[kA][sizes[kA] - 1 - after]) == signature(kB, draws_[kB][sizes[kB] - 1 - after]))
      ++after;
    // Any of a row of like draws could be the extra one.
    const std::size_t first = std::min(before, common - after);
    return std::pair(side, least_familiar(side, std::span(draws_[side]).subspan(first, before + 1 - first)));
  }

 private:
  std::uint64_t signature(Side side, const Draw& draw) const {
    const Node& node = analysis_.node(side, draw.op);
    return mix(mix(node.kind, node.output_count > 0 ? runs_[side].values[node.first_output].size() : 0), node.step);
  }

  // Leaves the draws from the last stretch in which the generators were in step. Returns false if they never were.
  bool drop_unrelated() {
    std::unordered_map<std::uint64_t, std::size_t> in_b;
    for (std::size_t i = 0; i < draws_[kB].size(); ++i) in_b[draws_[kB][i].generator] = i;
    for (std::size_t a = draws_[kA].size(); a-- > 0;) {
      const auto found = in_b.find(draws_[kA][a].generator);
      if (found == in_b.end()) continue;
      std::size_t b = found->second;
      while (a > 0 && b > 0 && draws_[kA][a - 1].generator == draws_[kB][b - 1].generator) --a, --b;
      draws_[kA].erase(draws_[kA].begin(), draws_[kA].begin() + static_cast<std::ptrdiff_t>(a));
      draws_[kB].erase(draws_[kB].begin(), draws_[kB].begin() + static_cast<std::ptrdiff_t>(b));
      return true;
    }
    return false;
  }

  void keep_first_step_that_differs() {
    std::size_t i = 0;
    while (i + 1 < std::min(draws_[kA].size(), draws_[kB].size()) &&
           signature(kA, draws_[kA][i]) == signature(kB, draws_[kB][i]))
      ++i;
    const Index step = std::min(analysis_.node(kA, draws_[kA][i].op).step, analysis_.node(kB, draws_[kB][i].op).step);
    for (const Side side : kSides) {
      std::erase_if(draws_[side], [&](const Draw& draw) { return analysis_.node(side, draw.op).step != step; });
    }
  }

  // Prefers a draw on a line that the other run does not have, and then one whose result is not used.
  Index least_familiar(Side side, std::span<const Draw> candidates) const {
    std::unordered_set<std::uint64_t> same_lines, like_lines;
    for (const Node& node : runs_[other(side)].nodes) same_lines.insert(node.site);
    for (Index op = 0; op < runs_[side].nodes.size(); ++op) {
      const Node& node = analysis_.node(side, op);
      const bool is_used = analysis_.flow[side].reach[op].any && !analysis_.pairing.is_alone(side, op);
      if (node.role != Role::Random && is_used) like_lines.insert(node.site);
    }
    const auto familiarity = [&](const Draw& draw) {
      const std::uint64_t site = analysis_.node(side, draw.op).site;
      return std::tuple(analysis_.flow[side].reach[draw.op].any, like_lines.contains(site), same_lines.contains(site));
    };
    return std::min_element(candidates.begin(), candidates.end(),
                            [&](const Draw& x, const Draw& y) { return familiarity(x) < familiarity(y); })
        ->op;
  }

  const Analysis& analysis_;
  const Runs& runs_;
  std::array<std::vector<Draw>, 2> draws_;
};

}  // namespace

bool is_about_draws(const Runs& runs, const Finding& finding) {
  return (finding.cause == Cause::Weights || finding.cause == Cause::Data) &&
         on_both_sides([&](Side side) { return draw_at(runs[side], finding.ops[side]) != nullptr; });
}

void follow_draws(const Analysis& analysis, std::vector<Finding>& findings) {
  const Runs& runs = analysis.runs;
  const auto first = std::find_if(findings.begin(), findings.end(),
                                  [&](const Finding& finding) { return is_about_draws(runs, finding); });
  if (first == findings.end()) return;
  const std::uint64_t seed = draw_at(runs[kA], first->ops[kA])->seed;
  if (seed != draw_at(runs[kB], first->ops[kB])->seed) return;
  const std::optional<std::pair<Side, Index>> extra = Streams(analysis, first->ops).find_extra();
  if (!extra) return;
  const Side side = extra->first;
  const Index op = extra->second;
  // A draw that is used has a finding of its own, which this one replaces.
  Finding origin = *first;
  origin.cause = Cause::Draw;
  origin.only_in = side;
  origin.ops[side] = op;
  origin.step = analysis.node(side, op).step;
  origin.fate = Fate::Lasts;
  const auto place = std::find_if(findings.begin(), first, [&](const Finding& finding) {
    return finding.step > origin.step || (finding.ops[side] != kNone && finding.ops[side] >= origin.ops[side]);
  });
  const auto kept_end = std::remove_if(place, findings.end(), [&](const Finding& finding) {
    return finding.ops[side] == origin.ops[side] ||
           (is_about_draws(runs, finding) && draw_at(runs[kA], finding.ops[kA])->seed == seed);
  });
  const auto offset = place - findings.begin();
  findings.erase(kept_end, findings.end());
  findings.insert(findings.begin() + offset, origin);
}

}  // namespace samebits::trace
