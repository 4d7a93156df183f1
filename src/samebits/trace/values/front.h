#pragma once

// Where one run's values stop agreeing with the other's, found by walking back from the results that conflict. The walk
// stops at each value that agrees, so it never sees a difference that was erased further on.

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "samebits/trace/values/agreement.h"

namespace samebits::trace {

class Front {
 public:
  // How a value agrees with the other run.
  enum class Standing : std::uint8_t {
    None,
    Inner,  // with a value inside a fused op, or it is a step on this run's own way to one that agrees
    Part,   // it is a slice of one, such as one head of all, or is made of several
    Whole,
  };

  // `results` are values that conflict. They are walked from even if they agree with something.
  Front(Agreement& agreement, Side side, std::vector<Index> results, double limit);

  Side side() const { return side_; }
  Standing standing(Index value);
  bool agrees(Index value) { return standing(value) != Standing::None; }

  // The chain of activations from the first op that does not agree, the root, to a result that conflicts.
  const std::vector<Index>& path() const { return path_; }
  Index root() const { return path_.front(); }
  // The same chain for another value that does not agree.
  std::vector<Index> walk_from(Index value);
  // The operand through which the model's activations come in, or kNone.
  Index main_operand(Index op) const;
  // The ops that do not agree and lie near the root.
  std::vector<Index> nearby();

  // Takes in the values around the other run's front, with the inner values of its fused ops, and walks again.
  // Returns whether the root has moved.
  bool learn_from(Front& others);

 private:
  struct Sample {
    Grid grid;
    Range range;
    bool is_inner = false;
  };

  const Run& run() const { return agreement_.runs()[side_]; }
  void add_sample(Grid grid, bool is_inner);
  Standing standing_among_samples(Index value);
  bool is_only_restyled(Index value);
  Index next_operand(Index op);
  bool leads_to_agreement(Index op);
  void walk();

  Agreement& agreement_;
  Side side_;
  std::vector<Index> results_;
  double limit_;
  std::vector<Index> path_;
  std::unordered_set<Index> cleared_;  // ops that lead to a value that agrees
  std::vector<Sample> samples_;
  std::vector<Index> sampled_ops_, sampled_contents_;
  std::size_t sampled_elements_ = 0;
  std::unordered_map<Index, Standing> standings_;  // by value
};

}  // namespace samebits::trace
