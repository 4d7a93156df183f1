#include <algorithm>
#include <atomic>

#include "samebits/backend/cuda/driver/context.h"
#include "samebits/backend/cuda/driver/gpu.h"
#include "samebits/core/check.h"

namespace samebits::cuda {
namespace {

struct Usage {
  std::atomic<std::size_t> bytes{0};
};

void release_gpu_memory(int gpu, std::byte* data, std::size_t bytes) noexcept {
  state_of_gpu<Usage>(gpu).bytes -= bytes;
  release_in_context(gpu, [&](const Context& context) {
    context.call(context.driver.release, api::address_of(data), context.stream);
  });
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
    fail<OutOfMemoryError>(
        "out of GPU memory on cuda:{}: cannot allocate {} bytes with {} in use, and {} free of the GPU's {}",
        context.gpu, bytes, allocated_bytes(), free, total);
  }
  check_result(context.driver, context.driver.allocate.name, result);
  return address;
}

}  // namespace

BufferPtr allocate(std::size_t bytes) {
  const int gpu = selected_gpu();
  Usage& usage = state_of_gpu<Usage>(gpu);
  auto* data = reinterpret_cast<std::byte*>(allocate_address(Context(), bytes));
  usage.bytes += bytes;
  try {
    return std::make_shared<Buffer>(gpu, data, bytes, release_gpu_memory);
  } catch (const std::bad_alloc&) {
    release_gpu_memory(gpu, data, bytes);
    throw;
  }
}

std::size_t allocated_bytes() { return state_of_gpu<Usage>(selected_gpu()).bytes; }

}  // namespace samebits::cuda
