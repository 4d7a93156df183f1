// Stand-ins for posix_memalign and free in the library that allocates PyTorch's tensors. They take large blocks from
// samebits' own heap and small ones from a pool, and leave the rest, and whatever was allocated earlier, to the C
// library.

#include <nanobind/stl/pair.h>

#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>

#include "bridge/bridge.h"
#include "samebits/core/buffer.h"
#include "samebits/core/page_heap.h"

namespace samebits::python {
namespace {

constexpr std::size_t kLeastBytes = std::size_t{32} << 10;

// Small blocks, whose sizes are powers of two. glibc keeps no aligned block for reuse, and takes several times as long
// to cut one. No thread ever waits here, so a fork cannot leave one stuck.
class SmallBlocks {
 public:
  // Null if the pool is full, or another thread is allocating.
  void* allocate(std::size_t bytes) {
    if (is_allocating_.exchange(true, std::memory_order_acquire)) return nullptr;
    const auto kind = static_cast<std::size_t>(std::bit_width((bytes - 1) / kBufferAlignment));
    // Only one thread takes from a list at a time, so its first block cannot leave and come back unseen.
    Header* block = free_[kind].load(std::memory_order_acquire);
    while (block != nullptr && !free_[kind].compare_exchange_weak(block, block->next, std::memory_order_acquire)) {
    }
    if (const std::size_t size = sizeof(Header) + (kBufferAlignment << kind);
        block == nullptr && used_ + size <= sizeof(memory_)) {
      block = new (&memory_[used_]) Header{nullptr, kind};
      used_ += size;
    }
    is_allocating_.store(false, std::memory_order_release);
    return block != nullptr ? block + 1 : nullptr;
  }

  bool holds(const void* data) const {
    return reinterpret_cast<std::uintptr_t>(data) - reinterpret_cast<std::uintptr_t>(memory_) < sizeof(memory_);
  }

  void release(void* data) {
    Header* block = static_cast<Header*>(data) - 1;
    std::atomic<Header*>& first = free_[block->kind];
    block->next = first.load(std::memory_order_relaxed);
    while (!first.compare_exchange_weak(block->next, block, std::memory_order_release, std::memory_order_relaxed)) {
    }
  }

 private:
  struct alignas(kBufferAlignment) Header {
    Header* next;
    std::size_t kind;
  };

  std::atomic<bool> is_allocating_{false};
  std::size_t used_ = 0;
  std::array<std::atomic<Header*>, std::bit_width(kLeastBytes / kBufferAlignment)> free_{};
  alignas(kBufferAlignment) std::byte memory_[std::size_t{4} << 20] = {};
};
constinit SmallBlocks small_blocks;

// A large block's size is in the cache line before it.
int allocate_aligned(void** result, std::size_t alignment, std::size_t bytes) noexcept {
  if (bytes > 0 && bytes < kLeastBytes && alignment <= kBufferAlignment) {
    *result = small_blocks.allocate(bytes);
    if (*result != nullptr) return 0;
  }
  if (bytes < kLeastBytes || bytes > memory_limit() || alignment > kBufferAlignment)
    return posix_memalign(result, alignment, bytes);
  bytes += kBufferAlignment;
  std::byte* block = PageHeap::instance().allocate(bytes);
  if (block == nullptr) return ENOMEM;
  std::memcpy(block, &bytes, sizeof(bytes));
  *result = block + kBufferAlignment;
  return 0;
}

void release(void* data) noexcept {
  if (small_blocks.holds(data)) return small_blocks.release(data);
  if (!PageHeap::instance().holds(data)) return std::free(data);
  std::byte* block = static_cast<std::byte*>(data) - kBufferAlignment;
  std::size_t bytes = 0;
  std::memcpy(&bytes, block, sizeof(bytes));
  PageHeap::instance().release(block, bytes);
}

}  // namespace

void bind_bridge_tensor_heap(nanobind::module_& module) {
  module.def("_tensor_heap_functions", [] {
    return std::pair(reinterpret_cast<std::uintptr_t>(allocate_aligned), reinterpret_cast<std::uintptr_t>(release));
  });
}

}  // namespace samebits::python
