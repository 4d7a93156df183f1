#pragma once

// Keeps the draws of several DataParallel objects apart. Not part of the public interface.
//
// Each takes a numbered stream at its first step. Seeding the default generator hands the numbers out afresh, so the
// bits of a run never depend on what the process did before its seed.

#include <cstdint>
#include <optional>

#include "samebits/ops/random/generator.h"

namespace samebits::distributed::internal {

class RandomStreams {
 public:
  // What one DataParallel holds. It lapses at the next seeding.
  struct Ticket {
    std::optional<std::int64_t> stream;
    std::uint64_t round = 0;
  };

  // The streams handed out since the last seeding, which is also the number of the next.
  std::int64_t taken();
  // Nothing if the holder has not taken a step since the last seeding.
  std::optional<std::int64_t> stream_of(const Ticket& ticket);
  // Makes `stream` the holder's.
  Ticket issue(std::optional<std::int64_t> stream);
  // For a checkpoint.
  void restore(std::int64_t taken);
  // Call it after shards have run. What they seed is their own fork, and other ranks do not see it.
  void ignore_seedings_so_far() { seedings_ = default_generator().seedings(); }

 private:
  void notice_seeding();

  std::uint64_t seedings_ = 0;
  std::uint64_t round_ = 0;
  std::int64_t taken_ = 0;
};

// Those of every DataParallel in this process.
RandomStreams& process_streams();

// What stands in for the default generator within a shard.
Generator shard_generator(std::int64_t stream, std::int64_t step, std::int64_t shard);

}  // namespace samebits::distributed::internal
