#pragma once

// What two runs of one script read on the same line. Those values stand for each other, whatever led to them.

#include <array>
#include <map>
#include <vector>

#include "samebits/trace/run.h"

namespace samebits::trace {

// The outputs of one step, by site and in order, for the lines of the user's on which both runs read something.
std::map<std::uint64_t, std::array<std::vector<Index>, 2>> reads_on_shared_lines(const Runs& runs, std::uint64_t step);

}  // namespace samebits::trace
