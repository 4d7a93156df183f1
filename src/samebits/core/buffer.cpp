#include "samebits/core/buffer.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "samebits/core/cgroup.h"
#include "samebits/core/check.h"
#include "samebits/core/page_heap.h"
#include "samebits/core/shape.h"

namespace samebits {
namespace {

constexpr std::size_t kLargeBytes = std::size_t{16} << 10;

std::atomic<std::size_t> live{0};
std::atomic<std::size_t> peak{0};

// A small buffer keeps its distance from the start of its malloc block in the byte before it. That is several times
// cheaper than aligned_alloc.
std::byte* allocate_small(std::size_t bytes) {
  auto* block = static_cast<std::byte*>(std::malloc(bytes + kBufferAlignment));
  if (block == nullptr) return nullptr;
  const std::size_t shift = kBufferAlignment - reinterpret_cast<std::uintptr_t>(block) % kBufferAlignment;
  block[shift - 1] = static_cast<std::byte>(shift);
  return block + shift;
}

void release_small(std::byte* data) { std::free(data - static_cast<std::size_t>(data[-1])); }

std::size_t find_memory_limit() {
  const auto machine =
      static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGE_SIZE));
  return std::min(machine, read_cgroup_limits().memory_bytes);
}

}  // namespace

Buffer::Buffer(std::size_t bytes) : data_(nullptr), size_(bytes) {
  const std::size_t before = live.load(std::memory_order_relaxed);
  if (bytes <= memory_limit() && before <= memory_limit() - bytes) {
    data_ = bytes < kLargeBytes ? allocate_small(bytes) : PageHeap::instance().allocate(bytes);
  }
  SAMEBITS_CHECK_AS(OutOfMemoryError, data_ != nullptr,
                    "out of memory: cannot allocate {} bytes with {} in use, of a limit of {}", bytes, before,
                    memory_limit());
  const std::size_t now = live.fetch_add(bytes, std::memory_order_relaxed) + bytes;
  for (std::size_t seen = peak.load(std::memory_order_relaxed); seen < now && !peak.compare_exchange_weak(seen, now);) {
  }
}

Buffer::~Buffer() {
  if (is_borrowed_) return;
  if (is_on_gpu()) {
    release_gpu_(gpu_, data_, size_);
    return;
  }
  if (size_ < kLargeBytes) {
    release_small(data_);
  } else {
    PageHeap::instance().release(data_, size_);
  }
  live.fetch_sub(size_, std::memory_order_relaxed);
}

std::size_t memory_limit() {
  static const std::size_t limit = find_memory_limit();
  return limit;
}

std::size_t live_bytes() { return live; }
std::size_t peak_bytes() { return peak; }
void reset_peak_bytes() { peak = live.load(); }

}  // namespace samebits
