#include "samebits/trace/values/results.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "samebits/trace/difference.h"

namespace samebits::trace {
namespace {

// A leftover output is measured against at most this many of the other run's.
constexpr std::size_t kMostOutputsTried = 8;
// Variables of other names stand for each other if they are this near.
constexpr double kFarthestVariables = 0.05;

class ResultComparer {
 public:
  ResultComparer(const Analysis& analysis, Agreement& agreement, double rtol, bool one_program)
      : analysis_(analysis), agreement_(agreement), runs_(agreement.runs()), rtol_(rtol), one_program_(one_program) {}

  Results compare() {
    for (std::uint64_t step = runs_.detail.first; step < std::min(runs_.whole_steps, runs_.detail.end); ++step) {
      compare_outputs(step);
      compare_training(step);
      compare_variables(step);
    }
    return std::move(results_);
  }

 private:
  const Slot& slot(Side side, Index value) const { return runs_[side].values[value]; }

  // Elements in another order of axes count only if the shapes show it.
  std::optional<double> distance_of(Pair values) {
    if (runs_.equal(values)) return 0;
    if (slot(kA, values[kA]).count != slot(kB, values[kB]).count) return kFar;
    const std::optional<Difference> difference = measure(runs_, values);
    if (!difference) return std::nullopt;
    if (difference->relative <= limit_for(values)) return difference->relative;
    const std::optional<Grid> a = agreement_.load(kA, values[kA]), b = agreement_.load(kB, values[kB]);
    if (!a || !b || a->shape == b->shape) return difference->relative;
    return std::min(difference->relative, distance_by_axes(*a, *b, difference->relative));
  }

  double limit_for(Pair values) const {
    return is_floating(slot(kA, values[kA])) || is_floating(slot(kB, values[kB])) ? rtol_ : 0;
  }

  // Takes the two values for one result if they agree.
  bool accept(Pair values) {
    const std::optional<double> distance = distance_of(values);
    results_.lacks_elements = results_.lacks_elements || !distance;
    if (!distance || *distance > limit_for(values)) return false;
    note_agreement(values[kA]);
    results_.outputs.push_back({{Named{values[kA]}, Named{values[kB]}}, distance});
    return true;
  }

  void reject(Pair values, std::uint64_t step) {
    results_.conflicts.push_back({values, step});
    // Integers that differ by little are apart all the same.
    const std::optional<double> distance = distance_of(values);
    results_.outputs.push_back({{Named{values[kA]}, Named{values[kB]}}, distance <= rtol_ ? kFar : distance});
  }

  void note_agreement(Index value_of_a) {
    results_.has_agreement = results_.has_agreement || agreement_.depth(kA, value_of_a) > 0;
  }

  struct BackwardPasses {
    std::size_t count = 0;
    std::unordered_set<std::uint64_t> sites;  // of the forward ops that they go through
  };

  const BackwardPasses& backward_passes_in(Side side, Index step) {
    const auto [entry, is_new] = backward_passes_[side].try_emplace(step);
    const Run& run = runs_[side];
    for (Index op = run.begin_of(step) + 1, end = is_new ? run.begin_of(step + 1) : 0; op < end; ++op) {
      if (run.nodes[op].phase != Phase::Backward) continue;
      entry->second.count += run.nodes[op - 1].phase != Phase::Backward ? 1 : 0;
      entry->second.sites.insert(run.nodes[op].site);
    }
    return entry->second;
  }

  // Training runs may each log a number of their own. The losses that they train on must agree, unless they split the
  // batch in other ways.
  bool are_asides(Pair sinks) {
    if (!analysis_.is_during_training(sinks)) return false;
    const Pair makers = runs_.producers(values_of(sinks));
    const auto passes = [&](Side side) -> auto& { return backward_passes_in(side, analysis_.node(side, makers).step); };
    const auto is_loss = [&](Side side) { return passes(side).sites.contains(analysis_.node(side, makers).site); };
    return passes(kA).count != passes(kB).count ||
           (analysis_.are_own_logs(sinks) && (one_program_ || !on_both_sides(is_loss)));
  }

  Pair values_of(Pair sinks) const { return {runs_[kA].value_of(sinks[kA]), runs_[kB].value_of(sinks[kB])}; }

  // A library reads flags and sizes for itself, which another program has no reason to.
  bool is_result(Side side, Index sink) const {
    return one_program_ || !analysis_.node(side, sink).is_in_library ||
           is_floating(slot(side, runs_[side].value_of(sink)));
  }

