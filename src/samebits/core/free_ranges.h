#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace samebits {

// The unused parts of an address space. Taking is best-fit, and ranges that touch merge when given back.
class FreeRanges {
 public:
  // The start of `size` units, cut from the front of the smallest range that has them.
  std::optional<std::size_t> take(std::size_t size);
  void give(std::size_t start, std::size_t size);
  // Removes the range that ends at `end`, and returns its size, or 0 if there is none.
  std::size_t take_ending_at(std::size_t end);

 private:
  using Sizes = std::map<std::size_t, std::size_t>;
  void erase(Sizes::iterator range);

  Sizes size_by_start_;
  std::set<std::pair<std::size_t, std::size_t>> by_size_;
};

}  // namespace samebits
