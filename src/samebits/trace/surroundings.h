#pragma once

#include <array>
#include <vector>

#include "samebits/trace/run.h"

namespace samebits::trace {

// What kinds of ops lie around each op, so that two can be likened in constant time even when their values differ.
// The paths of each length are a 64-bit set, to which an extra op only adds.
class Surroundings {
 public:
  explicit Surroundings(const Runs& runs);

  // From 0, for nothing alike, to 1.
  double likeness_after(Pair nodes) const;
  double likeness_before(Pair nodes) const;
  // Whether some op that uses the one is like some op that uses the other.
  bool have_like_users(Pair nodes) const { return (after_[kA][nodes[kA]][0] & after_[kB][nodes[kB]][0]) != 0; }

  // The most ops that compute on a path from this one to an end.
  Index height(Side side, Index node) const { return heights_[side][node]; }

  using Paths = std::array<std::uint64_t, 3>;

 private:
  std::array<std::vector<Paths>, 2> after_, before_;
  std::array<std::vector<Index>, 2> heights_;
};

}  // namespace samebits::trace
