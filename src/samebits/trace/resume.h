#pragma once

// A run that resumes from a checkpoint of the other: where it joins, and what the checkpoint did not bring back.

#include <optional>
#include <string>
#include <vector>

#include "samebits/trace/finding.h"

namespace samebits::trace {

// For runs that were loaded without a join. Nothing if neither starts from a later state of the other.
std::optional<Join> find_join(const Runs& runs);

// Running totals of what is logged start anew in a resumed run. This removes the findings about those, and renames the
// others that are about a value from before the join.
void pass_over_totals(const Analysis& analysis, std::vector<Finding>& findings);

struct Unrestored {
  std::string what;  // "generator", "data position", "optimizer state" or "schedule"
  std::string evidence;
};
std::vector<Unrestored> find_unrestored(const Analysis& analysis, const std::vector<Finding>& origins);

}  // namespace samebits::trace
