#pragma once

// How the traces of a job's ranks are named, and how each says which shard its records belong to.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "samebits/trace/records.h"

namespace samebits::trace {

// Names of environment entries. The first follows the header if there is more than one rank.
inline constexpr const char* kRanksEntry = "ranks";
inline constexpr const char* kShardEntry = "shard";
// The op that makes one value of all shards'. Its operands are those of this rank's shards.
inline constexpr std::string_view kReductionKind = "reduce_shards";

// Whether it is an op of torch.distributed, whose result comes from other ranks too.
inline bool is_collective(std::string_view kind) { return kind.starts_with("c10d::") || kind.starts_with("_c10d_"); }

// Rank 0 writes `path` itself, which also stands for the whole set.
std::string path_of_rank(const std::string& path, std::uint64_t rank);

using Shard = std::optional<std::int64_t>;

// Says that the records which follow belong to this shard, or to none.
Environment shard_mark(Shard shard);
// Returns whether the record is such a mark, and then sets `shard`.
bool read_shard_mark(const Record& record, Shard& shard);

}  // namespace samebits::trace
