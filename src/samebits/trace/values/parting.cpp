#include "samebits/trace/values/parting.h"

#include <algorithm>

namespace samebits::trace {
namespace {

constexpr int kMostRounds = 8;
// Rounding errors of a deep model stay below this many of one op's.
constexpr double kRoundingsInModel = 8;
// A result this much further off than its operands did not merely inherit their difference.
constexpr double kJump = 30;
constexpr std::size_t kLongestStretch = 12;  // computing ops
constexpr std::int64_t kMostMeasuredElements = std::int64_t{1} << 23;

class Fronts {
 public:
  Fronts(Agreement& agreement, const std::array<std::vector<Index>, 2>& results, double limit)
      : agreement_(agreement),
        runs_(agreement.runs()),
        limit_(limit),
        fronts_{Front(agreement, kA, results[kA], limit), Front(agreement, kB, results[kB], limit)} {
    for (int round = 0; round < kMostRounds; ++round) {
      const bool has_a_moved = fronts_[kA].learn_from(fronts_[kB]);
      if (!fronts_[kB].learn_from(fronts_[kA]) && !has_a_moved) break;
    }
  }

  Parting parting() {
    Parting parting;
    find_agreed(parting);
    for (const bool stops_at_residual : {true, false}) {
      if (!parting.differing) find_differing({stretch(kA, stops_at_residual), stretch(kB, stops_at_residual)}, parting);
    }
    for (const Side side : kSides) {
      parting.roots[side] = fronts_[side].root();
      parting.blame[side] = find_blame(agreement_, fronts_[side], fronts_[other(side)], limit_);
      parting.between[side] = ops_between(side, parting);
    }
    return parting;
  }

 private:
  // The last value on the main line that agrees as a whole. Of the two runs' the later one is taken.
  void find_agreed(Parting& parting) {
    for (const Side side : kSides) {
      Front& front = fronts_[side];
      Index value = front.main_operand(front.root());
      // A single number that agrees shows little.
      while (value != kNone &&
             (front.standing(value) != Front::Standing::Whole || runs_[side].values[value].count == 1)) {
        value = front.main_operand(runs_[side].values[value].producer);
      }
      const std::optional<Match> match = value != kNone ? agreement_.find(side, value, limit_) : std::nullopt;
      if (!match) continue;
      const Pair values = pair_of(side, agreement_.before_rearranging(side, value),
                                  agreement_.before_rearranging(other(side), match->value));
      if (parting.agreed && agreement_.depth(kA, values[kA]) <= agreement_.depth(kA, (*parting.agreed)[kA])) continue;
      parting.agreed = values;
      parting.agreed_distance = match->distance;
    }
  }

  // The results of the path's first computing ops. A residual connection adds the same large value in both runs, which
  // makes later results look closer than they are.
  std::vector<Index> stretch(Side side, bool stops_at_residual) {
    std::vector<Index> values;
    for (const Index op : fronts_[side].path()) {
      const Node& node = runs_[side].nodes[op];
      if (node.output_count == 0 || (node.role == Role::Move && !values.empty())) continue;
      const auto is_residual = [&](Index operand) {
        return runs_[side].values[operand].count == runs_[side].values[node.first_output].count &&
               2 * agreement_.depth(side, operand) > agreement_.depth(side, node.first_output) &&
               fronts_[side].agrees(operand);
      };
      const std::span<const Index> operands = runs_[side].operands(op);
      if (stops_at_residual && !values.empty() && node.algebra == Algebra::Add &&
          std::any_of(operands.begin(), operands.end(), is_residual))
        break;
      values.push_back(node.first_output);
      if (values.size() == kLongestStretch) break;
    }
    return values;
  }

  // The earliest results of the two paths that are nearly as alike as any.
  void find_differing(const std::array<std::vector<Index>, 2>& stretches, Parting& parting) {
    struct Candidate {
      std::size_t lateness;
      double distance;
      Pair values;
    };
    std::vector<Candidate> candidates;
    std::vector<std::optional<Grid>> of_b;
    const auto load = [&](Side side, Index value) {
      return runs_[side].values[value].count <= kMostMeasuredElements ? agreement_.load(side, value) : std::nullopt;
    };
    for (const Index b : stretches[kB]) of_b.push_back(load(kB, b));
    double least = kFar;
    for (std::size_t i = 0; i < stretches[kA].size(); ++i) {
      const std::optional<Grid> a = load(kA, stretches[kA][i]);
      for (std::size_t j = 0; a && j < of_b.size(); ++j) {
        if (!of_b[j] || a->numbers.size() != of_b[j]->numbers.size()) continue;
        double distance = distance_by_axes(*a, *of_b[j], std::min(0.5, kJump * least));
        if (distance == kFar) distance = distance_in_order(*a, *of_b[j], kFar);
        if (distance <= limit_) continue;
        least = std::min(least, distance);
        candidates.push_back({i + j, distance, {stretches[kA][i], stretches[kB][j]}});
      }
    }
    std::stable_sort(candidates.begin(), candidates.end(),
                     [](const Candidate& x, const Candidate& y) { return x.lateness < y.lateness; });
    const auto found = std::find_if(candidates.begin(), candidates.end(),
                                    [&](const Candidate& x) { return x.distance <= kJump * least; });
    if (found == candidates.end()) return;
    parting.differing = found->values;
    parting.differing_distance = found->distance;
  }

