// Stand-ins for posix_memalign and free in the library that allocates PyTorch's tensors. They take large blocks from
// samebits' own heap, and leave the rest, and whatever was allocated earlier, to the C library.

#include <nanobind/stl/pair.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "bridge/bridge.h"
#include "samebits/core/buffer.h"
#include "samebits/core/page_heap.h"

namespace samebits::python {
namespace {

constexpr std::size_t kLeastBytes = std::size_t{32} << 10;

// A block's size is in the cache line before it.
int allocate_aligned(void** result, std::size_t alignment, std::size_t bytes) noexcept {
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
