#include "samebits/core/free_ranges.h"

namespace samebits {

std::optional<std::size_t> FreeRanges::take(std::size_t size) {
  const auto best = by_size_.lower_bound({size, 0});
  if (best == by_size_.end()) return std::nullopt;
  const auto [found, start] = *best;
  erase(size_by_start_.find(start));
  if (found > size) give(start + size, found - size);
  return start;
}

void FreeRanges::give(std::size_t start, std::size_t size) {
  if (size == 0) return;
  if (const auto next = size_by_start_.find(start + size); next != size_by_start_.end()) {
    size += next->second;
    erase(next);
  }
  const std::size_t before = take_ending_at(start);
  size_by_start_.emplace(start - before, size + before);
  by_size_.emplace(size + before, start - before);
}

std::size_t FreeRanges::take_ending_at(std::size_t end) {
  auto range = size_by_start_.lower_bound(end);
  if (range == size_by_start_.begin()) return 0;
  --range;
  const auto [start, size] = *range;
  if (start + size != end) return 0;
  erase(range);
  return size;
}

void FreeRanges::erase(Sizes::iterator range) {
  by_size_.erase({range->second, range->first});
  size_by_start_.erase(range);
}

}  // namespace samebits
