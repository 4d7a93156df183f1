#pragma once

// Which op of one run is which op of the other, and so which values stand for each other although they differ.

#include <vector>

#include "samebits/core/inline_vector.h"
#include "samebits/trace/run.h"

namespace samebits::trace {

class Pairing {
 public:
  explicit Pairing(const Runs& runs);

  const Runs& runs() const { return runs_; }
  Index partner(Side side, Index node) const { return partner_[side][node]; }
  bool is_alone(Side side, Index node) const { return partner(side, node) == kNone; }
  void join(Pair nodes);

  // Whether the values are equal, or have the contents of two outputs of a pair.
  bool correspond(Pair values) const;
  // A key under which corresponding values nearly always meet.
  Index label(Side side, Index value) const { return label_[runs_.content(side, value)]; }
  // Whether the other run has the value, or one that corresponds to it.
  bool is_familiar(Side side, Index value) const;

  // The operands of two ops that do not correspond, by position, or crosswise where that is the same op.
  std::vector<Pair> mismatches(Pair nodes) const;

  // The labels of the value and of the nearest values that it was computed from by ops without a partner.
  using Labels = InlineVector<Index, 16>;
  Labels lineage(Side side, Index value) const;
  // The value before the ops that only passed it on, and whose partners, if any, did no more.
  Index before_idle_ops(Side side, Index value) const;
  Pair before_idle_ops(Pair values) const { return {before_idle_ops(kA, values[kA]), before_idle_ops(kB, values[kB])}; }
  // Whether one of the values was computed from the other's counterpart.
  bool one_derives_from_other(Pair values) const;

 private:
  const Runs& runs_;
  std::array<std::vector<Index>, 2> partner_;
  std::vector<Index> label_;  // by content
  // The earliest paired ops that gave these contents. A later pair says nothing of the values before it: a view of a
  // view may repeat a difference that has not been explained yet.
  std::vector<Index> first_with_counterpart_;
  KeyMap<Pair> counterparts_;
};

// Pairs the ops by value and dataflow. docs/reference/trace.md describes the method.
Pairing align(const Runs& runs);

}  // namespace samebits::trace
