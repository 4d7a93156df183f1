#include <algorithm>

#include "samebits/trace/align_passes.h"

namespace samebits::trace {
namespace {

// Pairs ops of equal keys, in their order.
template <class Key>
void pair_by_key(Pairing& pairing, const StepNodes& step, Key key) {
  std::array<std::vector<std::pair<std::uint64_t, Index>>, 2> keyed;
  for (const Side side : kSides) {
    for (Index node = step.begin[side]; node < step.end[side]; ++node) {
      if (pairing.is_alone(side, node)) keyed[side].emplace_back(key(side, node), node);
    }
    std::sort(keyed[side].begin(), keyed[side].end());
  }
  for (auto a = keyed[kA].begin(), b = keyed[kB].begin(); a != keyed[kA].end() && b != keyed[kB].end();) {
    if (a->first == b->first) {
      pairing.join({(a++)->second, (b++)->second});
    } else {
      ++(a->first < b->first ? a : b);
    }
  }
}

}  // namespace

void pair_equal_ops(Pairing& pairing, const Surroundings& surroundings, const StepNodes& step) {
  const Runs& runs = pairing.runs();
  const auto whole_key = [&](Side side, Index index) {
    const Node& node = runs[side].nodes[index];
    std::uint64_t key = signature_of(runs[side], index, [&](Index value) { return runs.content(side, value); });
    for (Index i = 0; i < node.output_count; ++i) key = mix(key, runs.content(side, node.first_output + i));
    return key;
  };
  // Among equal ops, such as a model's many zeros, those that are used alike belong together.
  pair_by_key(pairing, step,
              [&](Side side, Index node) { return mix(whole_key(side, node), surroundings.key_after(side, node)); });
  pair_by_key(pairing, step, whole_key);
}

Pairing align(const Runs& runs) {
  Pairing pairing(runs);
  const Surroundings surroundings(runs);
  for (std::uint64_t number = 0; number < runs.compared_steps(); ++number) {
    const StepNodes step{{runs[kA].begin_of(number), runs[kB].begin_of(number)},
                         {runs[kA].begin_of(number + 1), runs[kB].begin_of(number + 1)}};
    pair_equal_ops(pairing, surroundings, step);
    pair_forwards(pairing, surroundings, step);
    pair_backwards(pairing, step);
    if (number < runs.whole_steps && pair_leftover_sinks(pairing, surroundings, step)) pair_backwards(pairing, step);
  }
  return pairing;
}

}  // namespace samebits::trace
