#pragma once

// Follows a draw or a shuffled batch that differs back to the draw that only one run makes.

#include <vector>

#include "samebits/trace/finding.h"

namespace samebits::trace {

// Whether the finding is that two draws differ, or two batches that depend on draws.
bool is_about_draws(const Runs& runs, const Finding& finding);

// Where an extra draw put a generator out of step, one finding about it replaces all those about that generator's later
// draws. `findings` are in order, and stay so.
void follow_draws(const Analysis& analysis, std::vector<Finding>& findings);

}  // namespace samebits::trace
