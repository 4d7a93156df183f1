#include "samebits/trace/align_passes.h"

namespace samebits::trace {

Pairing align(const Runs& runs) {
  Pairing pairing(runs);
  const Surroundings surroundings(runs);
  for (std::uint64_t number = 0; number < runs.compared_steps(); ++number) {
    const StepNodes step{{runs[kA].begin_of(number), runs[kB].begin_of(number)},
                         {runs[kA].begin_of(number + 1), runs[kB].begin_of(number + 1)}};
    pair_equal_ops(pairing, surroundings, step);
    pair_forwards(pairing, surroundings, step);
    pair_backwards(pairing, step);
    bool has_paired = pair_equal_results(pairing, step);
    if (number < runs.whole_steps) has_paired = pair_leftover_sinks(pairing, surroundings, step) || has_paired;
    if (has_paired) pair_backwards(pairing, step);
  }
  return pairing;
}

}  // namespace samebits::trace
