#pragma once

// A run that resumes from a checkpoint of the other: where it joins, and what the checkpoint did not bring back.

#include <optional>
#include <string>
#include <vector>

#include "samebits/trace/finding.h"

namespace samebits::trace {

// For runs that were loaded without a join. Nothing if neither starts from a later state of the other.
std::optional<Join> find_join(const Runs& runs);

// An optimizer that starts without its state differs in many ops. This leaves the first finding about them.
void merge_unrestored_updates(const Analysis& analysis, std::vector<Finding>& findings);
// Whether the finding is in an update that follows a resume without the optimizer's state.
bool is_about_update(const Runs& runs, const Finding& finding);

struct Unrestored {
  std::string what;  // "generator", "data position", "optimizer state" or "schedule"
  std::string evidence;
};
std::vector<Unrestored> find_unrestored(const Analysis& analysis, const std::vector<Finding>& origins);

}  // namespace samebits::trace
