#pragma once

// Weights each shard by its share of the batch's rows, which the calls of DataParallel::part tell. Not part of the
// public interface.

#include <cstdint>
#include <optional>

namespace samebits::distributed::internal {

class ShardWeights {
 public:
  explicit ShardWeights(std::int64_t shards) : shards_(shards) {}

  // Notes a call of `part` for a batch of `rows`: by the shard that is running, or ahead of a step.
  void note_within_shard(std::int64_t rows) { note(within_, rows); }
  void note_ahead(std::int64_t rows);

  void begin_step() { has_stepped_ = true; }
  void begin_shard() { within_.reset(); }
  // The factor for the gradients and the loss of the shard that has just run: 1 for its even share of the rows. A shard
  // that took no part goes by the parts that were last taken ahead. Throws if those batches call for different weights.
  double weight(std::int64_t shard) const;

 private:
  struct Batches {
    std::int64_t rows;
    std::optional<std::int64_t> other_rows;  // of one that divides differently
  };

  void note(std::optional<Batches>& batches, std::int64_t rows) const;

  std::int64_t shards_;
  std::optional<Batches> within_, ahead_;
  bool has_stepped_ = false;  // since the last part that was taken ahead
};

}  // namespace samebits::distributed::internal