  // Takes out each of A's sinks for which `takes` is true with one of B's first few of the same key, and that one too.
  template <class Key, class Takes>
  static void pair_off(std::array<std::vector<Index>, 2>& left, Key key, Takes takes) {
    std::multimap<std::uint64_t, Index> of_b;
    for (const Index b : left[kB]) of_b.emplace(key(kB, b), b);
    std::erase_if(left[kA], [&](Index a) {
      auto [candidate, end] = of_b.equal_range(key(kA, a));
      for (std::size_t tried = 0; candidate != end && tried < kMostOutputsTried; ++candidate, ++tried) {
        if (!takes(Pair{a, candidate->second})) continue;
        of_b.erase(candidate);
        return true;
      }
      return false;
    });
    left[kB].clear();
    for (const auto& entry : of_b) left[kB].push_back(entry.second);
    std::sort(left[kB].begin(), left[kB].end());
  }

  // One run may read a loss in parts, and add or average them itself.
  void pair_off_sum(std::array<std::vector<Index>, 2>& left) {
    const auto is_number = [&](Side side, Index sink) {
      const Slot& read = slot(side, runs_[side].value_of(sink));
      return read.count == 1 && is_floating(read) && runs_.statistics(side, runs_[side].value_of(sink)).not_finite == 0;
    };
    std::array<double, 2> sums{}, counts{};
    for (const Side side : kSides) {
      for (const Index sink : left[side]) {
        if (!is_number(side, sink)) continue;
        sums[side] += runs_.statistics(side, runs_[side].value_of(sink)).mean;
        ++counts[side];
      }
    }
    const auto agree = [&](double x, double y) {
      return std::abs(x - y) <= rtol_ * std::max(std::abs(x), std::abs(y));
    };
    if (std::min(counts[kA], counts[kB]) != 1 || counts[kA] == counts[kB]) return;
    if (!agree(sums[kA], sums[kB]) && !agree(sums[kA] / counts[kA], sums[kB] / counts[kB])) return;
    results_.has_agreement = true;
    for (const Side side : kSides) std::erase_if(left[side], [&](Index sink) { return is_number(side, sink); });
  }

  // Statements may be reordered, but not the values that one line reads.
  void check_order(std::vector<Pair> agreeing, std::uint64_t step) {
    std::sort(agreeing.begin(), agreeing.end());
    for (std::size_t i = 1; i < agreeing.size(); ++i) {
      const Pair first = agreeing[i - 1], second = agreeing[i], in_order = values_of({first[kA], second[kB]});
      const auto is_one_line = [&](Side side) {
        return analysis_.node(side, first).site == analysis_.node(side, second).site;
      };
      const bool are_swapped =
          second[kB] < first[kB] && analysis_.node(kA, first).site != 0 && on_both_sides(is_one_line);
      if (are_swapped && distance_of(in_order) > limit_for(in_order)) reject(in_order, step);
    }
  }

  void compare_outputs(std::uint64_t step) {
    std::array<std::vector<Index>, 2> left;
    for (const Side side : kSides) {
      for (Index op = runs_[side].begin_of(step), end = runs_[side].begin_of(step + 1); op < end; ++op) {
        if (analysis_.node(side, op).role == Role::Output && is_result(side, op)) left[side].push_back(op);
      }
    }
    const auto by_partner = [&](Side side, Index sink) -> std::uint64_t {
      return side == kB ? sink : analysis_.pairing.partner(kA, sink);
    };
    const auto by_size = [&](Side side, Index sink) {
      const Slot& read = slot(side, runs_[side].value_of(sink));
      return mix(static_cast<std::uint64_t>(read.count), is_floating(read) ? 1 : 0);
    };
    std::vector<Pair> agreeing;
    const auto agree = [&](Pair sinks) {
      if (!accept(values_of(sinks))) return false;
      agreeing.push_back(sinks);
      return true;
    };
    const auto conflict = [&](Pair sinks) {
      if (!are_asides(sinks)) reject(values_of(sinks), step);
      return true;
    };
    const auto are_both_new = [&](Pair sinks) {
      return on_both_sides([&](Side side) { return !agreement_.find(side, values_of(sinks)[side], rtol_); });
    };
    pair_off(left, by_partner, agree);
    pair_off_sum(left);
    if (one_program_) pair_off(left, by_partner, conflict);
    pair_off(left, by_size, agree);
    check_order(agreeing, step);
    for (const auto& [side, read] : analysis_.extra_reads(step)) {
      if (std::binary_search(left[side].begin(), left[side].end(), read))
        results_.extra_reads.push_back(finding_of_extra_read(analysis_, side, read));
    }
    pair_off(left, by_size, conflict);
    pair_off(left, by_partner, [&](Pair sinks) { return are_both_new(sinks) && conflict(sinks); });
  }

