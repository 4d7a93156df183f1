#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "samebits/core/free_ranges.h"

namespace samebits {

// The allocator behind large buffers. It maps address space in large segments and reuses freed ranges for any size;
// pages that were never handed out cost nothing. Empty segments go back to the system when a new one is needed.
class PageHeap {
 public:
  static PageHeap& instance();

  // Null if the system has no more to give.
  std::byte* allocate(std::size_t bytes);
  void release(std::byte* data, std::size_t bytes);

 private:
  struct Segment {
    std::byte* base;
    std::size_t size;
    std::size_t used;
    FreeRanges free;
  };

  bool add_segment(std::size_t bytes);

  std::mutex mutex_;
  std::vector<Segment> segments_;
};

}  // namespace samebits
