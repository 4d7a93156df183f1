#include "samebits/trace/pairing.h"

#include <algorithm>
#include <numeric>

namespace samebits::trace {
namespace {

constexpr std::size_t kLongestLineage = 16;
constexpr int kMostIdleOps = 64;

std::uint64_t counterpart_key(Index content_a, Index content_b) { return std::uint64_t{content_a} << 32 | content_b; }

}  // namespace

Pairing::Pairing(const Runs& runs) : runs_(runs), label_(runs.content_count()), has_counterpart_(runs.content_count()) {
  for (const Side side : kSides) partner_[side].assign(runs[side].nodes.size(), kNone);
  std::iota(label_.begin(), label_.end(), 0);
}

void Pairing::join(Pair nodes) {
  partner_[kA][nodes[kA]] = nodes[kB];
  partner_[kB][nodes[kB]] = nodes[kA];
  const Node &a = runs_[kA].nodes[nodes[kA]], &b = runs_[kB].nodes[nodes[kB]];
  for (Index i = 0; i < std::min(a.output_count, b.output_count); ++i) {
    const Pair values{a.first_output + i, b.first_output + i};
    if (runs_.equal(values)) continue;
    const Index content_a = runs_.content(kA, values[kA]), content_b = runs_.content(kB, values[kB]);
    counterparts_.insert(counterpart_key(content_a, content_b));
    // A label that is already in use stays.
    if (!is_familiar(kB, values[kB])) {
      label_[content_b] = label_[content_a];
    } else if (!is_familiar(kA, values[kA])) {
      label_[content_a] = label_[content_b];
    }
    has_counterpart_[content_a] = has_counterpart_[content_b] = true;
  }
}

bool Pairing::correspond(Pair values) const {
  return runs_.equal(values) ||
         counterparts_.contains(counterpart_key(runs_.content(kA, values[kA]), runs_.content(kB, values[kB])));
}

bool Pairing::is_familiar(Side side, Index value) const {
  const Index content = runs_.content(side, value);
  return runs_.is_shared(content) || has_counterpart_[content];
}

std::vector<Pair> Pairing::mismatches(Pair nodes) const {
  const std::span<const Index> a = runs_[kA].operands(nodes[kA]), b = runs_[kB].operands(nodes[kB]);
  const auto in_order = [&](bool crosswise) {
    std::vector<Pair> found;
    for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
      if (const Pair values{a[i], b[crosswise ? 1 - i : i]}; !correspond(values)) found.push_back(values);
    }
    return found;
  };
  std::vector<Pair> straight = in_order(false);
  if (straight.empty() || a.size() != 2 || b.size() != 2 || !runs_[kA].nodes[nodes[kA]].commutes()) return straight;
  std::vector<Pair> crosswise = in_order(true);
  return crosswise.size() < straight.size() ? crosswise : straight;
}

Pairing::Labels Pairing::lineage(Side side, Index value) const {
  const Run& run = runs_[side];
  Labels found{value};
  for (std::size_t next = 0; next < found.size(); ++next) {
    const Index producer = run.values[found[next]].producer;
    if (!is_alone(side, producer)) continue;
    for (const Index operand : run.operands(producer)) {
      if (found.size() == kLongestLineage) break;
      found.push_back(operand);
    }
  }
  for (Index& entry : found) entry = label(side, entry);
  return found;
}

Index Pairing::before_idle_ops(Side side, Index value) const {
  const Run& run = runs_[side];
  for (int skipped = 0; skipped < kMostIdleOps; ++skipped) {
    const Index producer = run.values[value].producer;
    if (run.nodes[producer].passes_on == kNone || !is_alone(side, producer)) break;
    value = run.nodes[producer].passes_on;
  }
  return value;
}

bool Pairing::one_derives_from_other(Pair values) const {
  return std::any_of(kSides.begin(), kSides.end(), [&](Side side) {
    const Labels labels = lineage(side, values[side]);
    return std::find(labels.begin(), labels.end(), label(other(side), values[other(side)])) != labels.end();
  });
}

}  // namespace samebits::trace
