#include "samebits/trace/surroundings.h"

#include <algorithm>
#include <bit>

namespace samebits::trace {
namespace {

using Paths = Surroundings::Paths;
constexpr Paths kPathEnds = {1, 1, 1};

// Adds the paths that start with `node` and go on as `rest`. The longest also tell attributes apart.
void add_paths_through(Paths& paths, const Node& node, std::uint64_t edge, const Paths& rest) {
  const std::uint64_t token = mix(node.kind, edge);
  const auto turn = [](std::uint64_t set, std::uint64_t by) { return std::rotl(set, static_cast<int>(by % 64)); };
  paths[0] |= turn(1, token);
  paths[1] |= turn(rest[0], token >> 8);
  paths[2] |= turn(rest[1], mix(token, node.attributes));
}

void add_paths(Paths& paths, const Paths& more) {
  for (std::size_t i = 0; i < paths.size(); ++i) paths[i] |= more[i];
}

std::vector<Paths> paths_after(const Run& run) {
  std::vector<Paths> paths(run.nodes.size());
  for (auto index = static_cast<Index>(run.nodes.size()); index-- > 0;) {
    const Node& node = run.nodes[index];
    if (is_sink(node.role)) paths[index] = kPathEnds;
    if (node.passes_on != kNone) add_paths(paths[run.values[node.passes_on].producer], paths[index]);
    // An op that computes may be idle in one run only.
    if (node.passes_on != kNone && node.role == Role::Move && node.operand_count == 1) continue;
    std::uint64_t position = 0;
    for (const Index operand : run.operands(index)) {
      add_paths_through(paths[run.values[operand].producer], node, node.commutes() ? 0 : position++, paths[index]);
    }
  }
  return paths;
}

// These start with the op itself.
std::vector<Paths> paths_before(const Run& run) {
  std::vector<Paths> paths(run.nodes.size());
  for (Index index = 0; index < run.nodes.size(); ++index) {
    const Node& node = run.nodes[index];
    if (node.passes_on != kNone) {
      paths[index] = paths[run.values[node.passes_on].producer];
      continue;
    }
    if (node.operand_count == 0) add_paths_through(paths[index], node, 0, kPathEnds);
    for (const Index operand : run.operands(index)) {
      add_paths_through(paths[index], node, run.values[operand].size(), paths[run.values[operand].producer]);
    }
  }
  return paths;
}

std::vector<Index> heights_in(const Run& run) {
  std::vector<Index> heights(run.nodes.size());
  for (auto index = static_cast<Index>(run.nodes.size()); index-- > 0;) {
    if (run.nodes[index].role == Role::Compute) ++heights[index];
    for (const Index operand : run.operands(index)) {
      Index& producers = heights[run.values[operand].producer];
      producers = std::max(producers, heights[index]);
    }
  }
  return heights;
}

// The mean of the overlap's share of the smaller set and of the union: extra ops count against it, but only half.
double likeness_of(const Paths& a, const Paths& b) {
  double total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double common = std::popcount(a[i] & b[i]);
    if (common == 0) continue;
    total += common / std::min(std::popcount(a[i]), std::popcount(b[i])) + common / std::popcount(a[i] | b[i]);
  }
  return total / (2.0 * static_cast<double>(a.size()));
}

}  // namespace

Surroundings::Surroundings(const Runs& runs)
    : after_{paths_after(runs[kA]), paths_after(runs[kB])},
      before_{paths_before(runs[kA]), paths_before(runs[kB])},
      heights_{heights_in(runs[kA]), heights_in(runs[kB])} {}

double Surroundings::likeness_after(Pair nodes) const {
  return likeness_of(after_[kA][nodes[kA]], after_[kB][nodes[kB]]);
}

double Surroundings::likeness_before(Pair nodes) const {
  return likeness_of(before_[kA][nodes[kA]], before_[kB][nodes[kB]]);
}

}  // namespace samebits::trace
