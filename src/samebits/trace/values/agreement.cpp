#include "samebits/trace/values/agreement.h"

#include <algorithm>
#include <cmath>

#include "samebits/trace/values/tensors.h"

namespace samebits::trace {
namespace {

constexpr std::size_t kMostScanned = 64;  // on either side of a value's place in the index
constexpr std::size_t kMostMeasured = 4;
constexpr int kLongestRearrangement = 16;
constexpr int kLongestNoise = 3;  // ops after a gradient
// Sorted, the elements of two unrelated tensors of one distribution come close too.
constexpr double kLoosestForSets = 1e-3;
constexpr std::size_t kMostViews = 32;

}  // namespace

Agreement::Agreement(Runs& runs) : runs_(runs) {
  for (const Side side : kSides) {
    const Run& run = runs[side];
    depth_[side].resize(run.nodes.size());
    std::vector<bool> is_listed(runs.content_count());
    for (Index op = 0; op < run.nodes.size(); ++op) {
      const Node& node = run.nodes[op];
      for (const Index operand : run.operands(op)) depth_[side][op] = std::max(depth_[side][op], depth(side, operand));
      if (node.role == Role::Compute || node.role == Role::Opaque) ++depth_[side][op];
      // A trained weight is as good as a source again.
      if (node.phase == Phase::Update) depth_[side][op] = std::min<Index>(depth_[side][op], 1);
      for (Index value = node.first_output; value < node.first_output + node.output_count; ++value) {
        if (is_listed[runs.content(side, value)] || before_rearranging(side, value) != value) continue;
        is_listed[runs.content(side, value)] = true;
        by_count_[side][run.values[value].count].second.push_back({0, value});
      }
    }
  }
}

Index Agreement::before_rearranging(Side side, Index value) const {
  const Run& run = runs_[side];
  for (int moves = 0; moves < kLongestRearrangement; ++moves) {
    const Index op = run.values[value].producer;
    if (run.nodes[op].role != Role::Move || run.nodes[op].operand_count != 1) break;
    const Index operand = run.operands(op)[0];
    if (run.values[operand].count != run.values[value].count) break;
    value = operand;
  }
  return value;
}

double Agreement::noise_in(Side side, Index step) {
  const auto [entry, is_new] = noise_[side].try_emplace(step);
  // Among the gradients as the backward pass leaves them, since clipping may shrink those that the optimizer is given.
  const Run& run = runs_[side];
  for (Index op = run.begin_of(step), end = is_new ? run.begin_of(step + 1) : 0; op < end; ++op) {
    if (run.nodes[op].phase == Phase::Backward) continue;
    for (const Index value : run.operands(op)) {
      if (run.nodes[run.values[value].producer].phase != Phase::Backward) continue;
      const double magnitude = range_of(runs_.statistics(side, value)).magnitude();
      entry->second = std::max(entry->second, rounding_of(run.values[value].type) * magnitude);
    }
  }
  return entry->second;
}

bool Agreement::is_noise(Side side, Index value) {
  const Run& run = runs_[side];
  // It may since have been flattened or reduced to its norm.
  Index op = run.values[value].producer;
  for (int back = 0; back < kLongestNoise && run.nodes[op].phase == Phase::Forward && run.nodes[op].operand_count == 1;
       ++back)
    op = run.values[run.operands(op)[0]].producer;
  if (run.nodes[op].phase != Phase::Backward) return false;
  const double magnitude = range(side, value).magnitude();
  return magnitude > 0 && magnitude <= noise_in(side, run.nodes[op].step);
}

std::optional<Grid> Agreement::load(Side side, Index value) {
  std::optional<Grid> grid = Grid::load(runs_, side, value);
  if (grid && may_hold_masks(runs_.statistics(side, value))) grid->unify_masks();
  if (!grid || std::ssize(grid->numbers) != runs_[side].values[value].count) return grid;
  const Run& run = runs_[side];
  std::vector<Index> views{value};
  const auto add_view = [&](Index view) {
    if (view == kNone || runs_.content(side, view) != runs_.content(side, value)) return;
    if (views.size() < kMostViews && std::find(views.begin(), views.end(), view) == views.end()) views.push_back(view);
  };
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile
  for (std::size_t next = 0; next < views.size(); ++next) {
    const Index op = run.values[views[next]].producer;
    add_view(run.nodes[op].passes_on);
    for (const Index user : run.users(op).first(std::min(run.users(op).size(), kMostViews)))
      add_view(run.value_of(user));
    const Shape shape = without_ones(runs_.shape(side, views[next]));
    const bool is_new =
        std::find(grid->other_shapes.begin(), grid->other_shapes.end(), shape) == grid->other_shapes.end();
    if (is_new && shape != grid->shape) grid->other_shapes.push_back(shape);
  }
  return grid;
}

Range Agreement::range(Side side, Index value) {
  const Statistics& statistics = runs_.statistics(side, value);
  if (!may_hold_masks(statistics)) return range_of(statistics);
  const auto [entry, is_new] = masked_ranges_.try_emplace(runs_.content(side, value), range_of(statistics));
  if (const std::optional<Grid> grid = is_new ? load(side, value) : std::nullopt) entry->second = grid->range();
  return entry->second;
}

const std::vector<Agreement::Entry>& Agreement::entries(Side side, std::int64_t count) {
  auto& [is_sorted, list] = by_count_[side][count];
  if (!std::exchange(is_sorted, true)) {
    for (Entry& entry : list) entry.max = range(side, entry.value).max;
    std::erase_if(list, [](const Entry& entry) { return std::isnan(entry.max); });
    std::stable_sort(list.begin(), list.end(), [](const Entry& x, const Entry& y) { return x.max < y.max; });
  }
  return list;
}

std::vector<Index> Agreement::candidates(Side side, Index value, double limit, std::size_t most) {
  const Range own = range(side, value);
  const std::vector<Entry>& list = entries(other(side), runs_[side].values[value].count);
  const auto place = static_cast<std::size_t>(
      std::partition_point(list.begin(), list.end(), [&](const Entry& entry) { return entry.max < own.max; }) -
      list.begin());
  std::vector<std::pair<double, Index>> near;
  for (std::size_t i = place - std::min(place, kMostScanned); i < std::min(list.size(), place + kMostScanned); ++i) {
    const double distance = own.distance(range(other(side), list[i].value));
    if (distance <= limit + kSlackOfStatistics) near.emplace_back(distance, list[i].value);
  }
  std::sort(near.begin(), near.end());
  std::vector<Index> values;
  for (std::size_t i = 0; i < std::min(near.size(), most); ++i) values.push_back(near[i].second);
  return values;
}

std::optional<Match> Agreement::search(Side side, Index value, double limit) {
  const Run &run = runs_[side], &others = runs_[other(side)];
  std::optional<Grid> own;
  std::optional<Match> best;
  for (const Index candidate : candidates(side, value, limit, kMostMeasured)) {
    // A long run has a number near any other.
    const bool is_far_off =
        run.nodes[run.values[value].producer].step != others.nodes[others.values[candidate].producer].step;
    if (run.values[value].count == 1 && is_far_off) continue;
    if (!own) own = load(side, value);
    const std::optional<Grid> theirs = own ? load(other(side), candidate) : std::nullopt;
    if (!theirs) continue;
    const double allowed = is_floating(run.values[value]) || is_floating(others.values[candidate]) ? limit : 0;
    double distance = distance_by_axes(*own, *theirs, allowed);
    const bool is_shuffled = distance > allowed;
    if (is_shuffled && !best) distance = distance_as_sets(*own, *theirs, std::min(allowed, kLoosestForSets));
    if (distance <= allowed && (!best || best->is_shuffled || distance < best->distance)) {
      best = Match{candidate, distance, is_shuffled};
    }
    if (best && !best->is_shuffled && best->distance <= rounding_of(run.values[value].type)) break;
  }
  return best;
}

std::optional<Match> Agreement::find(Side side, Index value, double limit) {
  const Index root = before_rearranging(side, value);
  for (const Index own : {value, root}) {
    const Index equal = runs_.value_with(other(side), runs_.content(side, own));
    if (equal != kNone) return Match{equal, 0};
  }
  const auto [entry, is_new] = known_[side].try_emplace(root);
  Known& known = entry->second;
  if (is_new || (!known.match && known.limit < limit)) known = {limit, search(side, root, limit)};
  return known.match && known.match->distance <= limit ? known.match : std::nullopt;
}

}  // namespace samebits::trace
