#include "samebits/trace/values/ending.h"

#include <algorithm>

#include "samebits/trace/difference.h"
#include "samebits/trace/values/agreement.h"
#include "samebits/trace/values/tensors.h"

namespace samebits::trace {
namespace {

constexpr std::size_t kMostNamed = 10;
// The plots take a sample, so that they cost a bounded time.
constexpr std::uint64_t kMostPoints = 200;
constexpr std::int64_t kMostPlottedElements = std::int64_t{1} << 26;
constexpr std::int64_t kLargestPlottedValue = std::int64_t{1} << 20;
// Values further apart than this are not known to stand for each other, unless their ops were paired.
constexpr double kFarthestAlike = 0.5;

// JSON has no infinity.
Json number_or_null(std::optional<double> distance) { return distance && *distance < kFar ? Json(*distance) : Json(); }

NamedLists both(const Runs& runs, const std::vector<Named> Run::*list, std::uint64_t step) {
  return {of_step(runs[kA].*list, step), of_step(runs[kB].*list, step)};
}

Json describe(const Runs& runs, std::vector<Couple> couples, const char* subject, std::optional<double> rtol) {
  std::erase_if(couples, [](const Couple& couple) { return !couple.has_both(); });
  if (couples.empty()) return {};
  Json json = {{"of", subject}, {"tensors", couples.size()}};
  std::erase_if(couples, [&](const Couple& couple) { return runs.equal(couple.values()); });
  std::stable_sort(couples.begin(), couples.end(),
                   [](const Couple& x, const Couple& y) { return x.distance.value_or(-1) > y.distance.value_or(-1); });
  const bool is_measured =
      std::all_of(couples.begin(), couples.end(), [](const Couple& x) { return x.distance.has_value(); });
  const bool is_within = rtol && is_measured && (couples.empty() || *couples[0].distance <= *rtol);
  json["state"] = couples.empty()                                       ? "equal"
                  : is_within                                           ? "within"
                  : rtol && !is_measured && couples[0].distance <= rtol ? "unknown"
                                                                        : "apart";
  json["relative"] = couples.empty() ? Json(0) : number_or_null(couples[0].distance);
  if (rtol && !is_within)
    std::erase_if(couples, [&](const Couple& couple) { return couple.distance && *couple.distance <= *rtol; });
  json["differing"] = couples.size();
  json["furthest"] = Json::array();
  // Outputs have no names.
  const std::size_t named = json["of"] == "outputs" ? 0 : std::min(couples.size(), kMostNamed);
  for (const Couple& couple : std::span(couples).first(named)) {
    json["furthest"].push_back({{"name", runs.labels[couple.label()]}, {"relative", number_or_null(couple.distance)}});
  }
  return json;
}

Json ending_of_training(Runs& runs, std::optional<double> rtol) {
  const std::vector<StepEnd>&a = runs[kA].overview.steps, &b = runs[kB].overview.steps;
  const std::uint64_t last = std::min(a.size(), b.size()) - 1;
  TensorMatcher matcher(runs, rtol.value_or(0), both(runs, &Run::gradients, last));
  Json json;
  if (a.size() == b.size() || !runs.join)
    json = describe(runs, matcher.match({runs[kA].weights, runs[kB].weights}), "weights", rtol);
  if (!json.is_null()) return json;
  json = describe(runs, matcher.match(both(runs, &Run::state, last)), "state", rtol);
  if (json.is_null()) {
    json = {{"of", "state"},
            {"tensors", nullptr},
            {"state", a[last].state == b[last].state ? "equal"
                      : rtol                         ? "unknown"
                                                     : "apart"},
            {"relative", nullptr},
            {"differing", nullptr},
            {"furthest", Json::array()}};
  }
  json["step"] = last;
  return json;
}

// The last values that both runs read.
std::vector<Couple> paired_outputs(const Analysis& analysis, Runs& runs) {
  std::vector<Couple> couples;
  for (auto op = static_cast<Index>(runs[kA].nodes.size()); op-- > 0 && couples.size() < kMostPoints;) {
    if (analysis.node(kA, op).role != Role::Output || analysis.pairing.is_alone(kA, op)) continue;
    const Pair values{runs[kA].value_of(op), runs[kB].value_of(analysis.pairing.partner(kA, op))};
    const std::optional<Difference> difference = runs.equal(values) ? Difference() : measure(runs, values);
    couples.push_back(
        {{Named{values[kA]}, Named{values[kB]}}, difference ? std::optional(difference->relative) : std::nullopt});
  }
  return couples;
}

std::optional<double> largest(const std::vector<Couple>& couples) {
  std::optional<double> found;
  for (const Couple& couple : couples) {
    if (couple.has_both() && !couple.distance) return std::nullopt;
    found = std::max(found, couple.distance);
  }
  return found;
}

std::int64_t elements_in(const Run& run, std::span<const Named> tensors) {
  std::int64_t count = 0;
  for (const Named& tensor : tensors) count += std::min(run.values[tensor.value].count, kMostPlottedElements);
  return count;
}

}  // namespace

Json ending_json(const Analysis& analysis, Runs& runs, std::optional<double> rtol, std::vector<Couple> outputs) {
  if (!runs[kA].overview.problem.empty() || !runs[kB].overview.problem.empty()) return {};
  Json json;
  if (runs.has_state) {
    json = ending_of_training(runs, rtol);
  } else if (runs.train_without_steps() || runs[kA].overview.steps.size() != runs[kB].overview.steps.size()) {
    TensorMatcher matcher(runs, rtol.value_or(0), {});
    json = describe(runs, matcher.match({runs[kA].weights, runs[kB].weights}), "weights", rtol);
  }
  if (json.is_null())
    json = describe(runs, outputs.empty() ? paired_outputs(analysis, runs) : std::move(outputs), "outputs", rtol);
  if (!json.is_null() && !json.contains("step")) json["step"] = nullptr;
  return json;
}

Json distances_by_step(Runs& runs, std::optional<double> rtol) {
  Json points = Json::array();
  const std::uint64_t first = runs.detail.first;
  const std::uint64_t end =
      std::min<std::uint64_t>({runs.detail.end, runs[kA].overview.steps.size(), runs[kB].overview.steps.size()});
  if (first >= end) return points;
  const std::int64_t each = std::max<std::int64_t>(elements_in(runs[kA], of_step(runs[kA].state, first)), 1);
  const std::uint64_t count = std::min(
      {end - first, kMostPoints, static_cast<std::uint64_t>(std::max<std::int64_t>(kMostPlottedElements / each, 1))});
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t step = count == 1 ? first : first + i * (end - 1 - first) / (count - 1);
    TensorMatcher matcher(runs, rtol.value_or(0), both(runs, &Run::gradients, step));
    const std::optional<double> gradients = largest(matcher.match_gradients());
    const std::optional<double> state = largest(matcher.match(both(runs, &Run::state, step)));
    if (gradients || state)
      points.push_back({{"step", step}, {"gradients", number_or_null(gradients)}, {"state", number_or_null(state)}});
  }
  return points;
}

