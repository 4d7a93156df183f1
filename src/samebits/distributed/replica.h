#pragma once

// One rank's part in data-parallel training, for a model in any language. Not part of the public interface.

#include <cstdint>
#include <optional>

#include "samebits/distributed/data_parallel.h"
#include "samebits/distributed/random_streams.h"
#include "samebits/distributed/shard_weights.h"
#include "samebits/distributed/step_state.h"

namespace samebits::distributed::internal {

// DataParallel describes the methods that the two share. Every rank calls each in the same order.
class Replica {
 public:
  Replica(Group& group, const Members& members, std::int64_t shards, const DataParallelOptions& options,
          std::size_t slice_bytes = Traffic().slice_bytes);

  std::int64_t shards() const { return shards_; }
  std::int64_t step() const { return step_; }
  std::uint64_t bytes_sent() const { return bytes_sent_; }
  std::optional<std::int64_t> stream() const { return group_.streams().stream_of(ticket_); }
  // For a checkpoint. The next step checks the weights.
  void resume_at(std::int64_t step, std::optional<std::int64_t> stream);

  Tensor backward(
      const Members& members, FunctionRef<Tensor(std::int64_t)> loss_of,
      FunctionRef<void(std::int64_t)> inspect_model = [](std::int64_t) {});
  Tensor part(const Tensor& batch, std::int64_t shard);
  void check(const Members& members);
  // Checks the weights and gradients, has rank 0 call `write`, and returns when that has. If it throws, every rank
  // does.
  void write_once(const Members& members, FunctionRef<void()> write);

 private:
  // Empty where there is no other rank to hear it.
  Statement statement(std::string activity, const Members& members, bool with_weights) const;
  // Runs `work` and then calls the roll, also if it throws. `place` completes "rank 2 failed ...".
  void attempt(Statement& statement, const std::string& place, FunctionRef<void()> work);

  Group& group_;
  std::int64_t shards_;
  std::int64_t check_every_;
  Traffic traffic_;
  ShardWeights weights_;
  RandomStreams::Ticket ticket_;
  std::int64_t step_ = 0;
  std::uint64_t bytes_sent_ = 0;
  bool has_resumed_ = false;
};

// Throws within a shard, which only one rank runs.
void refuse_within_shard(std::string_view op);

}  // namespace samebits::distributed::internal
