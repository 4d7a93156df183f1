#include "samebits/trace/ranks.h"

#include <charconv>

namespace samebits::trace {

std::string path_of_rank(const std::string& path, std::uint64_t rank) {
  return rank == 0 ? path : path + ".rank" + std::to_string(rank);
}

Environment shard_mark(Shard shard) { return {{{kShardEntry, shard ? std::to_string(*shard) : ""}}}; }

bool read_shard_mark(const Record& record, Shard& shard) {
  const auto* environment = std::get_if<Environment>(&record);
  if (environment == nullptr || environment->entries.size() != 1) return false;
  const auto& [name, text] = *environment->entries.begin();
  if (name != kShardEntry) return false;
  std::int64_t index = 0;
  const bool is_number = std::from_chars(text.data(), text.data() + text.size(), index).ec == std::errc{};
  shard = is_number ? Shard(index) : std::nullopt;
  return true;
}

}  // namespace samebits::trace