std::vector<DepthPoint> distances_by_depth(const Analysis& analysis, Runs& runs, std::uint64_t step) {
  const Run& run = runs[kA];
  if (!runs.detail.contains(step)) return {};
  Agreement agreement(runs);
  // The main line of the model: back from the step's deepest forward value, by the deepest operand.
  std::vector<Index> line;
  Index value = kNone;
  const auto take_if_deeper = [&](Index candidate) {
    if (value == kNone || agreement.depth(kA, candidate) > agreement.depth(kA, value)) value = candidate;
  };
  for (Index op = run.begin_of(step), end = run.begin_of(step + 1); op < end && run.nodes[op].phase == Phase::Forward;
       ++op) {
    if (run.nodes[op].output_count > 0) take_if_deeper(run.nodes[op].first_output);
  }
  while (value != kNone && run.nodes[run.values[value].producer].step == step) {
    const Index op = run.values[value].producer;
    if (run.nodes[op].role != Role::Move && is_floating(run.values[value]) &&
        run.values[value].count <= kLargestPlottedValue)
      line.push_back(value);
    value = kNone;
    for (const Index operand : run.operands(op)) take_if_deeper(operand);
  }
  std::reverse(line.begin(), line.end());

  std::int64_t elements = 1;
  for (const Index own : line) elements += run.values[own].count;
  const std::size_t stride =
      1 + std::max(line.size() / kMostPoints, static_cast<std::size_t>(4 * elements / kMostPlottedElements));
  std::vector<DepthPoint> points;
  for (std::size_t i = 0; i < line.size(); i += stride) {
    const Index op = run.values[line[i]].producer, partner = analysis.pairing.partner(kA, op);
    double distance = runs.is_shared(runs.content(kA, line[i])) ? 0 : kFar;
    const std::optional<Grid> own = distance > 0 ? agreement.load(kA, line[i]) : std::nullopt;
    for (const Index candidate : own ? agreement.candidates(kA, line[i], kFarthestAlike, 3) : std::vector<Index>()) {
      const std::optional<Grid> theirs = own->numbers.size() > 1 ? agreement.load(kB, candidate) : std::nullopt;
      if (theirs) distance = std::min(distance, distance_by_axes(*own, *theirs, std::min(distance, kFarthestAlike)));
    }
    if (own && distance == kFar && partner != kNone && analysis.node(kB, partner).kind == run.nodes[op].kind &&
        analysis.node(kB, partner).output_count > 0) {
      const std::optional<Difference> difference =
          measure(runs, {run.nodes[op].first_output, analysis.node(kB, partner).first_output});
      if (difference) distance = difference->relative;
    }
    if (distance < kFar) points.push_back({op, distance});
  }
  return points;
}

}  // namespace samebits::trace