  void judge(const std::vector<Couple>& couples, std::uint64_t step, bool needs_counterpart) {
    for (const Couple& couple : couples) {
      if (couple.has_both()) {
        results_.lacks_elements = results_.lacks_elements || !couple.distance;
        if (couple.distance && *couple.distance <= rtol_) {
          note_agreement(couple.tensors[kA].value);
        } else {
          results_.conflicts.push_back({couple.values(), step});
        }
        continue;
      }
      // A counter, a frozen weight or a table that the other program computes anew is no difference.
      const Side side = couple.tensors[kA].value != kNone ? kA : kB;
      const Slot& lone = slot(side, couple.tensors[side].value);
      const bool is_trained = analysis_.node(side, lone.producer).phase == Phase::Update && lone.count > 1;
      if (needs_counterpart && is_trained && !agreement_.find(side, couple.tensors[side].value, rtol_)) {
        results_.conflicts.push_back({couple.values(), step});
      }
    }
  }

  void compare_training(std::uint64_t step) {
    TensorMatcher matcher(runs_, rtol_, {of_step(runs_[kA].gradients, step), of_step(runs_[kB].gradients, step)});
    judge(matcher.match_gradients(), step, false);
    judge(matcher.match({of_step(runs_[kA].state, step), of_step(runs_[kB].state, step)}), step, true);
    // The final weights were judged with the last step, unless the program has changed them since.
    std::vector<Couple> weights = matcher.match({of_step(runs_[kA].weights, step), of_step(runs_[kB].weights, step)});
    std::erase_if(weights, [&](const Couple& couple) {
      const auto is_old = [&](Side side) { return analysis_.node(side, runs_.producers(couple.values())).step < step; };
      return (!runs_.has_state && !runs_.train_without_steps()) || !couple.has_both() || on_both_sides(is_old);
    });
    judge(weights, step, false);
  }

  // The other run's variable that `a` stands for, or kNone.
  Index counterpart_of(const Named& a, const std::unordered_map<Index, Index>& by_label,
                       const std::multimap<std::int64_t, Index>& by_count) {
    const bool has_better_evidence = runs_.has_state || runs_.has_outputs;
    const Index partner = analysis_.pairing.partner(kA, a.sink);
    if (partner != kNone && (one_program_ || !has_better_evidence)) return runs_[kB].value_of(partner);
    if (by_label.contains(a.label)) return by_label.at(a.label);
    if (one_program_ || slot(kA, a.value).count == 1 || agreement_.depth(kA, a.value) == 0) return kNone;
    auto [candidate, end] = by_count.equal_range(slot(kA, a.value).count);
    for (std::size_t tried = 0; candidate != end && tried < kMostOutputsTried; ++candidate, ++tried) {
      if (agreement_.range(kA, a.value).distance(agreement_.range(kB, candidate->second)) > kFarthestVariables)
        continue;
      const std::optional<Grid> x = agreement_.load(kA, a.value), y = agreement_.load(kB, candidate->second);
      if (x && y && distance_by_axes(*x, *y, kFarthestVariables) <= kFarthestVariables) return candidate->second;
    }
    return kNone;
  }

  // Programs leave all sorts in their variables. Two conflict only if they stand for each other and are both new.
  void compare_variables(std::uint64_t step) {
    std::unordered_map<Index, Index> by_label;
    std::multimap<std::int64_t, Index> by_count;
    for (const Named& b : of_step(runs_[kB].variables, step)) {
      by_label.try_emplace(b.label, b.value);
      if (agreement_.depth(kB, b.value) > 0) by_count.emplace(slot(kB, b.value).count, b.value);
    }
    for (const Named& a : of_step(runs_[kA].variables, step)) {
      // The last step's gradients and what led to them were judged with that step.
      if (analysis_.node(kA, slot(kA, a.value).producer).step < step) continue;
      const Pair values{a.value, counterpart_of(a, by_label, by_count)};
      if (values[kB] == kNone || slot(kA, values[kA]).count != slot(kB, values[kB]).count) continue;
      const auto is_new = [&](Side side) {
        const std::optional<Match> match = agreement_.find(side, values[side], rtol_);
        return !match || (match->is_shuffled && runs_.shape(kA, values[kA]) == runs_.shape(kB, values[kB]));
      };
      if (!accept(values) && on_both_sides(is_new)) reject(values, step);
    }
  }

  const Analysis& analysis_;
  Agreement& agreement_;
  Runs& runs_;
  double rtol_;
  bool one_program_;
  Results results_;
  std::array<std::unordered_map<Index, BackwardPasses>, 2> backward_passes_;  // by step
};

}  // namespace

Results compare_results(const Analysis& analysis, Agreement& agreement, double rtol, bool one_program) {
  return ResultComparer(analysis, agreement, rtol, one_program).compare();
}

}  // namespace samebits::trace
