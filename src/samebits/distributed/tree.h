#pragma once

// The tree in which shards are added, and which rank computes which of them. Not part of the public interface.
//
// A node of n shards splits at the largest power of two below n. So every node starts at a multiple of a power of two,
// and is that long unless the last shard cuts it short.

#include <cstdint>
#include <utility>
#include <vector>

namespace samebits::distributed::internal {

// From `first` up to, but not including, `end`.
struct Range {
  std::int64_t first = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - first; }
};

// The `index`th of `parts` consecutive runs of `count` items. The earlier runs take one more where they do not divide.
Range even_part(std::int64_t count, std::int64_t parts, std::int64_t index);

// The size of the left child of a node with at least two shards.
std::int64_t left_size(std::int64_t shards);

// The largest nodes that lie within `range`, in order. There are at most 2 log2(shards), or one.
std::vector<Range> nodes_within(Range range, std::int64_t shards);

// Of two adjacent nodes.
bool are_siblings(Range left, Range right, std::int64_t shards);

// Takes the values of consecutive nodes and joins siblings at once, so it holds those of nodes_within what it was
// given.
template <class Value>
class TreeFold {
 public:
  struct Entry {
    Range node;
    Value value;
  };

  explicit TreeFold(std::int64_t shards) : shards_(shards) {}

  // `join(left, right)` leaves the parent's value in `left.value`.
  template <class Join>
  void push(Range node, Value value, Join join) {
    Entry right{node, std::move(value)};
    while (!entries_.empty() && are_siblings(entries_.back().node, right.node, shards_)) {
      Entry& left = entries_.back();
      join(left, right);
      left.node.end = right.node.end;
      right = std::move(left);
      entries_.pop_back();
    }
    entries_.push_back(std::move(right));
  }

  std::vector<Entry>& entries() { return entries_; }

 private:
  std::int64_t shards_;
  std::vector<Entry> entries_;
};

}  // namespace samebits::distributed::internal
