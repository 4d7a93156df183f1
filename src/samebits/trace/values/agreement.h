#pragma once

// Which values of one run the other run has too, within a tolerance, whatever their shape and whichever ops made them.

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "samebits/trace/values/grid.h"

namespace samebits::trace {

struct Match {
  Index value = kNone;  // of the other run
  double distance = 0;
  bool is_shuffled = false;  // the elements agree, but no order of axes brings them into line
};

// Elements are read only for the values that are asked about, and only where the statistics leave a doubt.
class Agreement {
 public:
  explicit Agreement(Runs& runs);

  Runs& runs() const { return runs_; }
  // The other run's value with the same elements in any order, if there is one within `limit`.
  std::optional<Match> find(Side side, Index value, double limit);
  // Up to `most` of the other run's values of the same size whose statistics are within `limit`, nearest first.
  std::vector<Index> candidates(Side side, Index value, double limit, std::size_t most);

  // Whether a gradient is so small beside the step's others that it is only rounding noise.
  bool is_noise(Side side, Index value);

  // With masks made -inf, and with the shapes of the views of it.
  std::optional<Grid> load(Side side, Index value);
  Range range(Side side, Index value);
  // The value before the ops that only put its elements in another order.
  Index before_rearranging(Side side, Index value) const;
  // The most computing ops on a path from a source. It is small for weights and masks, and large for activations.
  Index depth(Side side, Index value) const { return depth_[side][runs_[side].values[value].producer]; }

 private:
  struct Entry {
    double max;
    Index value;
  };
  struct Known {
    double limit = 0;
    std::optional<Match> match;
  };
  const std::vector<Entry>& entries(Side side, std::int64_t count);
  double noise_in(Side side, Index step);
  std::optional<Match> search(Side side, Index value, double limit);

  Runs& runs_;
  std::array<std::vector<Index>, 2> depth_;
  // By element count. A list is sorted by `max` when it is first needed.
  std::array<std::map<std::int64_t, std::pair<bool, std::vector<Entry>>>, 2> by_count_;
  std::array<std::unordered_map<Index, Known>, 2> known_;   // by value
  std::array<std::unordered_map<Index, double>, 2> noise_;  // by step
  std::unordered_map<Index, Range> masked_ranges_;          // by content
};

}  // namespace samebits::trace
