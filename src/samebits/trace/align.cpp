#include "samebits/trace/align_passes.h"

#include "samebits/trace/reads.h"

namespace samebits::trace {
namespace {

// Returns whether it paired any.
bool pair_reads_by_line(Pairing& pairing, std::uint64_t step) {
  bool has_paired = false;
  for (auto& [site, reads] : reads_on_shared_lines(pairing.runs(), step)) {
    for (const Side side : kSides) std::erase_if(reads[side], [&](Index op) { return !pairing.is_alone(side, op); });
    for (std::size_t i = 0; i < std::min(reads[kA].size(), reads[kB].size()); ++i) {
      pairing.join({reads[kA][i], reads[kB][i]});
      has_paired = true;
    }
  }
  return has_paired;
}

}  // namespace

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
    if (number < runs.whole_steps) {
      has_paired = pair_reads_by_line(pairing, number) || has_paired;
      has_paired = pair_leftover_sinks(pairing, surroundings, step) || has_paired;
    }
    if (has_paired) pair_backwards(pairing, step);
  }
  return pairing;
}

}  // namespace samebits::trace
