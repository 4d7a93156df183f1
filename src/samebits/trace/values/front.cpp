#include "samebits/trace/values/front.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "samebits/trace/values/family.h"
#include "samebits/trace/values/inner_values.h"
#include "samebits/trace/values/tensors.h"

namespace samebits::trace {
namespace {

constexpr std::size_t kMostResults = 16;  // that are walked from
constexpr std::size_t kStepsAhead = 12;   // computing ops past the root that count as near
constexpr std::size_t kMostNearby = 96;
constexpr std::size_t kMostSampledElements = std::size_t{1} << 27;
constexpr std::size_t kFewestInPart = 2;
constexpr std::size_t kMostCleared = 64;
constexpr std::size_t kMostFollowed = 24;  // ops after one that may be cleared

bool lies_within(const Range& part, const Range& whole, double limit) {
  const double slack = (limit + kSlackOfStatistics) * whole.magnitude();
  return part.min < part.max && part.min >= whole.min - slack && part.max <= whole.max + slack;
}

}  // namespace

Front::Front(Agreement& agreement, Side side, std::vector<Index> results, double limit)
    : agreement_(agreement), side_(side), results_(std::move(results)), limit_(limit) {
  results_.resize(std::min(results_.size(), kMostResults));
  walk();
}

Front::Standing Front::standing_among_samples(Index value) {
  const Range range = agreement_.range(side_, value);
  const auto count = static_cast<std::size_t>(run().values[value].count);
  std::optional<Grid> grid, mask;
  const auto load = [&] {
    if (!grid) grid = agreement_.load(side_, value).value_or(Grid());
    if (!mask) mask = grid->is_two_valued() ? grid->unbroadcast() : Grid();
  };
  std::map<std::size_t, std::set<std::int64_t>> slices;  // of this value, by their size
  std::set<std::size_t> has_inner_slice;
  const Index maker = run().values[agreement_.before_rearranging(side_, value)].producer;
  const bool is_pooled = family_of_op(agreement_.runs(), side_, maker) == Family::Pool;
  Standing best = Standing::None;
  for (const Sample& sample : samples_) {
    const std::size_t size = sample.grid.numbers.size();
    const bool has_one_range = range.distance(sample.range) <= limit_ + kSlackOfStatistics;
    if (is_pooled && size == count && sample.range.min == 0 && range.min < 0) {
      // ReLU may come before max pooling or after it.
      load();
      Grid rectified = *grid;
      for (double& number : rectified.numbers) number = std::max(number, 0.0);
      if (distance_by_axes(rectified, sample.grid, limit_) <= limit_) return Standing::Inner;
    } else if (has_one_range) {
      load();
      if (distance_by_axes(size == count ? *grid : *mask, sample.grid, limit_) <= limit_) return Standing::Inner;
    } else if (count >= kFewestInPart && size > count && lies_within(range, sample.range, limit_)) {
      load();
      if (find_slice(*grid, range.magnitude(), sample.grid, limit_) ||
          is_stretch_of(*grid, range.magnitude(), sample.grid, limit_))
        best = std::max(best, sample.is_inner ? Standing::Inner : Standing::Part);
    } else if (size >= kFewestInPart && size < count && count % size == 0 && lies_within(sample.range, range, limit_)) {
      load();
      const std::optional<Slice> slice = find_slice(sample.grid, sample.range.magnitude(), *grid, limit_);
      if (slice) slices[size].insert(slice->index);
      if (slice && sample.is_inner) has_inner_slice.insert(size);
    }
  }
  for (const auto& [size, indices] : slices) {
    if (indices.size() * size == count)
      best = std::max(best, has_inner_slice.contains(size) ? Standing::Inner : Standing::Part);
  }
  return best;
}

Front::Standing Front::standing(Index value) {
  if (value == kNone) return Standing::None;
  if (agreement_.find(side_, value, limit_)) return Standing::Whole;
  if (agreement_.is_noise(side_, value) || cleared_.contains(run().values[value].producer)) return Standing::Inner;
  if (samples_.empty()) return Standing::None;
  const auto [entry, is_new] = standings_.try_emplace(value);
  if (is_new) entry->second = standing_among_samples(value);
  return entry->second;
}

Index Front::main_operand(Index op) const {
  const std::span<const Index> operands = run().operands(op);
  const auto weight = [&](Index value) { return std::pair(agreement_.depth(side_, value), run().values[value].count); };
  const auto found =
      std::max_element(operands.begin(), operands.end(), [&](Index x, Index y) { return weight(x) < weight(y); });
  return found != operands.end() ? *found : kNone;
}

// Whether the value is one that agrees, only moved or multiplied by a number. Ports do both in their own ways.
bool Front::is_only_restyled(Index value) {
  for (std::size_t steps = 0; steps < kStepsAhead && !agrees(value); ++steps) {
    const Index op = run().values[value].producer;
    const Node& node = run().nodes[op];
    const bool is_scaling = node.operand_count == 1 && family_of_op(agreement_.runs(), side_, op) == Family::Scale;
    if (node.operand_count == 0 || (node.role != Role::Move && !is_scaling)) return false;
    value = run().operands(op)[0];
  }
  return agrees(value);
}

// The operand to walk back to: one that already disagrees with the other run. kNone if the disagreement starts here.
Index Front::next_operand(Index op) {
  const Index main = main_operand(op);
  // A much shorter chain prepares a weight or a mask, in which the two programs may differ for good reasons.
  const auto is_on_main_line = [&](Index value) {
    return 2 * agreement_.depth(side_, value) >= agreement_.depth(side_, main) ||
           run().nodes[op].phase == Phase::Update;
  };
  const auto rank = [&](Index value) { return std::pair(!is_only_restyled(value), agreement_.depth(side_, value)); };
  Index best = kNone;
  bool goes_on = false;
  for (const Index operand : run().operands(op)) {
    if (agrees(operand)) continue;
    goes_on = goes_on || is_on_main_line(operand);
    // Both factors of a product may be activations, however unlike their depths.
    const bool is_factor =
        family_of_op(agreement_.runs(), side_, op) == Family::Product && agreement_.depth(side_, operand) > 1;
    if ((is_on_main_line(operand) || (is_factor && is_only_restyled(main))) &&
        (best == kNone || rank(operand) > rank(best)))
      best = operand;
  }
  return goes_on ? best : kNone;
}

std::vector<Index> Front::walk_from(Index value) {
  std::vector<Index> path;
  for (; value != kNone; value = next_operand(path.back())) path.push_back(run().values[value].producer);
  std::reverse(path.begin(), path.end());
  return path;
}

// Whether all of the op's result goes into an array that the other run has too, up to rounding. The op is then right,
// although the other run does without it.
bool Front::leads_to_agreement(Index op) {
  if (run().nodes[op].operand_count == 0) return false;
  std::vector<Index> ops{op};
  for (std::size_t next = 0; next < ops.size(); ++next) {
    for (const Index user : run().users(ops[next]).first(std::min(run().users(ops[next]).size(), kMostFollowed))) {
      const Node& node = run().nodes[user];
      if (node.output_count == 0 || node.phase != run().nodes[op].phase || ops.size() == kMostFollowed) continue;
      const Slot& result = run().values[node.first_output];
      const bool selects = node.role == Role::Move && result.count < run().values[run().operands(user)[0]].count;
      if (selects || std::find(ops.begin(), ops.end(), user) != ops.end()) continue;
      ops.push_back(user);
      const Range range = agreement_.range(side_, node.first_output);
      if (node.role != Role::Compute || !is_floating(result) || range.min == range.max) continue;
      const std::optional<Match> match = agreement_.find(side_, node.first_output, limit_);
      if (match && !match->is_shuffled && match->distance <= 2 * rounding_of(result.type)) return true;
    }
  }
  return false;
}

void Front::walk() {
  do {
    // A result that agrees with something, as a weight does that was not trained, is only a last resort.
    std::pair<bool, Index> best{true, kNone};
    for (const Index result : results_) {
      std::vector<Index> path = walk_from(result);
      const std::pair rank(agrees(result), path.front());
      if (rank < best) std::tie(best, path_) = std::pair(rank, std::move(path));
    }
  } while (path_.size() > 1 && cleared_.size() < kMostCleared && leads_to_agreement(root()) &&
           cleared_.insert(root()).second);
}

std::vector<Index> Front::nearby() {
  std::vector<Index> ops;
  std::size_t computing = 0;
  for (std::size_t i = 0; i < path_.size() && computing < kStepsAhead && ops.size() < kMostNearby; ++i) {
    ops.push_back(path_[i]);
    if (run().nodes[path_[i]].role != Role::Move) ++computing;
  }
  // With the branches that join the path there, such as the keys beside the queries.
  std::unordered_set<Index> seen(ops.begin(), ops.end());
  for (std::size_t next = 0; next < ops.size() && ops.size() < kMostNearby; ++next) {
    for (const Index operand :
         run().operands(ops[next]).first(std::min(run().operands(ops[next]).size(), kMostNearby))) {
      const Index maker = run().values[operand].producer;
      if (!agreement_.find(side_, operand, limit_) && seen.insert(maker).second) ops.push_back(maker);
    }
  }
  return ops;
}

void Front::add_sample(Grid grid, bool is_inner) {
  if (sampled_elements_ + grid.numbers.size() > kMostSampledElements) return;
  sampled_elements_ += grid.numbers.size();
  const Range range = grid.range();
  samples_.push_back({std::move(grid), range, is_inner});
}

bool Front::learn_from(Front& others) {
  const Side side = others.side();
  const Runs& runs = agreement_.runs();
  const auto is_new = [](std::vector<Index>& seen, Index item) {
    if (std::find(seen.begin(), seen.end(), item) != seen.end()) return false;
    seen.push_back(item);
    return true;
  };
  for (const Index op : others.nearby()) {
    if (!is_new(sampled_ops_, op)) continue;
    std::vector<Index> values(runs[side].operands(op).begin(), runs[side].operands(op).end());
    values.resize(std::min(values.size(), kMostNearby));
    for (Index i = 0; i < runs[side].nodes[op].output_count; ++i)
      values.push_back(runs[side].nodes[op].first_output + i);
    for (Index value : values) {
      value = agreement_.before_rearranging(side, value);
      const auto count = static_cast<std::size_t>(runs[side].values[value].count);
      if (count > kMostSampledElements / 16 || !is_new(sampled_contents_, runs.content(side, value))) continue;
      std::optional<Grid> grid = agreement_.load(side, value);
      if (!grid) continue;
      for (Grid& form : forms_of_mask(*grid)) add_sample(std::move(form), true);
      add_sample(std::move(*grid), false);
    }
    // A norm and a loss have inner values that depend on their weights or labels alone.
    const Index main = others.main_operand(op);
    const Family family = family_of_op(runs, side, op);
    if (main == kNone || !(family == Family::Norm || family == Family::Softmax || others.is_only_restyled(main))) {
      sampled_ops_.pop_back();
      continue;
    }
    for (Grid& inner : inner_values(agreement_, side, op)) add_sample(std::move(inner), true);
  }
  std::erase_if(standings_, [](const auto& entry) { return entry.second == Standing::None; });
  const Index before = root();
  walk();
  return root() != before;
}

}  // namespace samebits::trace
