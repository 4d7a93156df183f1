#pragma once

#include <cstddef>
#include <memory>

namespace samebits {

inline constexpr std::size_t kBufferAlignment = 64;

// Uninitialised, aligned memory. Large buffers come from a heap that keeps its pages, so a steady loop takes no page
// faults, whatever its sizes.
class Buffer {
 public:
  using ReleaseGpuMemory = void (*)(int gpu, std::byte* address, std::size_t bytes) noexcept;

  // Throws OutOfMemoryError if the live buffers would pass memory_limit() or the system refuses.
  explicit Buffer(std::size_t bytes);
  // Borrows memory, which need only be aligned for its elements. No plan takes it over for a result unasked.
  Buffer(std::byte* data, std::size_t bytes) : data_(data), size_(bytes), is_borrowed_(true) {}
  // Owns memory of the GPU of that index, which the host must not read and which does not count as live bytes.
  Buffer(int gpu, std::byte* address, std::size_t bytes, ReleaseGpuMemory release)
      : data_(address), size_(bytes), release_gpu_(release), gpu_(gpu) {}
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }
  bool is_borrowed() const { return is_borrowed_; }
  bool is_on_gpu() const { return release_gpu_ != nullptr; }
  // The index of its GPU, or -1.
  int gpu() const { return gpu_; }
  // Whether its contents follow from an op's sizes and options alone, as a table of an FFT's does.
  bool is_constant() const { return is_constant_; }
  void mark_constant() { is_constant_ = true; }

 private:
  std::byte* data_;
  std::size_t size_;
  ReleaseGpuMemory release_gpu_ = nullptr;
  int gpu_ = -1;
  bool is_borrowed_ = false;
  bool is_constant_ = false;
};
using BufferPtr = std::shared_ptr<Buffer>;

// The most that live buffers may hold together: the machine's memory, or the control group's limit if lower.
std::size_t memory_limit();
std::size_t live_bytes();
std::size_t peak_bytes();
void reset_peak_bytes();

}  // namespace samebits
