#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace samebits::trace {

// A map from 64-bit keys in one array. With millions of ops, a map of nodes spends most of a diff on cache misses.
// Pointers to values last until the next insertion.
template <class Value>
class KeyMap {
 public:
  const Value* find(std::uint64_t key) const {
    const Entry& entry = entries_[place_of(key)];
    return entry.is_used ? &entry.value : nullptr;
  }
  Value* find(std::uint64_t key) { return const_cast<Value*>(std::as_const(*this).find(key)); }

  // The key's value, which is `first` if it had none.
  Value& at(std::uint64_t key, const Value& first) {
    if (4 * size_ >= 3 * entries_.size()) grow();
    Entry& entry = entries_[place_of(key)];
    if (!entry.is_used) {
      entry = {key, first, true};
      ++size_;
    }
    return entry.value;
  }

 private:
  struct Entry {
    std::uint64_t key = 0;
    Value value{};
    bool is_used = false;
  };

  std::size_t place_of(std::uint64_t key) const {
    std::size_t place = key * 0x9E3779B97F4A7C15U >> shift_;
    while (entries_[place].is_used && entries_[place].key != key) place = (place + 1) & (entries_.size() - 1);
    return place;
  }

  void grow() {
    --shift_;
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
      if (entry.is_used) entries_[place_of(entry.key)] = entry;
    }
  }

  int shift_ = 60;
  std::vector<Entry> entries_ = std::vector<Entry>(16);
  std::size_t size_ = 0;
};

}  // namespace samebits::trace
