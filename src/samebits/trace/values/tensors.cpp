#include "samebits/trace/values/tensors.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "samebits/trace/difference.h"

namespace samebits::trace {
namespace {

// Of the tensors of one size, this many with the nearest statistics are measured.
constexpr std::size_t kMostCandidates = 4;
// With more tensors of one size left over, the rest are paired in their order.
constexpr std::size_t kMostSearched = 512;

void drop_taken(std::array<std::vector<Named>, 2>& left) {
  for (std::vector<Named>& list : left) std::erase_if(list, [](const Named& tensor) { return tensor.value == kNone; });
}

// Pairs tensors of one key, in their order, where `measure` gives a couple.
template <class Key, class Measure>
void pair_by_key(std::array<std::vector<Named>, 2>& left, Key key, Measure measure, std::vector<Couple>& couples) {
  std::multimap<std::uint64_t, Named*> of_b;
  for (Named& b : left[kB]) of_b.emplace(key(kB, b), &b);
  for (Named& a : left[kA]) {
    const auto found = of_b.lower_bound(key(kA, a));
    if (found == of_b.end() || found->first != key(kA, a)) continue;
    const std::optional<Couple> couple = measure(a, *found->second);
    if (!couple) continue;
    couples.push_back(*couple);
    a.value = found->second->value = kNone;
    of_b.erase(found);
  }
  drop_taken(left);
}

}  // namespace

double rounding_of(ElementType type) {
  constexpr double kRoundings = 8;
  if (type == ElementType::Float64 || type == ElementType::Complex128) return kRoundings * 0x1p-53;
  return type == ElementType::Float16 ? 0x1p-10 : type == ElementType::BFloat16 ? 0x1p-7 : kRoundings * 0x1p-24;
}

Range range_of(const Statistics& statistics) { return {statistics.min, statistics.max, statistics.mean}; }

std::span<const Named> of_step(std::span<const Named> all, std::uint64_t step) {
  const auto first = std::partition_point(all.begin(), all.end(), [&](const Named& x) { return x.step < step; });
  return {first, std::partition_point(first, all.end(), [&](const Named& x) { return x.step == step; })};
}

double noise_among(const Runs& runs, NamedLists gradients, double rtol) {
  double noise = 0;
  for (const Side side : kSides) {
    for (const Named& gradient : gradients[side]) {
      const double share = std::min(rtol, rounding_of(runs[side].values[gradient.value].type));
      noise = std::max(noise, share * range_of(runs.statistics(side, gradient.value)).magnitude());
    }
  }
  return noise;
}

TensorMatcher::TensorMatcher(Runs& runs, double rtol, NamedLists gradients)
    : runs_(runs), rtol_(rtol), gradients_(gradients), noise_(noise_among(runs, gradients, rtol)) {}

std::optional<Grid> TensorMatcher::load(Side side, const Named& tensor) {
  std::optional<Grid> grid = Grid::load(runs_, side, tensor.value);
  if (!grid || is_matching_gradients_ || noise_ == 0) return grid;
  // An optimizer's tensors have their parameter's label and a suffix.
  const std::string& label = runs_.labels[tensor.label];
  const auto gradient = std::find_if(gradients_[side].begin(), gradients_[side].end(), [&](const Named& candidate) {
    const std::string& own = runs_.labels[candidate.label];
    return label.starts_with(own) &&
           (label.size() == own.size() || label[own.size()] == ' ' || label[own.size()] == '.');
  });
  const std::optional<Grid> slopes =
      gradient != gradients_[side].end() ? Grid::load(runs_, side, gradient->value) : std::nullopt;
  for (std::size_t i = 0; slopes && slopes->shape == grid->shape && i < grid->numbers.size(); ++i) {
    if (slopes->numbers[i] != 0 && std::abs(slopes->numbers[i]) <= noise_) grid->numbers[i] = Grid::kAnything;
  }
  return grid;
}

std::optional<double> TensorMatcher::measure_couple(const Named& a, const Named& b, double limit) {
  const std::optional<Difference> plain = measure(runs_, {a.value, b.value});
  if (!plain) return std::nullopt;
  if (!is_floating(runs_[kA].values[a.value]) && !is_floating(runs_[kB].values[b.value])) {
    return plain->relative == 0 || plain->relative > rtol_ ? plain->relative : kFar;
  }
  double distance = plain->relative;
  const bool is_same_tensor = a.label == b.label && runs_.shape(kA, a.value) == runs_.shape(kB, b.value);
  if (distance <= rtol_ || (is_same_tensor && rtol_ == 0)) return distance;
  const std::optional<Grid> x = load(kA, a), y = load(kB, b);
  if (x && y) distance = std::min(distance, distance_by_axes(*x, *y, std::min(limit, distance)));
  const double magnitude = std::max(range_of(runs_.statistics(kA, a.value)).magnitude(),
                                    range_of(runs_.statistics(kB, b.value)).magnitude());
  const bool is_noise = is_matching_gradients_ && distance > rtol_ && distance * magnitude <= 2 * noise_;
  return is_noise ? 0 : distance;
}

void TensorMatcher::pair_nearest(std::array<std::vector<Named>, 2>& left, double limit, std::vector<Couple>& couples) {
  std::map<std::int64_t, std::vector<Named*>> by_count;
  for (Named& b : left[kB]) by_count[runs_[kB].values[b.value].count].push_back(&b);
  for (Named& a : left[kA]) {
    std::vector<Named*>& rest = by_count[runs_[kA].values[a.value].count];
    const auto nearness = [&](const Named* b) {
      return std::pair(b->label != a.label,
                       range_of(runs_.statistics(kA, a.value)).distance(range_of(runs_.statistics(kB, b->value))));
    };
    std::vector<Named*> candidates(
        rest.begin(), rest.begin() + std::ssize(std::span(rest).first(std::min(rest.size(), kMostSearched))));
    std::stable_sort(candidates.begin(), candidates.end(),
                     [&](const Named* x, const Named* y) { return nearness(x) < nearness(y); });
    Named* best = nullptr;
    std::optional<double> least;
    for (Named* b : std::span(candidates).first(std::min(candidates.size(), kMostCandidates))) {
      const std::optional<double> distance = measure_couple(a, *b, limit);
      const bool is_better =
          distance ? *distance <= limit && (!least || *distance < *least) : limit == kFar && best == nullptr;
      if (is_better) std::tie(best, least) = std::pair(b, distance);
      if (least && *least <= rtol_) break;
    }
    if (best == nullptr) continue;
    couples.push_back({{a, *best}, least});
    a.value = best->value = kNone;
    rest.erase(std::find(rest.begin(), rest.end(), best));
  }
  drop_taken(left);
}

void TensorMatcher::pair_parts(Side whole_side, std::array<std::vector<Named>, 2>& left, std::vector<Couple>& couples) {
  const Side part_side = other(whole_side);
  if (left[kA].size() > kMostSearched || left[kB].size() > kMostSearched) return;
  for (Named& whole : left[whole_side]) {
    const std::int64_t count = runs_[whole_side].values[whole.value].count;
    const Range range = range_of(runs_.statistics(whole_side, whole.value));
    const double slack = rtol_ * range.magnitude() + noise_;
    std::optional<Grid> grid;
    std::vector<std::pair<Named*, double>> parts;
    std::int64_t covered = 0;
    for (Named& part : left[part_side]) {
      if (part.value == kNone || covered == count) continue;
      const std::int64_t size = runs_[part_side].values[part.value].count;
      const Range own = range_of(runs_.statistics(part_side, part.value));
      if (size < 2 || size >= count || count % size != 0 || own.min < range.min - slack || own.max > range.max + slack)
        continue;
      if (!grid) grid = load(whole_side, whole);
      const std::optional<Grid> piece = grid ? load(part_side, part) : std::nullopt;
      // A part is judged by the magnitude of the whole.
      const double scale = range.magnitude() / std::max(own.magnitude(), slack / 2);
      const std::optional<Slice> slice =
          piece ? find_slice(*piece, own.magnitude(), *grid, rtol_ * std::max(scale, 1.0)) : std::nullopt;
      if (!slice) continue;
      parts.emplace_back(&part, std::min(slice->distance / scale, rtol_));
      covered += size;
    }
    if (covered != count) continue;
    for (const auto& [part, distance] : parts) {
      couples.push_back({whole_side == kA ? std::array{whole, *part} : std::array{*part, whole}, distance});
      part->value = kNone;
    }
    whole.value = kNone;
  }
  drop_taken(left);
}

std::vector<Couple> TensorMatcher::match_gradients() {
  is_matching_gradients_ = true;
  std::vector<Couple> couples = match(gradients_);
  is_matching_gradients_ = false;
  return couples;
}

std::vector<Couple> TensorMatcher::match(NamedLists tensors) {
  std::array<std::vector<Named>, 2> left;
  for (const Side side : kSides) left[side].assign(tensors[side].begin(), tensors[side].end());
  std::vector<Couple> couples;
  const auto equal = [](const Named& a, const Named& b) { return std::optional(Couple{{a, b}, 0.0}); };
  pair_by_key(
      left, [&](Side side, const Named& x) { return mix(x.label, runs_.content(side, x.value)); }, equal, couples);
  // "parameter 3" is only a position, which says little about the tensor.
  const auto by_name = [&](const Named& a, const Named& b) -> std::optional<Couple> {
    const std::optional<double> distance = measure_couple(a, b, kFar);
    const bool is_position = runs_.labels[a.label].starts_with("parameter ");
    if (is_position && distance && *distance > rtol_) return std::nullopt;
    return Couple{{a, b}, distance};
  };
  const auto name_and_count = [&](Side side, const Named& x) {
    return mix(x.label, static_cast<std::uint64_t>(runs_[side].values[x.value].count));
  };
  pair_by_key(left, name_and_count, by_name, couples);
  pair_by_key(
      left, [&](Side side, const Named& x) { return runs_.content(side, x.value); }, equal, couples);
  if (rtol_ > 0) {
    pair_nearest(left, rtol_, couples);
    for (const Side side : kSides) pair_parts(side, left, couples);
  }
  pair_nearest(left, kFar, couples);
  for (const Named& a : left[kA]) couples.push_back({{a, Named()}, std::nullopt});
  for (const Named& b : left[kB]) couples.push_back({{Named(), b}, std::nullopt});
  return couples;
}

}  // namespace samebits::trace
