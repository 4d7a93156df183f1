// The driver's functions.

#include <sys/mman.h>

#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

#include "cuda/stand_in/blocks.h"
#include "cuda/stand_in/control.h"
#include "cuda/stand_in/gpus.h"
#include "cuda/stand_in/memory.h"

namespace stand_in {
namespace {

constexpr std::size_t kMostQueuedBytes = 256 << 20;

std::vector<std::byte> parameters_among(void** extras) {
  const std::byte* data = nullptr;
  std::size_t size = 0;
  for (; extras != nullptr && *extras != nullptr; extras += 2) {
    const auto tag = reinterpret_cast<std::uintptr_t>(extras[0]);
    if (tag == api::kParameterBuffer) data = static_cast<const std::byte*>(extras[1]);
    if (tag == api::kParameterBufferSize) size = *static_cast<const std::size_t*>(extras[1]);
  }
  require(data != nullptr && size > 0, kInvalidValue, "no parameters");
  return {data, data + size};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

STAND_IN_EXPORT int cuGetErrorName(int result, const char** name) {
  static const std::map<int, const char*> names{{kInvalidValue, "CUDA_ERROR_INVALID_VALUE"},
                                                {kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
                                                {kNotInitialized, "CUDA_ERROR_NOT_INITIALIZED"},
                                                {kInvalidImage, "CUDA_ERROR_INVALID_IMAGE"},
                                                {kInvalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
                                                {kInvalidHandle, "CUDA_ERROR_INVALID_HANDLE"},
                                                {kNotFound, "CUDA_ERROR_NOT_FOUND"},
                                                {kLaunchFailed, "CUDA_ERROR_LAUNCH_FAILED"}};
  *name = names.contains(result) ? names.at(result) : nullptr;
  return *name == nullptr ? kInvalidValue : 0;
}

STAND_IN_EXPORT int cuGetErrorString(int, const char** text) {
  *text = last_failure().c_str();
  return 0;
}

STAND_IN_EXPORT int cuInit(unsigned) {
  return serve(__func__, [] { initialize(); });
}

STAND_IN_EXPORT int cuDriverGetVersion(int* version) {
  return serve(__func__, [&] { *version = static_cast<int>(setting("driver_version")); });
}

STAND_IN_EXPORT int cuDeviceGetCount(int* count) {
  return serve_initialized(__func__, [&] { *count = static_cast<int>(setting("gpus")); });
}

STAND_IN_EXPORT int cuDeviceGet(int* device, int ordinal) {
  return serve_initialized(__func__, [&] { *device = handle_of_gpu(ordinal); });
}

STAND_IN_EXPORT int cuDeviceGetName(char* name, int size, int) {
  return serve_initialized(__func__, [&] { std::snprintf(name, size, "the stand-in"); });
}

STAND_IN_EXPORT int cuDeviceGetUuid_v2(api::Uuid* uuid, int device) {
  return serve_initialized(__func__, [&] { std::memset(uuid, 0xa0 + gpu_of_handle(device).index, sizeof(*uuid)); });
}

STAND_IN_EXPORT int cuDeviceGetAttribute(int* value, int attribute, int) {
  return serve_initialized(__func__, [&] {
    const std::map<int, long> values{{api::kCapabilityMajor, setting("architecture") / 10},
                                     {api::kCapabilityMinor, setting("architecture") % 10},
                                     {api::kPoolsSupported, setting("pools_supported")}};
    require(values.contains(attribute), kInvalidValue, "unknown attribute {}", attribute);
    *value = static_cast<int>(values.at(attribute));
  });
}

STAND_IN_EXPORT int cuDevicePrimaryCtxRetain(api::Handle* context, int device) {
  return serve_initialized(__func__, [&] { *context = &gpu_of_handle(device); });
}

STAND_IN_EXPORT int cuCtxPushCurrent_v2(api::Handle context) {
  return serve_initialized(__func__, [&] {
    pushed_contexts().push_back(&gpu_of_context(context));
    ++counter("contexts");
  });
}

STAND_IN_EXPORT int cuCtxPopCurrent_v2(api::Handle* context) {
  return serve_in_context(__func__, [&](Gpu& gpu) {
    *context = &gpu;
    pushed_contexts().pop_back();
    --counter("contexts");
  });
}

STAND_IN_EXPORT int cuStreamCreate(api::Handle* stream, unsigned) {
  return serve_in_context(__func__, [&](Gpu& gpu) { *stream = &gpu.stream; });
}

STAND_IN_EXPORT int cuStreamSynchronize(api::Handle stream) {
  return serve_in_stream(__func__, stream, [](Gpu& gpu) { gpu.wait(); });
}

STAND_IN_EXPORT int cuMemPoolCreate(api::Handle* pool, const api::PoolProperties* properties) {
  return serve_initialized(__func__, [&] { *pool = &gpu_of_handle(properties->location_id).pool; });
}

STAND_IN_EXPORT int cuMemPoolSetAttribute(api::Handle pool, int, void*) {
  return serve_initialized(__func__, [&] { check_pool(pool); });
}

STAND_IN_EXPORT int cuMemPoolTrimTo(api::Handle pool, std::size_t) {
  return serve_initialized(__func__, [&] { check_pool(pool); });
}

STAND_IN_EXPORT int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return serve_in_context(__func__, [&](Gpu& gpu) {
    *total = setting("memory_bytes");
    *free = *total - std::min(*total, gpu.allocated_bytes);
  });
}

STAND_IN_EXPORT int cuMemAllocFromPoolAsync(api::Address* result, std::size_t bytes, api::Handle pool,
                                            api::Handle stream) {
  return serve_in_stream(__func__, stream, [&](Gpu& gpu) {
    require(pool == &gpu.pool && bytes > 0, kInvalidValue, "not the pool, or no bytes");
    const auto total = static_cast<std::size_t>(setting("full_gpu") == gpu.index ? 0 : setting("memory_bytes"));
    require(bytes <= total && gpu.allocated_bytes <= total - bytes, kOutOfMemory, "out of memory");
    if (gpu.queued_bytes > kMostQueuedBytes) gpu.run_queue();
    const std::uintptr_t address = *result = reserve(bytes);
    gpu.allocations[address] = bytes;
    gpu.allocated_bytes += bytes;
    gpu.queued_bytes += bytes + kPageBytes;
    ++counter("allocations");
    gpu.queue.emplace_back([=, is_poisoned = setting("rehearsing") == 0] { bring_alive(address, bytes, is_poisoned); });
  });
}

STAND_IN_EXPORT int cuMemFreeAsync(api::Address address, api::Handle stream) {
  return serve_in_stream(__func__, stream, [&](Gpu& gpu) {
    const auto allocation = gpu.allocations.extract(address);
    require(!allocation.empty(), kInvalidValue, "{:#x} is not allocated", address);
    gpu.allocated_bytes -= allocation.mapped();
    --counter("allocations");
    gpu.queue.emplace_back([address, bytes = allocation.mapped()] { retire(address, bytes); });
  });
}

STAND_IN_EXPORT int cuMemAllocHost_v2(void** memory, std::size_t bytes) {
  return serve_in_context(__func__, [&](Gpu& gpu) {
    *memory = map_zeros(bytes, PROT_READ | PROT_WRITE);
    gpu.pinned.emplace_back(static_cast<const char*>(*memory), bytes);
  });
}

// Page-locked memory is read only when the stream gets there.
STAND_IN_EXPORT int cuMemcpyHtoDAsync_v2(api::Address to, const char* from, std::size_t bytes, api::Handle stream) {
  return serve_in_stream(__func__, stream, [&](Gpu& gpu) {
    const bool is_pinned = gpu.is_pinned(from);
    const auto staged = std::make_shared<std::string>(from, is_pinned ? 0 : bytes);
    gpu.queue_copy(to, bytes, [=](void* memory) { std::memcpy(memory, is_pinned ? from : staged->data(), bytes); });
  });
}

// It is also written only then, while a copy to other memory makes the host wait.
STAND_IN_EXPORT int cuMemcpyDtoHAsync_v2(void* to, api::Address from, std::size_t bytes, api::Handle stream) {
  return serve_in_stream(__func__, stream, [&](Gpu& gpu) {
    if (setting("rehearsing") != 0) {
      std::memset(to, bytes == 1 && setting("rehearsing") == 2 ? 1 : 0, bytes);
      return;
    }
    gpu.queue_copy(from, bytes, [=](void* memory) { std::memcpy(to, memory, bytes); });
    if (!gpu.is_pinned(to)) gpu.wait();
  });
}

STAND_IN_EXPORT int cuModuleLoadData(Module** module, const char* image) {
  return serve_in_context(__func__, [&](Gpu& gpu) {
    constexpr std::string_view kStart = "stand-in ";
    require(std::string_view(image).starts_with(kStart), kInvalidImage, "not an image of the stand-in's NVRTC");
    const char* line_end = std::strchr(image, '\n');
    *module = new Module{Program::create({image + kStart.size(), line_end}, line_end + 1)};
    gpu.modules.insert(*module);
    ++counter("modules");
  });
}

STAND_IN_EXPORT int cuModuleUnload(Module* module) {
  return serve_in_context(__func__, [&](Gpu& gpu) {
    require(gpu.modules.contains(module) && module->queued_launches == 0, kInvalidHandle,
            "not loaded, or still queued");
    gpu.modules.erase(module);
    delete module;
    --counter("modules");
  });
}

STAND_IN_EXPORT int cuModuleGetFunction(Module** function, Module* module, const char* name) {
  return serve_in_context(__func__, [&](Gpu& gpu) {
    require(gpu.modules.contains(module) && std::string_view(name) == "kernel", kNotFound, "no function {}", name);
    *function = module;
  });
}

STAND_IN_EXPORT int cuLaunchKernel(Module* module, unsigned x, unsigned y, unsigned z, unsigned threads,
                                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, api::Handle stream,
                                   void** pointers, void** extras) {
  return serve_in_stream(__func__, stream, [&](Gpu& gpu) {
    throw_any_fault();
    require(gpu.modules.contains(module), kInvalidHandle, "the kernel is not loaded");
    require(x - 1 < 0x7fffffff && y - 1 < 0xffff && z - 1 < 0xffff && threads - 1 < kMostThreads, kInvalidValue,
            "the grid or the block is empty or too large");
    require(threads_y == 1 && threads_z == 1 && shared_bytes == 0 && pointers == nullptr, kInvalidValue,
            "not modelled");
    counter("blocks") += long{x} * y * z;
    if (setting("rehearsing") != 0) return;
    gpu.queue.emplace_back([=, parameters = parameters_among(extras)] {
      --module->queued_launches;
      if (setting("fault") == 0) run_kernel(*module->program, {x, y, z}, threads, parameters);
    });
    ++module->queued_launches;
  });
}

// NOLINTEND(readability-identifier-naming)

}  // namespace stand_in
