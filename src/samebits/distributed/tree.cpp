#include "samebits/distributed/tree.h"

#include <algorithm>
#include <bit>

namespace samebits::distributed::internal {

Range even_part(std::int64_t count, std::int64_t parts, std::int64_t index) {
  const auto start_of = [&](std::int64_t part) { return part * (count / parts) + std::min(part, count % parts); };
  return {start_of(index), start_of(index + 1)};
}

std::int64_t left_size(std::int64_t shards) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(shards - 1)));
}

bool are_siblings(Range left, Range right, std::int64_t shards) {
  const bool fills_its_half = right.size() == left.size() || (right.size() < left.size() && right.end == shards);
  return fills_its_half && left.first % (2 * left.size()) == 0;
}

std::vector<Range> nodes_within(Range range, std::int64_t shards) {
  std::vector<Range> found, unseen{{0, shards}};
  while (!unseen.empty()) {
    const Range node = unseen.back();
    unseen.pop_back();
    if (range.first <= node.first && node.end <= range.end) {
      found.push_back(node);
    } else if (range.first < node.end && node.first < range.end) {
      const std::int64_t middle = node.first + left_size(node.size());
      unseen.push_back({middle, node.end});
      unseen.push_back({node.first, middle});
    }
  }
  return found;
}

}  // namespace samebits::distributed::internal
