#pragma once

// Where two implementations of one computation part: the last values that agree, the first that do not, and the ops
// between them.

#include <optional>
#include <vector>

#include "samebits/trace/values/blame.h"
#include "samebits/trace/values/results.h"

namespace samebits::trace {

struct Parting {
  std::optional<Pair> agreed;  // values
  double agreed_distance = 0;
  std::optional<Pair> differing;  // values of one size that stand for each other
  std::optional<double> differing_distance;
  std::array<Blame, 2> blame;
  Pair roots{kNone, kNone};                   // the first ops that do not agree
  std::array<std::vector<Index>, 2> between;  // ops, in order
  bool has_grown = false;                     // the difference is within the tolerance here, and grows past it later
};

// For the conflicts of the earliest step. Nothing if none of them has a value in both runs.
std::optional<Parting> find_parting(Agreement& agreement, const Results& results, double rtol);

}  // namespace samebits::trace
