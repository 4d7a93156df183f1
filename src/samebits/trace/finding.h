#pragma once

#include <optional>
#include <vector>

#include "samebits/trace/flow.h"
#include "samebits/trace/terms.h"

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
};

// A place where two runs differ for a reason of its own.
struct Finding {
  Cause cause = Cause::Result;
  Pair ops{kNone, kNone};      // kNone for a finding about a whole step
  std::optional<Pair> values;  // those that show the difference
  std::optional<Side> only_in;
  std::optional<Tree> tree;
  std::uint64_t step = 0;
  std::uint64_t position = 0;  // in the order of run A
  Fate fate = Fate::Lasts;
  std::uint64_t count = 1;
};

// The stages of a comparison that the later ones read.
struct Analysis {
  explicit Analysis(const Runs& compared)
      : runs(compared), pairing(align(compared)), flow{Flow(pairing, kA), Flow(pairing, kB)}, terms(pairing) {}

  const Node& node(Side side, Index index) const { return runs[side].nodes[index]; }

  const Runs& runs;
  const Pairing pairing;
  const std::array<Flow, 2> flow;
  const Terms terms;
};

struct Findings {
  std::vector<Finding> list;
  std::vector<bool> regrouped;  // by op of run A: it lies within a tree that a finding names
};

// Every difference between the ops that is not simply inherited and not harmless, in no order.
Findings find_differences(const Analysis& analysis);

}  // namespace samebits::trace
