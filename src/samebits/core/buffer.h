#pragma once

#include <cstddef>
#include <memory>

namespace samebits {

inline constexpr std::size_t kBufferAlignment = 64;

// Uninitialised, aligned memory. Large buffers come from a heap that keeps its pages, so a steady loop takes no page
// faults, whatever its sizes.
class Buffer {
 public:
  // Throws OutOfMemoryError if the live buffers would pass memory_limit() or the system refuses.
  explicit Buffer(std::size_t bytes);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  std::byte* data_;
  std::size_t size_;
};
using BufferPtr = std::shared_ptr<Buffer>;

// The most that live buffers may hold together: the machine's memory, or the control group's limit if lower.
std::size_t memory_limit();
std::size_t live_bytes();
std::size_t peak_bytes();
void reset_peak_bytes();

}  // namespace samebits