  // The op that made the value, before all that only moved it.
  Index source_of(Side side, Index value) const {
    const Run& run = runs_[side];
    Index op = run.values[value].producer;
    for (std::size_t i = 0; i < kMostBetween && run.nodes[op].role == Role::Move && run.nodes[op].operand_count > 0;
         ++i) {
      op = run.values[run.operands(op)[0]].producer;
    }
    return op;
  }

  // From the op after the agreed value to the one that makes the differing value, with the blamed op and its way there.
  std::vector<Index> ops_between(Side side, const Parting& parting) {
    Front& front = fronts_[side];
    const Run& run = runs_[side];
    std::vector<Index> ops{parting.blame[side].op};
    const Index last = parting.differing ? run.values[(*parting.differing)[side]].producer : front.root();
    for (const Index op : front.path()) {
      if (op <= last) ops.push_back(op);
    }
    const Index first = parting.agreed ? run.values[(*parting.agreed)[side]].producer : front.root();
    const Index depth = parting.agreed ? agreement_.depth(side, (*parting.agreed)[side]) : 0;
    // Whatever else these ops take, back to where it was loaded or agreed.
    for (std::size_t next = 0; next < ops.size() && ops.size() < kMostBetween; ++next) {
      for (const Index operand : run.operands(ops[next])) {
        const Index maker = run.values[operand].producer;
        const Node& node = run.nodes[maker];
        // Reading a file is no part of it.
        const bool is_move = node.role == Role::Move && node.site != run.nodes[source_of(side, operand)].site;
        const bool is_later = maker > first && agreement_.depth(side, operand) > depth;
        if (run.nodes[maker].operand_count == 0 || std::find(ops.begin(), ops.end(), maker) != ops.end()) continue;
        if (ops.size() < kMostBetween && (is_move || is_later || !front.agrees(operand))) ops.push_back(maker);
      }
    }
    std::sort(ops.begin(), ops.end());
    ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
    return ops;
  }

  static constexpr std::size_t kMostBetween = 128;

  Agreement& agreement_;
  Runs& runs_;
  double limit_;
  std::array<Front, 2> fronts_;
};

// The number from which the step's only backward pass starts, or kNone.
Index loss_in(const Run& run, std::uint64_t step) {
  Index loss = kNone;
  std::size_t passes = 0;
  for (Index op = run.begin_of(step) + 1, end = run.begin_of(step + 1); op < end; ++op) {
    const Node &before = run.nodes[op - 1], &node = run.nodes[op];
    if (passes == 0 && before.role == Role::Compute && before.output_count > 0) loss = before.first_output;
    if (node.phase == Phase::Backward && before.phase != Phase::Backward) ++passes;
  }
  return passes == 1 && loss != kNone && run.values[loss].count == 1 ? loss : kNone;
}

}  // namespace

std::optional<Parting> find_parting(Agreement& agreement, const Results& results, double rtol) {
  std::array<std::vector<Index>, 2> values;
  for (const Results::Conflict& conflict : results.conflicts) {
    if (conflict.step != results.conflicts.front().step) break;
    if (conflict.values[kA] == kNone || conflict.values[kB] == kNone) continue;
    for (const Side side : kSides) values[side].push_back(conflict.values[side]);
  }
  if (values[kA].empty()) return std::nullopt;
  const Runs& runs = agreement.runs();
  Parting parting = Fronts(agreement, values, rtol).parting();
  // A loss that is read only after its step, or never, still comes before the gradients that it spoils.
  const std::uint64_t step = results.conflicts.front().step;
  const Pair losses{loss_in(runs[kA], step), loss_in(runs[kB], step)};
  const auto is_forward = [&](Side side) { return runs[side].nodes[parting.roots[side]].phase != Phase::Backward; };
  if (!on_both_sides(is_forward) && losses[kA] != kNone && losses[kB] != kNone &&
      !on_both_sides([&](Side side) { return agreement.find(side, losses[side], rtol).has_value(); })) {
    for (const Side side : kSides) values[side].insert(values[side].begin(), losses[side]);
    parting = Fronts(agreement, values, rtol).parting();
  }
  for (const Side side : kSides) {
    const auto maker = [&](Side own, std::size_t i) { return runs[own].values[values[own][i]].producer; };
    for (std::size_t i = 0; i < values[side].size() && runs[side].nodes[parting.roots[side]].phase == Phase::Update;
         ++i) {
      if (runs[side].nodes[maker(side, i)].phase != Phase::Update ||
          agreement.depth(other(side), values[other(side)][i]) > 0)
        continue;
      Parting untrained;
      untrained.blame[side] = {maker(side, i), Blame::Reason::Training};
      untrained.blame[other(side)] = {maker(other(side), i)};
      return untrained;
    }
  }
  // A small slip can stay within the tolerance for some layers. If the last agreeing values are already further apart
  // than rounding explains, search again with a tighter tolerance.
  for (int round = 0; round < kMostRounds && parting.agreed && parting.differing_distance; ++round) {
    const double rounding = std::max(rounding_of(runs[kA].values[(*parting.agreed)[kA]].type),
                                     rounding_of(runs[kB].values[(*parting.agreed)[kB]].type));
    const double floor = kRoundingsInModel * rounding;
    if (parting.agreed_distance <= floor || *parting.differing_distance > kJump * parting.agreed_distance) break;
    parting = Fronts(agreement, values, std::max(floor / 2, parting.agreed_distance / kJump)).parting();
    parting.has_grown = true;
  }
  return parting;
}

}  // namespace samebits::trace
