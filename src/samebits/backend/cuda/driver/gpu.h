#pragma once

// The GPUs. The driver and NVRTC are loaded on first use, and every function here throws if they or the GPU are
// missing, or if a call fails. All of a GPU's work goes to one stream, in the order of the calls, from any thread.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "samebits/core/buffer.h"

namespace samebits::cuda {

// The functions below act on the GPU that this thread has selected, which is at first the one of index 0. A buffer and
// a kernel stay with the GPU on which they were made.
int selected_gpu();
class GpuSelection {
 public:
  explicit GpuSelection(int gpu);
  ~GpuSelection();
  GpuSelection(const GpuSelection&) = delete;
  GpuSelection& operator=(const GpuSelection&) = delete;

 private:
  int previous_;
};

// These two do not throw. They start the driver, after which a forked child cannot use any GPU.
// How many the driver shows, usable or not.
int gpu_count();
// What is missing for the GPU to be used, or nothing.
std::string why_unavailable();

struct GpuInfo {
  std::string name;
  int architecture;          // 90 for compute capability 9.0
  std::string cuda_version;  // the driver's
  std::string compiler;
};
const GpuInfo& gpu_info();

// Uninitialised GPU memory, whose data() the host must not read. It may be released while queued work still uses it.
// Throws OutOfMemoryError.
BufferPtr allocate(std::size_t bytes);
// Uploads, and downloads in buckets, wait for the GPU once for each kStagingBytes.
inline constexpr std::size_t kStagingBytes = std::size_t{16} << 20;
BufferPtr upload(const Buffer& host);
// These three wait for the work that is queued.
BufferPtr download(const Buffer& gpu);
std::vector<BufferPtr> download_in_buckets(std::span<const BufferPtr> buffers);
void synchronize();
// What the live buffers on the GPU hold together. Needs no GPU.
std::size_t allocated_bytes();

// A file that kernel source can include.
struct Header {
  std::string_view name;
  std::string_view text;
};

// CUDA source with one kernel, declared `extern "C" __global__ void kernel(const P parameters)` for some struct P of
// at most 4 KB. Its shared memory is static. The tests compile many as one unit, so what follows the #include lines
// must also compile inside a namespace.
using Source = std::string;

// A compiled and loaded Source.
class Kernel;
using KernelPtr = std::shared_ptr<const Kernel>;

// One kernel for each source: from memory, from the disk cache, or else compiled. `headers` is the same in every call.
// Several are compiled at a time, starting in the order of `sources`, so the slowest should come first.
std::vector<KernelPtr> load(std::span<const Source> sources, std::span<const Header> headers);
// The most that the kernels kept on a GPU take, besides those that a caller holds.
inline constexpr std::size_t kLoadedKernelBytes = std::size_t{64} << 20;
// Whether to say on stderr why each compile missed the disk cache. Needs no GPU.
void set_explain_compiles(bool enabled);

struct Grid {
  std::array<std::uint32_t, 3> blocks{1, 1, 1};
  std::uint32_t threads = 1;  // of a block, along x
};

// Queues the kernel, unless the grid is empty. `parameters` are the bytes of its P.
void launch(const Kernel& kernel, const Grid& grid, std::span<const std::byte> parameters);

}  // namespace samebits::cuda
