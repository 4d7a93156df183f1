#pragma once

// From all findings to the verdict: orders them, and leaves out consequences, repeats and what the tolerance allows.

#include <optional>
#include <string>
#include <vector>

#include "samebits/trace/finding.h"
#include "samebits/trace/resume.h"
#include "samebits/trace/values/parting.h"

namespace samebits::trace {

// Like ops of one line that only one run has, and that change no value.
struct HarmlessOps {
  Side side;
  Index first;
  std::uint64_t count;
};

struct Outcome {
  std::vector<Finding> origins;    // earliest first
  std::optional<Parting> parting;  // of the origin at its blamed ops
  std::vector<Couple> outputs;     // as a tolerance has compared them
  std::vector<Unrestored> unrestored;
  std::vector<HarmlessOps> harmless;
  std::vector<std::string> problems;  // with any, runs without an origin are not known to be identical
  std::uint64_t matched = 0;
  std::uint64_t inherited = 0;
  std::uint64_t within_tolerance = 0;
};

// `runs` are those of the analysis; a tolerance reads their elements.
Outcome find_origins(const Analysis& analysis, Runs& runs, std::optional<double> rtol);

}  // namespace samebits::trace
