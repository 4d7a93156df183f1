#pragma once

// What samebits uses of the CUDA driver and of NVRTC, declared here so that building needs no toolkit. A test compares
// every row with NVIDIA's headers. Enumerations are ints, and handles point to nothing that we read.

#include <cstddef>
#include <cstdint>

namespace samebits::cuda::api {

using Handle = void*;
using Address = unsigned long long;

inline Address address_of(const std::byte* data) { return reinterpret_cast<std::uintptr_t>(data); }

// CUuuid.
struct Uuid {
  unsigned char bytes[16];
};

// CUmemPoolProps.
struct PoolProperties {
  int allocation_type;
  int handle_types;
  int location_type;
  int location_id;
  void* security_attributes;
  unsigned char reserved[64];
};

// X(our name, NVIDIA's name, value)
#define SAMEBITS_CUDA_CONSTANTS(X)                                      \
  X(kSuccess, CUDA_SUCCESS, 0)                                          \
  X(kCompilerSuccess, NVRTC_SUCCESS, 0)                                 \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                          \
  X(kStubLibrary, CUDA_ERROR_STUB_LIBRARY, 34)                          \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100)                               \
  X(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(kPoolsSupported, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)   \
  X(kNonBlockingStream, CU_STREAM_NON_BLOCKING, 1)                      \
  X(kPinnedAllocation, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                \
  X(kDeviceLocation, CU_MEM_LOCATION_TYPE_DEVICE, 1)                    \
  X(kReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)            \
  X(kEndOfExtras, CU_LAUNCH_PARAM_END_AS_INT, 0)                        \
  X(kParameterBuffer, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1)         \
  X(kParameterBufferSize, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)

// X(our name, NVIDIA's name, the suffix of the symbol that it stands for, result, parameters...)
#define SAMEBITS_CUDA_DRIVER_FUNCTIONS(X)                                                                        \
  X(error_name, cuGetErrorName, , int, int, const char**)                                                        \
  X(error_text, cuGetErrorString, , int, int, const char**)                                                      \
  X(initialize, cuInit, , int, unsigned)                                                                         \
  X(version, cuDriverGetVersion, , int, int*)                                                                    \
  X(device_count, cuDeviceGetCount, , int, int*)                                                                 \
  X(device, cuDeviceGet, , int, int*, int)                                                                       \
  X(device_name, cuDeviceGetName, , int, char*, int, int)                                                        \
  X(device_uuid, cuDeviceGetUuid, _v2, int, Uuid*, int)                                                          \
  X(device_attribute, cuDeviceGetAttribute, , int, int*, int, int)                                               \
  X(retain_context, cuDevicePrimaryCtxRetain, , int, Handle*, int)                                               \
  X(push_context, cuCtxPushCurrent, _v2, int, Handle)                                                            \
  X(pop_context, cuCtxPopCurrent, _v2, int, Handle*)                                                             \
  X(create_stream, cuStreamCreate, , int, Handle*, unsigned)                                                     \
  X(synchronize, cuStreamSynchronize, , int, Handle)                                                             \
  X(create_pool, cuMemPoolCreate, , int, Handle*, const PoolProperties*)                                         \
  X(set_pool_attribute, cuMemPoolSetAttribute, , int, Handle, int, void*)                                        \
  X(trim_pool, cuMemPoolTrimTo, , int, Handle, std::size_t)                                                      \
  X(memory_info, cuMemGetInfo, _v2, int, std::size_t*, std::size_t*)                                             \
  X(allocate, cuMemAllocFromPoolAsync, , int, Address*, std::size_t, Handle, Handle)                             \
  X(release, cuMemFreeAsync, , int, Address, Handle)                                                             \
  X(allocate_pinned, cuMemAllocHost, _v2, int, void**, std::size_t)                                              \
  X(upload, cuMemcpyHtoDAsync, _v2, int, Address, const void*, std::size_t, Handle)                              \
  X(download, cuMemcpyDtoHAsync, _v2, int, void*, Address, std::size_t, Handle)                                  \
  X(load_module, cuModuleLoadData, , int, Handle*, const void*)                                                  \
  X(unload_module, cuModuleUnload, , int, Handle)                                                                \
  X(find_function, cuModuleGetFunction, , int, Handle*, Handle, const char*)                                     \
  X(launch, cuLaunchKernel, , int, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    Handle, void**, void**)

#define SAMEBITS_CUDA_COMPILER_FUNCTIONS(X)                                                                            \
  X(error_text, nvrtcGetErrorString, , const char*, int)                                                               \
  X(version, nvrtcVersion, , int, int*, int*)                                                                          \
  X(architecture_count, nvrtcGetNumSupportedArchs, , int, int*)                                                        \
  X(architectures, nvrtcGetSupportedArchs, , int, int*)                                                                \
  X(create, nvrtcCreateProgram, , int, Handle*, const char*, const char*, int, const char* const*, const char* const*) \
  X(destroy, nvrtcDestroyProgram, , int, Handle*)                                                                      \
  X(compile, nvrtcCompileProgram, , int, Handle, int, const char* const*)                                              \
  X(log_size, nvrtcGetProgramLogSize, , int, Handle, std::size_t*)                                                     \
  X(log, nvrtcGetProgramLog, , int, Handle, char*)                                                                     \
  X(ptx_size, nvrtcGetPTXSize, , int, Handle, std::size_t*)                                                            \
  X(ptx, nvrtcGetPTX, , int, Handle, char*)                                                                            \
  X(cubin_size, nvrtcGetCUBINSize, , int, Handle, std::size_t*)                                                        \
  X(cubin, nvrtcGetCUBIN, , int, Handle, char*)

#define SAMEBITS_CUDA_CONSTANT(name, nvidia_name, value) inline constexpr int name = value;
SAMEBITS_CUDA_CONSTANTS(SAMEBITS_CUDA_CONSTANT)
#undef SAMEBITS_CUDA_CONSTANT

template <class Signature>
struct Function {
  const char* name;
  const char* symbol;
  Signature* call = nullptr;
};

#define SAMEBITS_CUDA_MEMBER(name, nvidia_name, suffix, Result, ...) \
  Function<Result(__VA_ARGS__)> name{#nvidia_name, #nvidia_name #suffix};
struct Driver {
  SAMEBITS_CUDA_DRIVER_FUNCTIONS(SAMEBITS_CUDA_MEMBER)
};
struct Nvrtc {
  SAMEBITS_CUDA_COMPILER_FUNCTIONS(SAMEBITS_CUDA_MEMBER)
};
#undef SAMEBITS_CUDA_MEMBER

// The functions of a library from dlopen, which `description` names if one of them is missing.
Driver bind_driver(void* library, const char* description);
Nvrtc bind_nvrtc(void* library, const char* description);

}  // namespace samebits::cuda::api
