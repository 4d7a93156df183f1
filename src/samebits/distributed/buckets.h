#pragma once

// Finishes the tree across ranks. Not part of the public interface.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "samebits/core/dtype.h"
#include "samebits/distributed/group.h"

namespace samebits::distributed::internal {

// Elements in the host's memory.
struct PartialSums {
  std::int64_t count = 0;
  // For each node within this rank's shards, the sum over it. Null if it is missing.
  std::vector<const std::byte*> nodes;
  std::byte* mean = nullptr;
};

struct Traffic {
  Seconds patience = kDefaultPatience;
  // A bucket has about this much for each rank to add up, so that messages stay large however many ranks there are.
  std::size_t slice_bytes = std::size_t{512} << 10;
};

// Fills in every mean, on every rank. All arrays are of `dtype`, which is float32 or float64.
//
// They are laid end to end and cut into buckets. Each rank is sent one slice of a bucket from every node, adds those by
// the tree, divides, and sends the result to all: a reduce-scatter and an all-gather.
void average_across_ranks(Group& group, std::int64_t shards, DType dtype, const std::vector<PartialSums>& arrays,
                          const Traffic& traffic);

}  // namespace samebits::distributed::internal
