#pragma once

// Compares what two runs produce, by value and within a tolerance: their outputs, gradients, state and variables.
// However the ops differ, the runs agree if these do.

#include <vector>

#include "samebits/trace/finding.h"
#include "samebits/trace/values/agreement.h"
#include "samebits/trace/values/tensors.h"

namespace samebits::trace {

struct Results {
  struct Conflict {
    Pair values;  // one is kNone for a trained tensor without a counterpart
    std::uint64_t step = 0;
  };
  std::vector<Conflict> conflicts;  // in the order of steps
  std::vector<Finding> extra_reads;
  std::vector<Couple> outputs;  // and variables, whether they agree or not
  bool has_agreement = false;   // some computed result is in both runs
  bool lacks_elements = false;  // some result could not be judged
};

// In `one_program`, results that the dataflow paired must agree with each other, and not only with something.
Results compare_results(const Analysis& analysis, Agreement& agreement, double rtol, bool one_program);

}  // namespace samebits::trace
