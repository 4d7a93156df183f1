#pragma once

// Running totals of what is logged start anew in a resumed run, so they may differ where nothing else may.

#include <vector>

#include "samebits/trace/finding.h"

namespace samebits::trace {

// Removes the findings about totals, and about any number that a step without detail logs. It renames the others that
// are about a value from before the join.
void pass_over_totals(const Analysis& analysis, std::vector<Finding>& findings);

// Without ops, a total is known by how its line's numbers differ over the steps. This adds a finding for each line
// whose numbers differ by more than `rtol` in another way.
void compare_reads_without_detail(const Analysis& analysis, double rtol, std::vector<Finding>& findings);

}  // namespace samebits::trace
