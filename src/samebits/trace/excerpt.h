#pragma once

#include <map>

#include "samebits/trace/run.h"

namespace samebits::trace {

// The whole records of a few ops of a run: name them with want(), then read() the trace once more.
class Excerpt {
 public:
  explicit Excerpt(const Run& run) : run_(run) {}

  void want(Index node);
  void want_value(Index value) { want(run_.values[value].producer); }
  void want_with_operands(Index node);
  void read();

  const Op& op(Index node) const { return ops_.at(node); }
  const Summary& summary(Index value) const;

 private:
  const Run& run_;
  std::map<Index, Op> ops_;
};

// An op and the nearest ops before and after it in the dataflow, in order.
std::vector<Index> ops_around(const Run& run, Index node);

}  // namespace samebits::trace
