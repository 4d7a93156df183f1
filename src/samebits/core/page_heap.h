#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "samebits/core/free_ranges.h"

namespace samebits {

// The allocator behind large buffers. It maps address space in large segments and reuses freed ranges for any size;
// pages that were never handed out cost nothing. Empty segments go back to the system when a new one is needed.
// While much lies idle, the system may also take the pages of large freed blocks if it runs short.
class PageHeap {
 public:
  static PageHeap& instance();

  // Null if the system has no more to give.
  std::byte* allocate(std::size_t bytes);
  void release(std::byte* data, std::size_t bytes);
  // Whether the address lies in one of its segments.
  bool holds(const void* address);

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

  std::atomic<std::uintptr_t> lowest_{UINTPTR_MAX};  // of any segment so far, to answer most questions without the lock
  std::mutex mutex_;
  std::size_t used_ = 0;
  std::size_t most_used_ = 0;
  std::vector<Segment> segments_;
  // Small blocks that wait for a request of their size. Any other request first has them merge with their neighbours.
  std::array<Block, 8> recent_{};
  std::size_t recent_count_ = 0;
};

}  // namespace samebits
