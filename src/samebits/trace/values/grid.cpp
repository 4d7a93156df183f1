#include "samebits/trace/values/grid.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "samebits/trace/difference.h"

namespace samebits::trace {
namespace {

constexpr std::size_t kMostAxes = 6;  // that are tried in every order
constexpr std::int64_t kMostParts = 256;

double gap_between(double x, double y) {
  if (x == y || x == Grid::kAnything || y == Grid::kAnything || (std::isnan(x) && std::isnan(y))) return 0;
  return std::isnan(x - y) ? kFar : std::abs(x - y);
}

double magnitude_of(const Grid& a, const Grid& b) {
  double magnitude = 0;
  for (const Grid* grid : {&a, &b}) {
    for (const double number : grid->numbers) {
      if (std::abs(number) > magnitude && std::abs(number) < Grid::kAnything) magnitude = std::abs(number);
    }
  }
  return magnitude;
}

double relative(double gap, double magnitude) { return gap == 0 ? 0 : gap / magnitude; }

std::int64_t stride_of(const Shape& shape, std::size_t axis) {
  return std::accumulate(shape.begin() + axis + 1, shape.end(), std::int64_t{1}, std::multiplies());
}

// Reads `turned` with its axes in this order, and `plain` as it lies.
double widest_gap(const Grid& turned, const Shape& shape, std::span<const std::size_t> axes, const Grid& plain,
                  double widest_allowed) {
  Shape strides(axes.size(), 0), position(axes.size(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    strides[i] = stride_of(shape, axes[i]);
  }
  double widest = 0;
  std::int64_t offset = 0;
  for (const double number : plain.numbers) {
    widest = std::max(widest, gap_between(number, turned.numbers[static_cast<std::size_t>(offset)]));
    if (widest > widest_allowed) return kFar;
    for (std::size_t i = axes.size(); i-- > 0;) {
      offset += strides[i];
      if (++position[i] < shape[axes[i]]) break;
      offset -= strides[i] * std::exchange(position[i], 0);
    }
  }
  return widest;
}

std::vector<std::size_t> own_order(const Shape& shape) {
  std::vector<std::size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::vector<Shape> shapes_of(const Grid& grid) {
  std::vector<Shape> shapes{grid.shape};
  shapes.insert(shapes.end(), grid.other_shapes.begin(), grid.other_shapes.end());
  return shapes;
}

// Of `grid`, viewed in this shape.
Grid narrow(const Grid& grid, const Shape& shape, std::size_t axis, std::int64_t start, std::int64_t length) {
  Grid result{{}, shape};
  result.shape[axis] = length;
  result.shape = without_ones(result.shape);
  const std::int64_t stride = stride_of(shape, axis);
  for (std::int64_t first = start * stride; first < std::ssize(grid.numbers); first += shape[axis] * stride) {
    result.numbers.insert(result.numbers.end(), grid.numbers.begin() + first,
                          grid.numbers.begin() + first + length * stride);
  }
  return result;
}

// Every order of axes leaves the first and the last element in place, so these two rule out most slices at once.
bool ends_agree(const Grid& part, double magnitude, const Grid& whole, const Shape& shape, std::size_t axis,
                std::int64_t start, std::int64_t length, double limit) {
  const std::int64_t stride = stride_of(shape, axis);
  const double first = whole.numbers[static_cast<std::size_t>(start * stride)];
  const double last =
      whole.numbers[whole.numbers.size() - 1 - static_cast<std::size_t>((shape[axis] - start - length) * stride)];
  const double gap = std::max(gap_between(first, part.numbers.front()), gap_between(last, part.numbers.back()));
  return gap < kFar && gap <= limit * (magnitude + gap);
}

Grid sorted(const Grid& grid) {
  Grid result{grid.numbers, {static_cast<std::int64_t>(grid.numbers.size())}};
  const auto end =
      std::partition(result.numbers.begin(), result.numbers.end(), [](double x) { return !std::isnan(x); });
  std::sort(result.numbers.begin(), end);
  return result;
}

}  // namespace

double Range::distance(const Range& other) const {
  return relative(std::max({std::abs(min - other.min), std::abs(max - other.max), std::abs(mean - other.mean)}),
                  std::max(magnitude(), other.magnitude()));
}

Shape without_ones(const Shape& shape) {
  Shape result;
  std::copy_if(shape.begin(), shape.end(), std::back_inserter(result), [](std::int64_t size) { return size != 1; });
  return result;
}

bool may_hold_masks(const Statistics& statistics) {
  return statistics.min <= kHighestMask && statistics.max < kLargestBesideMask;
}

std::optional<Grid> Grid::load(Runs& runs, Side side, Index value) {
  const std::int64_t count = runs[side].values[value].count;
  std::optional<std::vector<double>> numbers = count <= kMostElements ? load_numbers(runs, side, value) : std::nullopt;
  if (!numbers) return std::nullopt;
  Grid grid{std::move(*numbers), without_ones(runs.shape(side, value))};
  if (std::ssize(grid.numbers) != count) grid.shape = {count, 2};
  return grid;
}

Range Grid::range() const {
  Range range{kFar, -kFar, 0};
  std::size_t count = 0;
  for (const double number : numbers) {
    if (!(std::abs(number) < kAnything)) continue;
    range = {std::min(range.min, number), std::max(range.max, number), range.mean + number};
    ++count;
  }
  return count == 0 ? Range() : Range{range.min, range.max, range.mean / static_cast<double>(count)};
}

void Grid::unify_masks() {
  const auto is_ordinary = [](double x) { return std::abs(x) < kLargestBesideMask; };
  const auto is_either = [&](double x) { return x <= kHighestMask || is_ordinary(x); };
  if (!std::all_of(numbers.begin(), numbers.end(), is_either) ||
      std::none_of(numbers.begin(), numbers.end(), is_ordinary))
    return;
  std::replace_if(
      numbers.begin(), numbers.end(), [](double x) { return x <= kHighestMask; }, -kFar);
}

bool Grid::is_two_valued() const {
  const auto second = std::find_if(numbers.begin(), numbers.end(), [&](double x) { return x != numbers[0]; });
  return second != numbers.end() &&
         std::all_of(second, numbers.end(), [&](double x) { return x == numbers[0] || x == *second; });
}

Grid Grid::unbroadcast() const {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Grid first = narrow(*this, shape, axis, 0, 1);
    std::int64_t index = 1;
    while (index < shape[axis] && narrow(*this, shape, axis, index, 1).numbers == first.numbers) ++index;
    if (index == shape[axis]) return first.unbroadcast();
  }
  return {numbers, shape};
}

double distance_turned(const Grid& a, std::span<const std::size_t> axes, const Grid& b, double limit) {
  if (a.numbers.size() != b.numbers.size()) return kFar;
  const double magnitude = magnitude_of(a, b);
  return relative(widest_gap(a, a.shape, axes, b, limit == kFar ? kFar : limit * magnitude), magnitude);
}

double distance_in_order(const Grid& a, const Grid& b, double limit) {
  return distance_turned(a, own_order(a.shape), b, limit);
}

double distance_by_axes(const Grid& a, const Grid& b, double limit) {
  if (a.numbers.size() != b.numbers.size()) return kFar;
  const double magnitude = magnitude_of(a, b);
  const double allowed = limit == kFar ? kFar : limit * magnitude;
  double least = widest_gap(a, a.shape, own_order(a.shape), b, allowed);
  for (const auto& [turned, plain] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    for (const Shape& shape : shapes_of(*turned)) {
      std::vector<std::size_t> axes = own_order(shape);
      while (least > 0 && axes.size() <= kMostAxes && std::next_permutation(axes.begin(), axes.end())) {
        least = std::min(least, widest_gap(*turned, shape, axes, *plain, std::min(least, allowed)));
      }
    }
  }
  return relative(least, magnitude);
}

double distance_as_sets(const Grid& a, const Grid& b, double limit) {
  if (a.numbers.size() != b.numbers.size() || a.range().distance(b.range()) > limit) return kFar;
  return distance_in_order(sorted(a), sorted(b), limit);
}

std::optional<Slice> find_slice(const Grid& part, double magnitude, const Grid& whole, double limit) {
  if (part.numbers.empty() || whole.numbers.size() % part.numbers.size() != 0) return std::nullopt;
  const auto parts = static_cast<std::int64_t>(whole.numbers.size() / part.numbers.size());
  if (parts < 2 || parts > kMostParts) return std::nullopt;
  std::vector<Shape> shapes = shapes_of(whole);
  // A part may also be one head of one sequence.
  shapes.push_back({std::ssize(whole.numbers)});
  for (const Shape& shape : shapes) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t length = shape[axis] / parts;
      for (std::int64_t index = 0; index < parts && shape[axis] % parts == 0; ++index) {
        if (!ends_agree(part, magnitude, whole, shape, axis, index * length, length, limit)) continue;
        const double distance = distance_by_axes(part, narrow(whole, shape, axis, index * length, length), limit);
        if (distance <= limit) return Slice{index, distance};
      }
    }
  }
  return std::nullopt;
}

bool is_stretch_of(const Grid& part, double magnitude, const Grid& whole, double limit) {
  for (std::size_t axis = 0; axis < part.shape.size() && !part.numbers.empty(); ++axis) {
    // A whole that is only trimmed may have its axes merged, as logits have for a loss.
    const std::int64_t length = part.shape[axis], rest = std::ssize(part.numbers) / length;
    Shape shape = part.shape;
    shape[axis] = std::ssize(whole.numbers) / rest;
    const bool is_known = shape == whole.shape || std::ranges::count(whole.other_shapes, shape) > 0;
    if (std::ssize(whole.numbers) % rest != 0 || shape[axis] < length || (!is_known && shape[axis] >= 2 * length))
      continue;
    for (const std::int64_t start : {std::int64_t{0}, shape[axis] - length}) {
      if (!ends_agree(part, magnitude, whole, shape, axis, start, length, limit)) continue;
      if (distance_in_order(part, narrow(whole, shape, axis, start, length), limit) <= limit) return true;
    }
  }
  return false;
}

}  // namespace samebits::trace
