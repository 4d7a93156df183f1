#pragma once

// Shows a step's shards to a trace, and each reduced value as one op, whatever the rank count. Not part of the public
// interface.

#include <cstdint>
#include <vector>

#include "samebits/core/thread_state.h"
#include "samebits/tensor/tracing.h"

namespace samebits::distributed::internal {

// What is recorded while it lives belongs to the shard.
class TracedShard : ScopeGuard {
 public:
  explicit TracedShard(std::int64_t shard);
  ~TracedShard();
};

class TracedReduction {
 public:
  // Takes what Reduction::add is about to get, within the shard.
  void add(const std::vector<Tensor>& values);
  void end(const std::vector<Tensor>& results, std::int64_t shards) const;

 private:
  std::vector<std::vector<tracing::Memo>> operands_;  // by quantity; empty in a step without detail
};

}  // namespace samebits::distributed::internal
