#pragma once

// One rank's trace as it would be had the rank run only some of its shards, so that it can be compared with a rank of
// a job that divides them otherwise.

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "samebits/trace/ranks.h"

namespace samebits::trace {

// Which ops stay. An op of another shard does only if one that stays needs it, as it needs the weights' first mention.
struct ShardSelection {
  ShardSelection(const std::string& path, std::set<std::int64_t> wanted);

  bool includes(Shard shard) const { return !shard || shards.contains(*shard); }
  // The value that an op whose outputs start at `next_value` is to read in place of `id`.
  ValueId resolve(ValueId id, ValueId next_value) const;

  std::set<std::int64_t> shards;
  std::vector<bool> stays;  // by op
  // A recorder knows a view by the first op that made it. This gives the same view in a wanted shard.
  std::unordered_map<ValueId, ValueId> repeats;
};

// Applies a selection to the records as they are read.
class ShardFilter {
 public:
  explicit ShardFilter(std::shared_ptr<const ShardSelection> selection) : selection_(std::move(selection)) {}

  // Whether the record stays. An op's operands are then renumbered.
  bool keep(Record& record);

 private:
  std::shared_ptr<const ShardSelection> selection_;
  Shard shard_;
  std::size_t ops_ = 0;
  ValueId kept_values_ = 0;
  std::vector<ValueId> new_ids_{0};  // by old id; 0 if the value is left out
  std::vector<bool> is_wanted_{false};
};

}  // namespace samebits::trace
