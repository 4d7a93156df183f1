#pragma once

#include <array>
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

  struct Block {
    std::byte* data;
    std::size_t bytes;
  };

  void give_back(Block block);
  bool add_segment(std::size_t bytes);

  std::mutex mutex_;
  std::vector<Segment> segments_;
  // Small blocks that wait for a request of their size. Any other request first has them merge with their neighbours.
  std::array<Block, 8> recent_{};
  std::size_t recent_count_ = 0;
};

}  // namespace samebits
