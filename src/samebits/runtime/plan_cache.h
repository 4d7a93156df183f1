#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <unordered_map>

#include "samebits/backend/backend.h"
#include "samebits/graph/key.h"

namespace samebits::runtime {

// Compiled plans by graph and target. A hash only finds candidates: a hit needs the whole key to be equal. The least
// recently used plans go when the cache passes its size. Not thread-safe.
class PlanCache {
 public:
  using Hash = std::uint64_t (*)(const graph::Key&);
  using Plan = std::shared_ptr<const backend::Executable>;

  static constexpr std::size_t kDefaultCapacity = std::size_t{64} << 20;
  static std::uint64_t default_hash(const graph::Key& key);

  explicit PlanCache(std::size_t capacity_bytes = kDefaultCapacity, Hash hash = default_hash)
      : capacity_(capacity_bytes), hash_(hash) {}

  // Null on a miss.
  Plan find(const graph::Key& key, const backend::Backend& target);
  // The newest plan always stays, even if it alone passes the capacity.
  void insert(graph::Key key, const backend::Backend& target, Plan plan);
  void clear();

  // Why `key` missed: the nearest cached graph, and the first thing that differs.
  std::string explain_miss(const graph::Key& key, const backend::Backend& target) const;

  std::size_t size() const { return entries_.size(); }
  std::size_t bytes() const { return bytes_; }

 private:
  struct Entry {
    graph::Key key;
    const backend::Backend* target;
    Plan plan;
    std::uint64_t hash;
    std::size_t bytes;
  };
  void evict_oldest();

  std::size_t capacity_;
  Hash hash_;
  std::list<Entry> entries_;  // most recently used first
  std::unordered_multimap<std::uint64_t, std::list<Entry>::iterator> by_hash_;
  std::size_t bytes_ = 0;
};

}  // namespace samebits::runtime
