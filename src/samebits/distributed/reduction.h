#pragma once

// Makes one value of what every shard gives. Not part of the public interface.

#include <cstdint>
#include <vector>

#include "samebits/distributed/buckets.h"
#include "samebits/distributed/tree.h"
#include "samebits/graph/node.h"
#include "samebits/tensor/tensor.h"

namespace samebits::distributed::internal {

// Something that each shard gives a value for, or does not.
struct Quantity {
  enum class Rule : std::uint8_t {
    Mean,         // the tree's sum of those that are given, each times its weight, over the number of shards
    MeanOfState,  // the same without weights, where a shard that gives none counts with `like`
    First,        // that of the first shard to give one
  };

  Rule rule;
  Tensor like;  // has the dtype, shape and device
};

// One step's. It holds a value of each quantity for each node within the shards so far, and no graph.
class Reduction {
 public:
  Reduction(std::vector<Quantity> quantities, std::int64_t shards);

  // Takes this rank's shards in order, with an undefined tensor for what one does not give. Evaluates the thread's
  // work.
  void add(std::int64_t shard, std::vector<Tensor> values, double weight = 1);

  // Every rank calls it, in lockstep. A result is undefined if no shard gave a value.
  std::vector<Tensor> finish(Group& group, const Traffic& traffic);

 private:
  using Values = std::vector<graph::NodePtr>;

  // What stands for a node in which no shard gave a value. Null if it is skipped.
  graph::NodePtr stand_in(std::size_t quantity, Range node) const;
  void evaluate_sums();
  // For each quantity, the first rank that has a value, or -1.
  std::vector<int> first_givers(Group& group, Seconds patience);
  // Puts what this rank will read or send on the host, with stand-ins for what it lacks.
  void bring_to_host(bool with_means, const std::vector<int>& givers);
  void average(Group& group, const Traffic& traffic, DType dtype, const std::vector<int>& givers, Values& results);
  void share_firsts(Group& group, Seconds patience, const std::vector<int>& givers, Values& results);
  graph::NodePtr first_value(std::size_t quantity);

  std::vector<Quantity> quantities_;
  std::int64_t shards_;
  TreeFold<Values> fold_;
};

}  // namespace samebits::distributed::internal
