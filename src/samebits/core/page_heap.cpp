#include "samebits/core/page_heap.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "samebits/core/buffer.h"

namespace samebits {
namespace {

constexpr std::size_t kSegmentBytes = std::size_t{1} << 30;
// Beyond this, filling a block takes far longer than finding one.
constexpr std::size_t kLargestRecentBytes = std::size_t{256} << 10;

// The extra cache lines keep equally sized neighbours from falling into the same cache sets.
std::size_t padded(std::size_t bytes) { return (bytes / kBufferAlignment + 5) * kBufferAlignment; }

constexpr std::size_t kMostIdleBytes = std::size_t{1} << 30;

// Pages that the system does not take stay as they are, and cost nothing to use again. Huge ones are not split.
void offer_to_system(std::byte* data, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(data) % kHugePage;
  if (bytes >= skipped + kHugePage) madvise(data + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_FREE);
}

}  // namespace

PageHeap& PageHeap::instance() {
  // Never destroyed: buffers in static objects may be released at exit.
  static PageHeap* const heap = [] {
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
    return new PageHeap;
  }();
  return *heap;
}

std::byte* PageHeap::allocate(std::size_t bytes) {
  bytes = padded(bytes);
  const std::lock_guard lock(mutex_);
  for (std::size_t i = recent_count_; i-- > 0;) {
    if (recent_[i].bytes == bytes) return std::exchange(recent_[i], recent_[--recent_count_]).data;
  }
  while (recent_count_ > 0) give_back(recent_[--recent_count_]);
  do {
    for (Segment& segment : segments_) {
      if (const auto start = segment.free.take(bytes)) {
        segment.used += bytes;
        most_used_ = std::max(most_used_, used_ += bytes);
        return segment.base + *start;
      }
    }
  } while (add_segment(bytes));
  return nullptr;
}

void PageHeap::release(std::byte* data, std::size_t bytes) {
  const Block block{data, padded(bytes)};
  const std::lock_guard lock(mutex_);
  if (bytes <= kLargestRecentBytes && recent_count_ < recent_.size()) {
    recent_[recent_count_++] = block;
  } else {
    give_back(block);
  }
}

bool PageHeap::holds(const void* address) {
  if (reinterpret_cast<std::uintptr_t>(address) < lowest_.load(std::memory_order_relaxed)) return false;
  const std::lock_guard lock(mutex_);
  return std::any_of(segments_.begin(), segments_.end(), [&](const Segment& segment) {
    return address >= segment.base && address < segment.base + segment.size;
  });
}

void PageHeap::give_back(Block block) {
  const auto [data, bytes] = block;
  for (Segment& segment : segments_) {
    if (data >= segment.base && data < segment.base + segment.size) {
      segment.free.give(static_cast<std::size_t>(data - segment.base), bytes);
      segment.used -= bytes;
      if (most_used_ - (used_ -= bytes) > kMostIdleBytes) offer_to_system(data, bytes);
      return;
    }
  }
}

bool PageHeap::add_segment(std::size_t bytes) {
  std::erase_if(segments_,
                [](const Segment& segment) { return segment.used == 0 && munmap(segment.base, segment.size) == 0; });
  // The exact size is the second try, for processes whose address space is limited.
  for (const std::size_t size : {std::max(bytes, kSegmentBytes), bytes}) {
    void* base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) continue;
    madvise(base, size, MADV_HUGEPAGE);
    lowest_ = std::min(lowest_.load(), reinterpret_cast<std::uintptr_t>(base));
    segments_.push_back({static_cast<std::byte*>(base), size, 0, {}});
    segments_.back().free.give(0, size);
    return true;
  }
  return false;
}

}  // namespace samebits
