#include "samebits/trace/resume.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "samebits/trace/draws.h"
#include "samebits/trace/wording.h"

namespace samebits::trace {
namespace {

// The step of `original` that the first of `resumed` repeats.
std::optional<std::uint64_t> step_repeated(const std::vector<StepEnd>& original, const std::vector<StepEnd>& resumed) {
  const TrainingState& first = resumed[0].training;
  const auto likeness = [&](const StepEnd& step) {
    const bool ends_alike = step.state == resumed[0].state;
    if (first.parameters == 0 || step.training.parameters == 0) {
      // One step may end where another run's second does by chance, as with twice the rate on a linear loss.
      const bool goes_on_alike =
          resumed.size() == 1 || (&step != &original.back() && (&step)[1].state == resumed[1].state);
      return ends_alike && (goes_on_alike || &step == &original.front()) ? 1 : 0;
    }
    // Weights can stand still, as in a warm-up's first step, and then the rest tells the steps apart.
    if (step.training.parameters != first.parameters) return 0;
    return 1 + (step.training.optimizer == first.optimizer ? 1 : 0) + (ends_alike ? 2 : 0);
  };
  const auto best = std::max_element(original.begin(), original.end(),
                                     [&](const StepEnd& x, const StepEnd& y) { return likeness(x) < likeness(y); });
  if (likeness(*best) == 0) return std::nullopt;
  return best - original.begin();
}

// Whether the origin shows that the runs were given other samples, or took other ones from a data set.
bool is_about_data(const Analysis& analysis, const Finding& origin) {
  if (origin.cause == Cause::Data) return true;
  return origin.cause == Cause::Constant && on_both_sides([&](Side side) {
           const Node& node = analysis.node(side, origin.ops);
           return node.phase == Phase::Forward && (node.role == Role::Move || node.role == Role::Constant);
         });
}

}  // namespace

std::optional<Join> find_join(const Runs& runs) {
  if (runs[kA].overview.steps.empty() || runs[kB].overview.steps.empty()) return std::nullopt;
  for (const Side resumed : {kB, kA}) {
    const auto step = step_repeated(runs[other(resumed)].overview.steps, runs[resumed].overview.steps);
    if (step && *step > 0) return Join{resumed, *step};
  }
  return std::nullopt;
}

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

  // Without detail, a total is known only by its line, which reads it during training.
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

std::vector<Unrestored> find_unrestored(const Analysis& analysis, const std::vector<Finding>& origins) {
  const Runs& runs = analysis.runs;
  const std::vector<StepEnd>&a = runs[kA].overview.steps, &b = runs[kB].overview.steps;
  const std::uint64_t join = runs.join->step;
  std::uint64_t step = join;
  while (step < std::min(a.size(), b.size()) && a[step].state == b[step].state) ++step;
  if (origins.empty() || step == std::min(a.size(), b.size())) return {};

  std::vector<Unrestored> found;
  const auto differ = [](std::uint64_t x, std::uint64_t y) { return x != 0 && y != 0 && x != y; };
  if (differ(a[join].training.optimizer, b[join].training.optimizer)) {
    found.push_back({"optimizer state", fmt::format("It differs before step {}, where the weights are equal.", join)});
  }
  const TrainingState &ours = a[step].training, &theirs = b[step].training;
  if (!ours.schedule.empty() && !theirs.schedule.empty() && ours.schedule != theirs.schedule) {
    found.push_back({"schedule", fmt::format("In step {}, {}", step, contrast(ours.schedule, theirs.schedule))});
  }
  // A generator that the original run leaves alone in this step cannot have changed it.
  const std::vector<StepEnd>& original = runs[other(runs.join->resumed)].overview.steps;
  const bool is_drawn_from = differ(original[step - 1].training.generator, original[step].training.generator);
  const bool generators_differ = is_drawn_from && differ(ours.generator, theirs.generator);
  const auto is_drawn = [&](const Finding& origin) { return is_about_draws(runs, origin); };
  const Finding& first = origins.front();
  if (generators_differ &&
      (first.cause == Cause::Undetailed || std::any_of(origins.begin(), origins.end(), is_drawn))) {
    found.push_back({"generator", fmt::format("Its state differs after step {}, which draws from it.", step)});
  }
  if (is_about_data(analysis, first) && !(generators_differ && is_drawn(first))) {
    found.push_back({"data position", fmt::format("The runs take other samples in step {}.", first.step)});
  }
  return found;
}

}  // namespace samebits::trace
