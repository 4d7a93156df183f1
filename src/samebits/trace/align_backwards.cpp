// The passes that start from the ends of the dataflow, and catch what the forward walk left alone.

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "samebits/trace/align_passes.h"
#include "samebits/trace/queues.h"

namespace samebits::trace {
namespace {

constexpr int kSinkCandidates = 32;

// The makers of two values, if those can be one op. Without `on_trust` they must also share an operand.
std::optional<Pair> like_producers(const Pairing& pairing, Pair values, bool on_trust) {
  const Runs& runs = pairing.runs();
  const Pair nodes = runs.producers(values);
  if (!pairing.is_alone(kA, nodes[kA]) || !pairing.is_alone(kB, nodes[kB])) return std::nullopt;
  const Node &a = runs[kA].nodes[nodes[kA]], &b = runs[kB].nodes[nodes[kB]];
  if (family_of(a) != family_of(b) || values[kA] - a.first_output != values[kB] - b.first_output) return std::nullopt;
  const bool is_new = !pairing.is_familiar(kA, values[kA]) || !pairing.is_familiar(kB, values[kB]);
  const bool share_operand = pairing.mismatches(nodes).size() < std::min(a.operand_count, b.operand_count);
  if (share_operand || (on_trust && (is_new || a.is_source()))) return nodes;
  return std::nullopt;
}

std::optional<Pair> producers_to_pair(const Pairing& pairing, Pair values) {
  const auto same_computation = [&](Pair results) -> std::optional<Pair> {
    const std::optional<Pair> nodes = like_producers(pairing, results, true);
    if (!nodes) return std::nullopt;
    const Node &a = pairing.runs()[kA].nodes[(*nodes)[kA]], &b = pairing.runs()[kB].nodes[(*nodes)[kB]];
    return a.role == Role::Compute && a.attributes == b.attributes ? nodes : std::nullopt;
  };
  // Once one run's values are all zeros, most of its ops look idle.
  if (const std::optional<Pair> nodes = same_computation(values)) return nodes;
  const Pair earlier = pairing.before_idle_ops(values);
  if (const std::optional<Pair> nodes = like_producers(pairing, earlier, true)) return nodes;
  // An op may pass its operand on in one run only: x * 1.0 against x * 1.1.
  for (const Side side : kSides) {
    for (Index value = values[side]; value != earlier[side];) {
      const Pair mixed = pair_of(side, value, earlier[other(side)]);
      if (const std::optional<Pair> nodes = like_producers(pairing, mixed, false)) return nodes;
      if (const std::optional<Pair> nodes = same_computation(mixed)) return nodes;
      value = pairing.runs()[side].nodes[pairing.runs()[side].values[value].producer].passes_on;
    }
  }
  return std::nullopt;
}

class LeftoverSinks {
 public:
  LeftoverSinks(Pairing& pairing, const Surroundings& surroundings, const StepNodes& step, Role role)
      : pairing_(pairing), runs_(pairing.runs()), surroundings_(surroundings), role_(role) {
    for (const Side side : kSides) {
      for (Index node = step.begin[side]; node < step.end[side]; ++node) {
        if (runs_[side].nodes[node].role != role) continue;
        (pairing.is_alone(side, node) ? sinks_ : paired_)[side].push_back(node);
      }
    }
  }

  bool pair_all() {
    if (sinks_[kA].empty() || sinks_[kB].empty()) return false;
    pair_within([&](Side side, Index value) { return pairing_.label(side, value); }, [](Pair) { return true; });
    if (role_ != Role::State) forget_repeats();
    pair_within([&](Side side, Index value) { return runs_[side].values[value].size(); },
                [&](Pair values) { return may_be_one(values); });
    // Whatever their sizes, these are all that the runs can be judged by.
    const bool is_last_evidence =
        !runs_.has_state && (role_ == Role::Output ? paired_[kA].empty() : !runs_.has_outputs);
    if (role_ == Role::State || is_last_evidence) {
      pair_within([](Side, Index) { return 0U; }, [&](Pair values) { return may_be_one(values); });
    }
    return has_paired_;
  }

