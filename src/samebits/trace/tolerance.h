#pragma once

// What a tolerance makes of the findings.

#include <optional>
#include <vector>

#include "samebits/trace/finding.h"
#include "samebits/trace/values/parting.h"

namespace samebits::trace {

struct Tolerated {
  std::uint64_t skipped = 0;
  bool lacks_values = false;
  // Whether the runs are different programs, whose ops mostly have no partners.
  bool are_two_programs = false;
  std::vector<Couple> outputs;
  std::optional<Parting> parting;  // belongs to the first finding
};

// Removes the findings that are within the tolerance or erased further on, and adds those where a difference grows past
// it. For two programs, the place where their values part replaces the findings about single ops.
Tolerated apply_tolerance(const Analysis& analysis, Runs& runs, double rtol, Findings& findings);

}  // namespace samebits::trace
