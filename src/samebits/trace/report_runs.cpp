#include "samebits/trace/report_runs.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "samebits/trace/settings.h"
#include "samebits/trace/wording.h"

namespace samebits::trace {
namespace {

constexpr const char* kNumericsEntry = "numerics";

// Nothing unless the run computed with samebits. Version 1 wrote no entry for PyTorch under the bridge.
std::optional<std::string> numerics_version(const Run& run) {
  const auto& entries = run.overview.environment.entries;
  if (entries.contains(kNumericsEntry)) return entries.at(kNumericsEntry);
  if (entries.contains("kernels") && entries.at("kernels") == "samebits") return "1";
  return std::nullopt;
}

}  // namespace

Json environment_differences(const Runs& runs) {
  std::set<std::string> names;
  for (const Side side : kSides) {
    for (const auto& entry : runs[side].overview.environment.entries) names.insert(entry.first);
  }
  Json differences = Json::array();
  for (const std::string& name : names) {
    Json row = {{"name", name}};
    for (const Side side : kSides) {
      const auto& entries = runs[side].overview.environment.entries;
      row[kSideKeys[side]] = entries.contains(name) ? Json(entries.at(name)) : Json();
    }
    // The numerics version comes first, since long lists are cut short.
    if (row["a"] != row["b"])
      differences.insert(name == kNumericsEntry ? differences.begin() : differences.end(), std::move(row));
  }
  return differences;
}

std::optional<std::string> numerics_problem(const Runs& runs) {
  const std::optional<std::string> a = numerics_version(runs[kA]), b = numerics_version(runs[kB]);
  if (!a || !b || a == b) return std::nullopt;
  return fmt::format(
      "A ran under numerics version {} and B under version {}, so the same op may give other bits. The changelog lists "
      "the ops that changed.",
      *a, *b);
}

Json step_ranges(const Runs& runs, const std::vector<Finding>& origins) {
  const std::vector<StepEnd>&a = runs[kA].overview.steps, &b = runs[kB].overview.steps;
  std::set<std::uint64_t> with_origin;
  for (const Finding& origin : origins) with_origin.insert(origin.step);
  Json ranges = Json::array();
  const std::uint64_t common = std::min(a.size(), b.size());
  std::string_view state = "same", previous;
  for (std::uint64_t step = 0; step < std::max<std::uint64_t>({a.size(), b.size(), runs.whole_steps}); ++step) {
    if (runs.join && step < runs.join->step) {
      state = runs.join->resumed == kB ? "only a" : "only b";
    } else if (step < common) {
      state = a[step].state == b[step].state && !with_origin.contains(step) ? "same" : "different";
    } else if (step >= runs.whole_steps) {
      state = a.size() > b.size() ? "only a" : "only b";
    } else if (with_origin.contains(step)) {  // the tail otherwise goes on as the last step ended
      state = "different";
    }
    const bool is_detailed = runs.detail.contains(step);
    if (std::exchange(previous, state) != state || ranges.back()["detailed"] != is_detailed) {
      ranges.push_back({{"first", step}, {"last", step}, {"state", state}, {"detailed", is_detailed}});
    }
    ranges.back()["last"] = step;
  }
  return ranges;
}

Json step_where_generators_part(const Runs& runs) {
  const std::vector<StepEnd>&a = runs[kA].overview.steps, &b = runs[kB].overview.steps;
  for (std::size_t step = 0; step < std::min(a.size(), b.size()); ++step) {
    const std::uint64_t x = a[step].training.generator, y = b[step].training.generator;
    if (x != y && x != 0 && y != 0) return step;
  }
  return {};
}

Json hyper_parameters_json(const Runs& runs, std::uint64_t last) {
  const std::optional<std::uint64_t> step = step_where_settings_part(runs);
  if (!step || *step > last) return {};
  const auto settings = [&](Side side) -> auto& { return runs[side].overview.steps[*step].training.schedule; };
  return fmt::format("In step {}, {}", *step, contrast(settings(kA), settings(kB)));
}

Json resume_json(const Runs& runs, const Outcome& outcome) {
  if (!runs.join) return {};
  Json json = {{"run", kSideKeys[runs.join->resumed]}, {"step", runs.join->step}, {"not_restored", Json::array()}};
  for (const Unrestored& item : outcome.unrestored)
    json["not_restored"].push_back({{"what", item.what}, {"evidence", item.evidence}});
  return json;
}

}  // namespace samebits::trace