 private:
  // Reading a value twice is no difference.
  void forget_repeats() {
    std::unordered_set<Index> labels;
    for (const Side side : kSides) {
      for (const Index node : paired_[side]) labels.insert(pairing_.label(side, runs_[side].value_of(node)));
    }
    for (const Side side : kSides) {
      std::erase_if(sinks_[side],
                    [&](Index node) { return labels.contains(pairing_.label(side, runs_[side].value_of(node))); });
    }
  }

  bool are_both_new(Pair values) const {
    return !pairing_.is_familiar(kA, values[kA]) && !pairing_.is_familiar(kB, values[kB]);
  }

  bool is_weight(Side side, Index value) const {
    const std::span<const Index> users = runs_[side].users(runs_[side].values[value].producer);
    return std::any_of(users.begin(), users.end(), [&](Index user) { return runs_[side].nodes[user].is_weight; });
  }

  // Programs differ harmlessly in what they log, and more so in what they leave in variables.
  bool may_be_one(Pair values) const {
    if (role_ == Role::State || pairing_.one_derives_from_other(values)) return true;
    const bool both_new = are_both_new(values);
    if (role_ == Role::Output) return both_new || !runs_.has_state;
    if (!both_new) return false;
    if (runs_.train_without_steps() && is_weight(kA, values[kA]) && is_weight(kB, values[kB])) return true;
    const Pairing::Labels a = pairing_.lineage(kA, values[kA]), b = pairing_.lineage(kB, values[kB]);
    const bool share_root = std::find_first_of(a.begin(), a.end(), b.begin(), b.end()) != a.end();
    return share_root || (!runs_.has_state && !runs_.has_outputs);
  }

  template <class Key, class Accepts>
  void pair_within(Key key, Accepts accepts) {
    Queues of_b;
    for (const Index node : sinks_[kB]) of_b.push(key(kB, runs_[kB].value_of(node)), node);
    for (const Index a : sinks_[kA]) {
      if (!pairing_.is_alone(kA, a)) continue;
      Index best = kNone;
      double best_score = -1;
      const auto consider = [&](Index b) {
        const Pair values{runs_[kA].value_of(a), runs_[kB].value_of(b)};
        if (!accepts(values)) return;
        const double score = surroundings_.likeness_before({a, b}) +
                             (are_both_new(values) || pairing_.one_derives_from_other(values) ? 0.25 : 0);
        if (score > best_score) std::tie(best, best_score) = std::pair(b, score);
      };
      of_b.visit(
          key(kA, runs_[kA].value_of(a)), kSinkCandidates, [&](Index b) { return pairing_.is_alone(kB, b); }, consider);
      if (best == kNone) continue;
      pairing_.join({a, best});
      paired_[kA].push_back(a);
      paired_[kB].push_back(best);
      has_paired_ = true;
    }
  }

  Pairing& pairing_;
  const Runs& runs_;
  const Surroundings& surroundings_;
  Role role_;
  std::array<std::vector<Index>, 2> sinks_, paired_;
  bool has_paired_ = false;
};

}  // namespace

void pair_backwards(Pairing& pairing, const StepNodes& step) {
  std::vector<Pair> to_visit;
  for (Index node = step.begin[kA]; node < step.end[kA]; ++node) {
    if (pairing.is_alone(kA, node)) continue;
    for (to_visit.push_back({node, pairing.partner(kA, node)}); !to_visit.empty();) {
      const Pair nodes = to_visit.back();
      to_visit.pop_back();
      for (const Pair values : pairing.mismatches(nodes)) {
        if (const std::optional<Pair> producers = producers_to_pair(pairing, values)) {
          pairing.join(*producers);
          to_visit.push_back(*producers);
        }
      }
    }
  }
}

bool pair_leftover_sinks(Pairing& pairing, const Surroundings& surroundings, const StepNodes& step) {
  bool has_paired = false;
  for (const Role role : {Role::State, Role::Output, Role::Variable}) {
    has_paired = LeftoverSinks(pairing, surroundings, step, role).pair_all() || has_paired;
  }
  return has_paired;
}

}  // namespace samebits::trace
