#include "samebits/trace/totals.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_set>

#include "samebits/trace/reads.h"
#include "samebits/trace/values/tensors.h"

namespace samebits::trace {
namespace {

constexpr std::size_t kReadsJudged = 8;  // of a series; rounding errors add up in later ones

// The numbers that both runs read at one place of one line, step after step.
class Series {
 public:
  Series(const Runs& runs, std::vector<Pair> reads) : runs_(runs), reads_(std::move(reads)) {}

  // The first read that differs, leaving out those at the start that a total explains.
  std::optional<Pair> first_conflict(double rtol) const {
    std::size_t apart = 0;
    while (apart < reads_.size() && differs(apart, rtol)) ++apart;
    // Once the numbers meet, as when an epoch resets a total, they must stay together.
    if (apart > 0 && apart == reads_.size() && !is_total()) return reads_[0];
    for (std::size_t i = apart; i < reads_.size(); ++i) {
      if (differs(i, rtol)) return reads_[i];
    }
    return std::nullopt;
  }

 private:
  const Slot& slot(Side side, std::size_t i) const { return runs_[side].values[runs_[side].value_of(reads_[i][side])]; }
  double number(Side side, std::size_t i) const {
    return runs_.statistics(side, runs_[side].value_of(reads_[i][side])).mean;
  }
  // What the original run has more of.
  double gap(std::size_t i) const { return number(other(runs_.join->resumed), i) - number(runs_.join->resumed, i); }
  double magnitude(std::size_t i) const { return std::max(std::abs(number(kA, i)), std::abs(number(kB, i))); }

  bool differs(std::size_t i, double rtol) const {
    const bool is_close = rtol > 0 && is_floating(slot(kA, i)) && std::abs(gap(i)) <= rtol * magnitude(i);
    return runs_.first_difference(reads_[i]) && !is_close;
  }

  // What the original had at the join stays in a sum, shrinks by a fixed factor in a moving average, and counts for a
  // fixed number of terms in a mean.
  bool is_total() const {
    const std::size_t count = std::min(reads_.size(), kReadsJudged);
    double slack = 0;
    for (std::size_t i = 0; i < count; ++i) slack = std::max(slack, magnitude(i));
    slack *= std::max(rounding_of(slot(kA, 0).type), rounding_of(ElementType::Float32)) * static_cast<double>(count);
    const auto follows = [&](std::size_t known, auto expected_gap) {
      for (std::size_t i = known; i < count; ++i) {
        if (!(std::abs(gap(i) - expected_gap(i)) <= slack)) return false;
      }
      return count > known;
    };
    if (follows(1, [&](std::size_t) { return gap(0); })) return true;
    if (count < 3) return false;
    const double factor = gap(1) / gap(0);
    if (factor > 0 && factor < 1 && follows(2, [&](std::size_t i) { return factor * gap(i - 1); })) return true;
    // With m earlier terms, m * original + (i + 1) * gap is their sum at every read.
    const auto original = [&](std::size_t i) { return number(other(runs_.join->resumed), i); };
    const double m = std::round((2 * gap(1) - gap(0)) / (original(0) - original(1)));
    slack *= std::max(1.0, m / kReadsJudged);
    return m >= 1 && std::isfinite(m) && follows(1, [&](std::size_t i) {
             return (m * (original(0) - original(i)) + gap(0)) / static_cast<double>(i + 1);
           });
  }

  const Runs& runs_;
  std::vector<Pair> reads_;
};

}  // namespace

void pass_over_totals(const Analysis& analysis, std::vector<Finding>& findings) {
  const Runs& runs = analysis.runs;
  const Side original = other(runs.join->resumed);
  const auto is_old = [&](Pair values) {
    return !runs.equal(values) && analysis.node(original, runs.producers(values)).step < runs.join->step;
  };
  for (Finding& finding : findings) {
    finding.step = std::max(finding.step, runs.join->step);
    if (!on_both_sides([&](Side side) { return finding.ops[side] != kNone; })) continue;
    if (finding.cause == Cause::Undetailed && runs.detail.contains(runs.join->step) &&
        runs.detail.contains(finding.step)) {
      finding.cause = Cause::Unrestored;
    } else if (finding.cause == Cause::Wiring &&
               analysis.node(kA, finding.ops).operand_count == analysis.node(kB, finding.ops).operand_count) {
      const std::vector<Pair> operands = analysis.pairing.mismatches(finding.ops);
      if (std::any_of(operands.begin(), operands.end(), is_old)) finding.cause = Cause::Unrestored;
    }
  }

  // Without detail, any number that a line reads during training may be a total.
  std::unordered_set<std::uint64_t> logging_lines;
  for (const Node& node : runs[runs.join->resumed].nodes) {
    if (node.role == Role::Output && node.step < runs[runs.join->resumed].overview.steps.size())
      logging_lines.insert(node.site);
  }
  const auto may_be_total = [&](const Finding& finding, Side side) {
    if (finding.ops[side] == kNone) return true;
    const Node& node = analysis.node(side, finding.ops);
    const Reach& reach = analysis.flow[side].reach[finding.ops[side]];
    if (reach.state || reach.array) return false;
    if (finding.cause == Cause::Unrestored || node.is_in_library || !reach.output) return true;
    return finding.cause == Cause::Undetailed && (side == original || logging_lines.contains(node.site));
  };
  std::erase_if(findings,
                [&](const Finding& finding) { return may_be_total(finding, kA) && may_be_total(finding, kB); });
}

void compare_reads_without_detail(const Analysis& analysis, double rtol, std::vector<Finding>& findings) {
  const Runs& runs = analysis.runs;
  // Places count from a line's last read in a step, since the original's first may be about the step before the join.
  std::map<std::pair<std::uint64_t, std::size_t>, std::vector<Pair>> by_place;
  for (std::uint64_t step = runs.join->step; step < runs.whole_steps; ++step) {
    for (const auto& [site, reads] : reads_on_shared_lines(runs, step)) {
      for (std::size_t back = 1; back <= std::min(reads[kA].size(), reads[kB].size()); ++back) {
        const Pair sinks{reads[kA][reads[kA].size() - back], reads[kB][reads[kB].size() - back]};
        if (on_both_sides([&](Side side) { return runs[side].values[runs[side].value_of(sinks[side])].count == 1; }))
          by_place[{site, back}].push_back(sinks);
      }
    }
  }
  const auto has_ops = [&](Pair sinks) {
    return runs.detail.contains(runs.join->step) && runs.detail.contains(analysis.node(kA, sinks).step);
  };
  for (auto& entry : by_place) {
    const Series series(runs, std::move(entry.second));
    const std::optional<Pair> sinks = series.first_conflict(rtol);
    if (sinks && !has_ops(*sinks)) findings.push_back(finding_at(analysis, Cause::Undetailed, *sinks));
  }
}

}  // namespace samebits::trace
