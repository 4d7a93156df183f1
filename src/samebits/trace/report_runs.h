#pragma once

// The parts of a report that are about whole runs and steps, rather than about ops.

#include <optional>
#include <string>
#include <vector>

#include "samebits/trace/json.h"
#include "samebits/trace/origins.h"

namespace samebits::trace {

Json environment_differences(const Runs& runs);
// A sentence, if the runs computed under different numerics versions.
std::optional<std::string> numerics_problem(const Runs& runs);
Json step_ranges(const Runs& runs, const std::vector<Finding>& origins);
// The first step after which the default generators are in other states, or null.
Json step_where_generators_part(const Runs& runs);
// A sentence on the first step, up to `last`, whose hyper-parameters differ. Null if there is none.
Json hyper_parameters_json(const Runs& runs, std::uint64_t last);
Json resume_json(const Runs& runs, const Outcome& outcome);

}  // namespace samebits::trace
