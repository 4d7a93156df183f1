// The passes that pair ops by the values that they gave.

#include <algorithm>
#include <tuple>

#include "samebits/trace/align_passes.h"

namespace samebits::trace {
namespace {

// Larger groups of equal ops are paired in their order.
constexpr std::size_t kMostCouples = 256;

using Keyed = std::pair<std::uint64_t, Index>;
using Group = std::array<std::span<const Keyed>, 2>;

// The lone ops of a step, in groups of one key.
class Groups {
 public:
  // An op whose key is 0 is in no group.
  template <class Key>
  Groups(const Pairing& pairing, const StepNodes& step, Key key) {
    for (const Side side : kSides) {
      for (Index node = step.begin[side]; node < step.end[side]; ++node) {
        if (!pairing.is_alone(side, node)) continue;
        if (const std::uint64_t own = key(side, node); own != 0) keyed_[side].emplace_back(own, node);
      }
      std::sort(keyed_[side].begin(), keyed_[side].end());
    }
  }

  // Those that have ops in both runs.
  template <class Visit>
  void for_each(Visit visit) const {
    Group rest{keyed_[kA], keyed_[kB]};
    while (!rest[kA].empty() && !rest[kB].empty()) {
      const std::uint64_t key = std::min(rest[kA][0].first, rest[kB][0].first);
      Group group;
      for (const Side side : kSides) {
        std::size_t size = 0;
        while (size < rest[side].size() && rest[side][size].first == key) ++size;
        group[side] = rest[side].first(size);
        rest[side] = rest[side].subspan(size);
      }
      if (!group[kA].empty() && !group[kB].empty()) visit(group);
    }
  }

 private:
  std::array<std::vector<Keyed>, 2> keyed_;
};

void pair_in_order(Pairing& pairing, const Group& group) {
  for (std::size_t i = 0; i < std::min(group[kA].size(), group[kB].size()); ++i) {
    pairing.join({group[kA][i].second, group[kB][i].second});
  }
}

void pair_most_alike(Pairing& pairing, const Surroundings& surroundings, const Group& group) {
  std::vector<std::pair<double, Pair>> couples;
  for (const Keyed& a : group[kA]) {
    for (const Keyed& b : group[kB]) {
      const Pair nodes{a.second, b.second};
      couples.emplace_back(-surroundings.likeness_after(nodes), nodes);
    }
  }
  std::sort(couples.begin(), couples.end());
  for (const auto& [unlikeness, nodes] : couples) {
    if (pairing.is_alone(kA, nodes[kA]) && pairing.is_alone(kB, nodes[kB])) pairing.join(nodes);
  }
}

std::uint64_t with_outputs(std::uint64_t key, const Runs& runs, Side side, const Node& node) {
  for (Index i = 0; i < node.output_count; ++i) key = mix(key, runs.content(side, node.first_output + i));
  return key;
}

std::uint64_t whole_key_of(const Runs& runs, Side side, Index node) {
  const std::uint64_t key = signature_of(runs[side], node, [&](Index value) { return runs.content(side, value); });
  return with_outputs(key, runs, side, runs[side].nodes[node]);
}

}  // namespace

void pair_equal_ops(Pairing& pairing, const Surroundings& surroundings, const StepNodes& step) {
  const Runs& runs = pairing.runs();
  const auto whole_key = [&](Side side, Index node) { return whole_key_of(runs, side, node); };
  Groups(pairing, step, whole_key).for_each([&](const Group& group) {
    if (group[kA].size() == 1 && group[kB].size() == 1) pair_in_order(pairing, group);
  });
  // Among equal ops, such as a model's many zeros, those belong together whose users do, or are at least alike.
  for (Index node = step.end[kA]; node-- > step.begin[kA];) {
    if (pairing.is_alone(kA, node)) continue;
    const std::span<const Index> a = runs[kA].operands(node), b = runs[kB].operands(pairing.partner(kA, node));
    for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
      const Pair makers = runs.producers({a[i], b[i]});
      const auto is_open = [&](Side side) {
        return makers[side] >= step.begin[side] && pairing.is_alone(side, makers[side]);
      };
      if (is_open(kA) && is_open(kB) && whole_key(kA, makers[kA]) == whole_key(kB, makers[kB])) pairing.join(makers);
    }
  }
  Groups(pairing, step, whole_key).for_each([&](const Group& group) {
    // These hold nothing up by staying alone, and the dataflow will show better which of them is the odd one.
    const Node& first = runs[kA].nodes[group[kA][0].second];
    if (group[kA].size() != group[kB].size() && (first.is_source() || first.passes_on != kNone)) return;
    if (group[kA].size() * group[kB].size() > kMostCouples) return pair_in_order(pairing, group);
    pair_most_alike(pairing, surroundings, group);
  });
}

bool pair_equal_results(Pairing& pairing, const StepNodes& step) {
  const Runs& runs = pairing.runs();
  const auto key = [&](Side side, Index index) -> std::uint64_t {
    const Node& node = runs[side].nodes[index];
    if (node.is_source() || node.passes_on != kNone) return whole_key_of(runs, side, index);
    return node.output_count > 0 ? with_outputs(mix(node.kind, node.attributes), runs, side, node) : 0;
  };
  bool has_paired = false;
  Groups(pairing, step, key).for_each([&](const Group& group) {
    pair_in_order(pairing, group);
    has_paired = true;
  });
  return has_paired;
}

}  // namespace samebits::trace
