#include "samebits/trace/resume.h"

#include <fmt/format.h>

#include <algorithm>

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

// For hashes that are 0 if unknown.
bool differ(std::uint64_t x, std::uint64_t y) { return x != 0 && y != 0 && x != y; }

bool have_other_optimizer_states(const Runs& runs) {
  const auto at_join = [&](Side side) { return runs[side].overview.steps[runs.join->step].training.optimizer; };
  return differ(at_join(kA), at_join(kB));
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

bool is_about_update(const Runs& runs, const Finding& finding) {
  return have_other_optimizer_states(runs) && std::any_of(kSides.begin(), kSides.end(), [&](Side side) {
           if (finding.ops[side] == kNone) return false;
           const Node& node = runs[side].nodes[finding.ops[side]];
           return node.phase == Phase::Update || node.role == Role::State;
         });
}

void merge_unrestored_updates(const Analysis& analysis, std::vector<Finding>& findings) {
  const auto is_update = [&](const Finding& finding) { return is_about_update(analysis.runs, finding); };
  std::optional<Finding> first;
  for (const Finding& finding : findings) {
    const bool has_both_ops = finding.ops[kA] != kNone && finding.ops[kB] != kNone;
    if (is_update(finding) && has_both_ops && finding.step == analysis.runs.join->step &&
        (!first || finding.position < first->position))
      first = finding;
  }
  if (!first) return;
  first->cause = Cause::Unrestored;
  first->only_in.reset();
  first->tree.reset();
  std::erase_if(findings, is_update);
  findings.push_back(*first);
}

std::vector<Unrestored> find_unrestored(const Analysis& analysis, const std::vector<Finding>& origins) {
  const Runs& runs = analysis.runs;
  const std::vector<StepEnd>&a = runs[kA].overview.steps, &b = runs[kB].overview.steps;
  const std::uint64_t join = runs.join->step;
  std::uint64_t step = join;
  while (step < std::min(a.size(), b.size()) && a[step].state == b[step].state) ++step;
  if (origins.empty() || step == std::min(a.size(), b.size())) return {};

  std::vector<Unrestored> found;
  if (have_other_optimizer_states(runs)) {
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
