#pragma once

// Pairs the named tensors of two runs, such as their weights or gradients, and measures each pair.

#include <optional>
#include <span>
#include <vector>

#include "samebits/trace/values/grid.h"

namespace samebits::trace {

struct Couple {
  std::array<Named, 2> tensors;    // one has no value if the other has no counterpart
  std::optional<double> distance;  // nothing without a counterpart, or without the elements

  bool has_both() const { return tensors[kA].value != kNone && tensors[kB].value != kNone; }
  Pair values() const { return {tensors[kA].value, tensors[kB].value}; }
  Index label() const { return tensors[tensors[kA].value != kNone ? kA : kB].label; }
};

using NamedLists = std::array<std::span<const Named>, 2>;

// Those of one step, from a list that is in the order of steps.
std::span<const Named> of_step(std::span<const Named> all, std::uint64_t step);

// The magnitude up to which one of a step's gradients is only rounding noise.
double noise_among(const Runs& runs, NamedLists gradients, double rtol);

// Tensors go together by value, in any order of axes or as a part of a fused one, and otherwise by name or nearness.
//
// With a tolerance, the `gradients` of the step set a floor. A gradient that is zero in exact arithmetic, like that of
// a bias before a softmax, is only rounding noise, which Adam then turns into whole updates. So gaps below the floor do
// not count among gradients, and elements with such a gradient do not count among the other tensors.
class TensorMatcher {
 public:
  TensorMatcher(Runs& runs, double rtol, NamedLists gradients);

  std::vector<Couple> match_gradients();
  std::vector<Couple> match(NamedLists tensors);

 private:
  std::optional<double> measure_couple(const Named& a, const Named& b, double limit);
  std::optional<Grid> load(Side side, const Named& tensor);
  void pair_nearest(std::array<std::vector<Named>, 2>& left, double limit, std::vector<Couple>& couples);
  void pair_parts(Side whole_side, std::array<std::vector<Named>, 2>& left, std::vector<Couple>& couples);

  Runs& runs_;
  double rtol_;
  NamedLists gradients_;
  double noise_;
  bool is_matching_gradients_ = false;
};

// Whether the numbers are floating-point ones. Others have no tolerance.
inline bool is_floating(const Slot& slot) { return slot.type >= ElementType::Float16; }
// A few roundings of this type, relative to a value's magnitude.
double rounding_of(ElementType type);
Range range_of(const Statistics& statistics);

}  // namespace samebits::trace
