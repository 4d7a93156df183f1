#include "samebits/trace/analysis.h"

#include <algorithm>

#include "samebits/trace/reads.h"

namespace samebits::trace {
namespace {

// A logged number is computed in at most this many ops from what the program needs anyway.
constexpr std::uint8_t kLongestAside = 3;
constexpr std::size_t kLargestAside = 16;  // with the ops that only move
constexpr int kMostMoves = 8;

}  // namespace

Fate Analysis::fate_of(Pair nodes) const {
  if (!runs.first_difference(nodes)) return Fate::Fades;
  if (is_sink(node(kA, nodes).role)) return Fate::Lasts;
  return std::max(flow[kA].fate[nodes[kA]], flow[kB].fate[nodes[kB]]);
}

bool Analysis::have_equal_operands(Pair nodes) const {
  const auto contents = [&](Side side) {
    std::uint64_t total = 0;
    for (const Index value : runs[side].operands(nodes[side])) total += mix(0, runs.content(side, value));
    return total;
  };
  return contents(kA) == contents(kB);
}

std::optional<Pair> Analysis::first_computing_user(Pair nodes) const {
  Index op = nodes[kA];
  for (int moves = 0; moves < kMostMoves; ++moves) {
    const std::span<const Index> users = runs[kA].users(op);
    if (users.empty()) break;
    const auto paired =
        std::find_if(users.begin(), users.end(), [&](Index user) { return !pairing.is_alone(kA, user); });
    op = paired != users.end() ? *paired : users.front();
    if (node(kA, op).role == Role::Move) continue;
    if (is_sink(node(kA, op).role) || paired == users.end()) break;
    return Pair{op, pairing.partner(kA, op)};
  }
  return std::nullopt;
}

bool Analysis::is_used(Pair nodes) const {
  return flow[kA].reach[nodes[kA]].any || flow[kB].reach[nodes[kB]].any || node(kA, nodes).step >= runs.whole_steps;
}

bool Analysis::is_during_training(Pair nodes) const {
  const Run& run = runs[kA];
  // What is logged after the last step about that step's values still belongs to it.
  Index op = nodes[kA];
  for (std::size_t walked = 0; walked < kLargestAside && !run.operands(op).empty(); ++walked) {
    const Node& own = node(kA, op);
    if (own.step < run.overview.steps.size() || (!is_sink(own.role) && flow[kA].reach[op].depth > kLongestAside)) break;
    op = run.values[run.operands(op)[0]].producer;
  }
  return node(kA, op).step < run.overview.steps.size() && node(kA, op).phase != Phase::Update;
}

bool Analysis::reaches_only_variables(Pair nodes) const {
  return on_both_sides([&](Side side) {
    const Reach& reach = flow[side].reach[nodes[side]];
    return !reach.state && !reach.output;
  });
}

bool Analysis::only_fills_variables(Pair nodes) const {
  return (runs.has_state || runs.has_outputs) && reaches_only_variables(nodes) &&
         on_both_sides([&](Side side) { return flow[side].reach[nodes[side]].depth == 0; });
}

std::optional<std::vector<Index>> Analysis::roots_of_aside(Side side, Index op) const {
  const Run& run = runs[side];
  const auto is_logged_only = [&](Index index) {
    const Reach& reach = flow[side].reach[index];
    return !reach.state && !reach.array && reach.depth <= kLongestAside;
  };
  if (!is_logged_only(op)) return std::nullopt;
  std::vector<Index> aside{op}, roots;
  const auto has_other_purpose = [&](Index maker) {
    const std::span<const Index> users = run.users(maker).first(std::min(run.users(maker).size(), kLargestAside));
    return flow[side].reach[maker].state || flow[side].reach[maker].array_output ||
           std::any_of(users.begin(), users.end(), [&](Index user) {
             return std::find(aside.begin(), aside.end(), user) == aside.end() &&
                    node(side, user).role != Role::Variable && !pairing.is_alone(side, user);
           });
  };
  for (std::size_t next = 0; next < aside.size(); ++next) {
    if (aside.size() > kLargestAside || node(side, aside[next]).is_source()) return std::nullopt;
    for (const Index operand : run.operands(aside[next])) {
      const Index maker = run.values[operand].producer;
      if (has_other_purpose(maker)) {
        roots.push_back(pairing.label(side, operand));
      } else if (is_logged_only(maker) || node(side, maker).passes_on != kNone) {
        aside.push_back(maker);
      } else {
        return std::nullopt;
      }
    }
  }
  return roots;
}

bool Analysis::log_one_quantity(Pair nodes) const {
  const Node& a = node(kA, nodes);
  // The ranks of two jobs may hold other shares of the batch.
  const bool are_shares = runs[kA].source.selection || runs[kB].source.selection;
  if (a.site != 0 && a.site == node(kB, nodes).site && !a.is_in_library && !are_shares) return true;
  std::array<std::vector<Index>, 2> numbers;  // their labels
  for (const Side side : kSides) {
    std::vector<Index> ops{nodes[side]};
    for (std::size_t next = 0; next < std::min(ops.size(), kLargestAside); ++next) {
      for (const Index operand : runs[side].operands(ops[next])) {
        const Slot& slot = runs[side].values[operand];
        if (slot.count != 1 || flow[side].is_fixed[slot.producer] || ops.size() > kLargestAside) continue;
        numbers[side].push_back(pairing.label(side, operand));
        ops.push_back(slot.producer);
      }
    }
  }
  return std::find_first_of(numbers[kA].begin(), numbers[kA].end(), numbers[kB].begin(), numbers[kB].end()) !=
         numbers[kA].end();
}

bool Analysis::are_own_logs(Pair nodes) const {
  const auto is_aside = [&](Side side) { return roots_of_aside(side, nodes[side]).has_value(); };
  return is_during_training(nodes) && on_both_sides(is_aside) && !log_one_quantity(nodes);
}

std::vector<std::pair<Side, Index>> Analysis::extra_reads(std::uint64_t step) const {
  std::vector<std::pair<Side, Index>> extra;
  for (const auto& [site, reads] : reads_on_shared_lines(runs, step)) {
    if (reads[kA].size() == reads[kB].size()) continue;
    const Side side = reads[kA].size() > reads[kB].size() ? kA : kB;
    const auto lone =
        std::find_if(reads[side].begin(), reads[side].end(), [&](Index op) { return pairing.is_alone(side, op); });
    if (lone == reads[side].end()) continue;
    const bool is_training = step < runs[side].overview.steps.size();
    if (!is_training || (runs.detail.contains(step) && !roots_of_aside(side, *lone))) extra.emplace_back(side, *lone);
  }
  return extra;
}

}  // namespace samebits::trace
