#include "samebits/trace/pairing.h"

#include <algorithm>
#include <numeric>

namespace samebits::trace {
namespace {

constexpr std::size_t kLongestLineage = 16;
constexpr int kMostIdleOps = 64;

std::uint64_t counterpart_key(Index content_a, Index content_b) { return std::uint64_t{content_a} << 32 | content_b; }

}  // namespace

Pairing::Pairing(const Runs& runs)
    : runs_(runs), label_(runs.content_count()), first_with_counterpart_(runs.content_count(), kNone) {
  for (const Side side : kSides) partner_[side].assign(runs[side].nodes.size(), kNone);
  std::iota(label_.begin(), label_.end(), 0);
}

void Pairing::join(Pair nodes) {
  partner_[kA][nodes[kA]] = nodes[kB];
  partner_[kB][nodes[kB]] = nodes[kA];
  const Node &a = runs_[kA].nodes[nodes[kA]], &b = runs_[kB].nodes[nodes[kB]];
  // Their outputs are their operands, which pairing them must not make correspond.
  if (a.passes_on != kNone && b.passes_on != kNone) return;
  for (Index i = 0; i < std::min(a.output_count, b.output_count); ++i) {
    const Pair values{a.first_output + i, b.first_output + i};
    if (runs_.equal(values)) continue;
    const Index content_a = runs_.content(kA, values[kA]), content_b = runs_.content(kB, values[kB]);
    const auto is_labelled = [&](Index content) {
      return runs_.is_shared(content) || first_with_counterpart_[content] != kNone;
    };
    if (!is_labelled(content_b)) {
      label_[content_b] = label_[content_a];
    } else if (!is_labelled(content_a)) {
      label_[content_a] = label_[content_b];
    }
    Pair& earliest = counterparts_.at(counterpart_key(content_a, content_b), nodes);
    for (const Side side : kSides) {
      Index& first = first_with_counterpart_[runs_.content(side, values[side])];
      first = std::min(first, nodes[side]);
      earliest[side] = std::min(earliest[side], nodes[side]);
    }
  }
}

bool Pairing::correspond(Pair values) const {
  if (runs_.equal(values)) return true;
  const Pair* earliest =
      counterparts_.find(counterpart_key(runs_.content(kA, values[kA]), runs_.content(kB, values[kB])));
  const Pair makers = runs_.producers(values);
  return earliest != nullptr && ((*earliest)[kA] <= makers[kA] || (*earliest)[kB] <= makers[kB]);
}

bool Pairing::is_familiar(Side side, Index value) const {
  const Index content = runs_.content(side, value);
  return runs_.is_shared(content) || first_with_counterpart_[content] <= runs_[side].values[value].producer;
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
    if (run.nodes[producer].passes_on == kNone) break;
    if (!is_alone(side, producer) && runs_[other(side)].nodes[partner(side, producer)].passes_on == kNone) break;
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
