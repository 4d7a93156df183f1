#pragma once

// A value's numbers held whole, and their distance from another value's in whatever order of axes.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "samebits/trace/run.h"

namespace samebits::trace {

inline constexpr double kFar = std::numeric_limits<double>::infinity();

// A trace's statistics are float32, and a mean is added up in an order that depends on the layout.
inline constexpr double kSlackOfStatistics = 1e-6;

// The least, the greatest and the mean of the finite numbers. No order of the elements changes them.
struct Range {
  double min = 0;
  double max = 0;
  double mean = 0;

  double magnitude() const { return std::max(std::abs(min), std::abs(max)); }
  // No order of the elements gives a smaller distance than this.
  double distance(const Range& other) const;
};

struct Grid {
  // It is within any distance of every number.
  static constexpr double kAnything = std::numeric_limits<double>::max();
  // Larger values are compared only element by element in their own order, which takes no memory.
  static constexpr std::int64_t kMostElements = std::int64_t{1} << 26;

  // Nothing if the trace lacks the elements, or if there are too many.
  static std::optional<Grid> load(Runs& runs, Side side, Index value);

  Range range() const;
  // Takes numbers far below all others, such as -1e4 or -1e9 among attention scores, for -inf.
  void unify_masks();
  // Whether it has just two distinct numbers, as a mask has.
  bool is_two_valued() const;
  // Without the axes along which nothing changes.
  Grid unbroadcast() const;

  std::vector<double> numbers;
  Shape shape;                           // without axes of size 1
  std::vector<Shape> other_shapes = {};  // in which the program also views these numbers
};

Shape without_ones(const Shape& shape);

// Whether the value may hold masked elements that its statistics count as ordinary ones.
bool may_hold_masks(const Statistics& statistics);

// A distance is the largest gap between two elements over the largest finite magnitude in either value. These give
// kFar as soon as it is known to exceed `limit`.
double distance_in_order(const Grid& a, const Grid& b, double limit);
// With the axes of `a` in this order.
double distance_turned(const Grid& a, std::span<const std::size_t> axes, const Grid& b, double limit);
// The least over all orders of either value's axes.
double distance_by_axes(const Grid& a, const Grid& b, double limit);
// The least over all orders of the elements.
double distance_as_sets(const Grid& a, const Grid& b, double limit);

// Which of the equal slices of `whole` along an axis `part` is, in any order of axes. `magnitude` is that of `part`.
struct Slice {
  std::int64_t index = 0;
  double distance = 0;
};
std::optional<Slice> find_slice(const Grid& part, double magnitude, const Grid& whole, double limit);
// Whether `part` is `whole` cut shorter along one axis, as logits are without their last position.
bool is_stretch_of(const Grid& part, double magnitude, const Grid& whole, double limit);

}  // namespace samebits::trace
