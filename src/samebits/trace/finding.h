#pragma once

// Gives the differences between two aligned runs their causes.

#include <optional>
#include <vector>

#include "samebits/trace/analysis.h"

namespace samebits::trace {

enum class Cause : std::uint8_t {
  Data,
  Weights,
  Result,
  Regrouped,
  Wiring,
  Constant,
  OneSided,
  Grew,
  Undetailed,
  Parted,
  Draw,
  Unrestored,
};

// A place where two runs differ for a reason of its own.
struct Finding {
  Cause cause = Cause::Result;
  Pair ops{kNone, kNone};      // kNone for a finding about a whole step
  std::optional<Pair> values;  // those that show the difference
  std::optional<Side> only_in;
  std::optional<Tree> tree;
  std::uint64_t step = 0;
  std::uint64_t position = 0;  // in the order of run A: 2n + 1 at op n, and 2n just before it
  Fate fate = Fate::Lasts;
  std::uint64_t count = 1;
};
Finding finding_at(const Analysis& analysis, Cause cause, Pair nodes);
Finding finding_of_extra_read(const Analysis& analysis, Side side, Index read);
Cause cause_of_sources(const Analysis& analysis, Pair sources);

struct Findings {
  explicit Findings(const Analysis& analysis)
      : regrouped(analysis.runs[kA].nodes.size()), excused(analysis.runs[kA].nodes.size()) {}

  void add(const Finding& finding) {
    if (finding.fate != Fate::Compensated) list.push_back(finding);
  }

  std::vector<Finding> list;  // in no order
  // By op of run A.
  std::vector<bool> regrouped;  // it lies within a tree that a finding names
  std::vector<bool> excused;    // it differs from its partner, but only in what is logged or left over
};

// To be called in this order.
void find_regroupings(const Analysis& analysis, Findings& findings);
void find_other_causes(const Analysis& analysis, Findings& findings);
// Makes sure that no difference in what the runs end with is left without a finding.
void find_unexplained(const Analysis& analysis, Findings& findings);

// Whether two values that no pair made are made of the same terms.
bool are_lone_regroupings(const Analysis& analysis, Pair values);
// For a join of the same values in another order, the reduction over them, such as a norm over a model's gradients.
std::optional<Pair> reduction_over_permuted(const Analysis& analysis, Pair join);

}  // namespace samebits::trace
