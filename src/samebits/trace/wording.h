#pragma once

// An origin in plain words.

#include <string>
#include <string_view>

#include "samebits/trace/finding.h"
#include "samebits/trace/values/parting.h"

namespace samebits::trace {

// These texts are part of the JSON's contract.
std::string_view to_string(Cause cause);

// The attributes in which two texts differ: "A has eps=1e-05; B has eps=1e-06."
std::string contrast(std::string_view a, std::string_view b);

// One more sentence. `ops` are the records of the origin's ops, null where it has none.
std::string explain(const Runs& runs, const Finding& origin, std::array<const Op*, 2> ops, const Parting* parting);

}  // namespace samebits::trace
