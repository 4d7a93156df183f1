#pragma once

#include <cstdint>

#include <vector>

#include "samebits/trace/run.h"

namespace samebits::trace {

// Many queues of ops, each under a key. Ops that are no longer wanted leave when a search passes them, so that all
// searches together take time in proportion to the ops added and the ops visited.
class Queues {
 public:
  void push(std::uint64_t key, Index node) {
    const auto link = static_cast<Index>(links_.size());
    links_.push_back({node, kNone});
    Ends& ends = ends_.at(key, {});
    (ends.first == kNone ? ends.first : links_[ends.last].next) = link;
    ends.last = link;
  }

  // Visits the first `limit` ops under the key for which `is_wanted` holds. Once false for an op, it must stay so.
  template <class IsWanted, class Visit>
  void visit(std::uint64_t key, int limit, IsWanted is_wanted, Visit visit) {
    Ends* const found = ends_.find(key);
    if (found == nullptr) return;
    Ends& ends = *found;
    Index previous = kNone;
    for (Index link = ends.first; link != kNone && limit > 0; link = links_[link].next) {
      if (is_wanted(links_[link].node)) {
        visit(links_[link].node);
        previous = link;
        --limit;
        continue;
      }
      (previous == kNone ? ends.first : links_[previous].next) = links_[link].next;
      if (link == ends.last) ends.last = previous;
    }
  }

  template <class IsWanted>
  Index first(std::uint64_t key, IsWanted is_wanted) {
    Index found = kNone;
    visit(key, 1, is_wanted, [&](Index node) { found = node; });
    return found;
  }

 private:
  struct Link {
    Index node;
    Index next;
  };
  struct Ends {
    Index first = kNone;
    Index last = kNone;
  };
  std::vector<Link> links_;
  KeyMap<Ends> ends_;
};

}  // namespace samebits::trace
