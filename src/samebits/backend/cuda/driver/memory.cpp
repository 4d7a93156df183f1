#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "samebits/backend/cuda/driver/context.h"
#include "samebits/backend/cuda/driver/gpu.h"
#include "samebits/core/check.h"

namespace samebits::cuda {
namespace {

std::atomic<std::size_t> gpu_bytes_in_use{0};

api::Address address_of(const std::byte* data) { return reinterpret_cast<std::uintptr_t>(data); }

void release_gpu_memory(std::byte* data, std::size_t bytes) noexcept {
  gpu_bytes_in_use -= bytes;
  release_in_context(
      [&](const Context& context) { context.call(context.driver.release, address_of(data), context.stream); });
}

api::Address allocate_address(const Context& context, std::size_t bytes) {
  api::Address address = 0;
  const auto attempt = [&] {
    return context.driver.allocate.call(&address, std::max<std::size_t>(bytes, 1), context.pool, context.stream);
  };
  int result = attempt();
  if (result == api::kOutOfMemory) {
    // What the pool keeps may be in pieces that are too small.
    context.synchronize();
    context.call(context.driver.trim_pool, context.pool, std::size_t{0});
    result = attempt();
  }
  if (result == api::kOutOfMemory) {
    std::size_t free = 0;
    std::size_t total = 0;
    context.call(context.driver.memory_info, &free, &total);
    fail<OutOfMemoryError>("out of GPU memory: cannot allocate {} bytes with {} in use, and {} free of the GPU's {}",
                           bytes, gpu_bytes_in_use.load(), free, total);
  }
  check_result(context.driver, context.driver.allocate.name, result);
  return address;
}

// The driver may read an upload's source after the call has returned. Copying it to a ring of page-locked memory first
// lets the caller have its own back without waiting for the GPU, except when the ring is full.
class Staging {
 public:
  static constexpr std::size_t kMostBytes = std::size_t{4} << 20;

  void upload(const Context& context, const Buffer& host, const Buffer& gpu) {
    const std::lock_guard lock(mutex_);
    if (ring_ == nullptr) context.call(context.driver.allocate_pinned, &ring_, kRingBytes);
    if (used_ + host.size() > kRingBytes) {
      context.synchronize();
      used_ = 0;
    }
    const void* staged = std::memcpy(static_cast<std::byte*>(ring_) + used_, host.data(), host.size());
    used_ += (host.size() + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
    context.call(context.driver.upload, address_of(gpu.data()), staged, host.size(), context.stream);
  }

 private:
  static constexpr std::size_t kRingBytes = 4 * kMostBytes;

  std::mutex mutex_;
  void* ring_ = nullptr;
  std::size_t used_ = 0;
};

}  // namespace

BufferPtr allocate(std::size_t bytes) {
  auto* data = reinterpret_cast<std::byte*>(allocate_address(Context(), bytes));
  gpu_bytes_in_use += bytes;
  try {
    return std::make_shared<Buffer>(data, bytes, release_gpu_memory);
  } catch (const std::bad_alloc&) {
    release_gpu_memory(data, bytes);
    throw;
  }
}

BufferPtr upload(const Buffer& host) {
  SAMEBITS_CHECK(!host.is_on_gpu(), "upload: expected the host's memory, got the GPU's");
  BufferPtr gpu = allocate(host.size());
  if (host.size() == 0) return gpu;
  const Context context;
  if (host.size() <= Staging::kMostBytes) {
    static auto* const staging = new Staging;  // never destroyed, like the context
    staging->upload(context, host, *gpu);
  } else {
    context.call(context.driver.upload, address_of(gpu->data()), host.data(), host.size(), context.stream);
    context.synchronize();
  }
  return gpu;
}

BufferPtr download(const Buffer& gpu) {
  SAMEBITS_CHECK(gpu.is_on_gpu(), "download: expected the GPU's memory, got the host's");
  const Context context;
  auto host = std::make_shared<Buffer>(gpu.size());
  if (gpu.size() > 0) {
    context.call(context.driver.download, host->data(), address_of(gpu.data()), gpu.size(), context.stream);
  }
  context.synchronize();
  return host;
}

void synchronize() { Context().synchronize(); }

std::size_t allocated_bytes() { return gpu_bytes_in_use; }

}  // namespace samebits::cuda
