#pragma once

// An origin in plain words.

#include <string>
#include <string_view>

#include "samebits/trace/finding.h"

namespace samebits::trace {

// These texts are part of the JSON's contract.
std::string_view to_string(Cause cause);

// One more sentence. `ops` are the records of the origin's ops, null where it has none.
std::string explain(const Runs& runs, const Finding& origin, std::array<const Op*, 2> ops);

}  // namespace samebits::trace
