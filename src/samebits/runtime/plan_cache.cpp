#include "samebits/runtime/plan_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "samebits/core/check.h"

namespace samebits::runtime {
namespace {

// The number of words that differ by position, counting those that only one key has.
std::size_t distance(const graph::Key& a, const graph::Key& b) {
  std::size_t count = std::max(a.words.size(), b.words.size());
  for (std::size_t i = 0; i < std::min(a.words.size(), b.words.size()); ++i) count -= a.words[i] == b.words[i] ? 1 : 0;
  return count;
}

}  // namespace

std::uint64_t PlanCache::default_hash(const graph::Key& key) {
  return XXH3_64bits(key.words.data(), key.words.size() * sizeof(key.words[0]));
}

PlanCache::Plan PlanCache::find(const graph::Key& key, const backend::Backend& target) {
  // A loop asks for the latest plan again, which needs no hash.
  if (!entries_.empty() && entries_.front().target == &target && entries_.front().key == key) {
    return entries_.front().plan;
  }
  for (auto [candidate, end] = by_hash_.equal_range(hash_(key)); candidate != end; ++candidate) {
    const auto entry = candidate->second;
    if (entry->target == &target && entry->key == key) {
      entries_.splice(entries_.begin(), entries_, entry);
      return entry->plan;
    }
  }
  return nullptr;
}

void PlanCache::insert(graph::Key key, const backend::Backend& target, Plan plan) {
  if (find(key, target) != nullptr) return;  // another thread compiled it meanwhile
  const std::uint64_t hash = hash_(key);
  const std::size_t bytes = sizeof(Entry) + key.words.capacity() * sizeof(key.words[0]) + plan->footprint();
  std::list<Entry> added;
  added.push_back({std::move(key), &target, std::move(plan), hash, bytes});
  by_hash_.emplace(hash, added.begin());
  entries_.splice(entries_.begin(), added);
  bytes_ += bytes;
  while (bytes_ > capacity_ && entries_.size() > 1) evict_oldest();
}

void PlanCache::evict_oldest() {
  const auto oldest = std::prev(entries_.end());
  const auto [first, last] = by_hash_.equal_range(oldest->hash);
  by_hash_.erase(std::find_if(first, last, [&](const auto& candidate) { return candidate.second == oldest; }));
  bytes_ -= oldest->bytes;
  entries_.pop_back();
}

void PlanCache::clear() {
  by_hash_.clear();
  entries_.clear();
  bytes_ = 0;
}

std::string PlanCache::explain_miss(const graph::Key& key, const backend::Backend& target) const {
  const Entry* nearest = nullptr;
  std::size_t least = 0;
  for (const Entry& entry : entries_) {
    const std::size_t apart = 2 * distance(key, entry.key) + (entry.target == &target ? 0 : 1);
    if (nearest == nullptr || apart < least) {
      nearest = &entry;
      least = apart;
    }
  }
  if (nearest == nullptr) return "the cache is empty";
  if (nearest->key == key) return fmt::format("the same graph is cached, but for {}", nearest->target->name());
  return "against the nearest cached graph, " + graph::first_difference(key, nearest->key);
}

}  // namespace samebits::runtime
