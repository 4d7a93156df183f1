#include "samebits/backend/device.h"

#include <fmt/format.h>

#include "samebits/backend/cuda/backend.h"
#include "samebits/backend/cuda/driver/gpu.h"

namespace samebits::backend {
namespace {

class CudaDevice final : public Accelerator {
 public:
  std::string why_unavailable() const override { return cuda::why_unavailable(); }
  std::string name() const override { return cuda::gpu_info().name; }
  std::string description() const override {
    const cuda::GpuInfo& info = cuda::gpu_info();
    return fmt::format("{} (sm_{}, CUDA {}, {})", info.name, info.architecture, info.cuda_version, info.compiler);
  }
  const Backend& backend() const override { return cuda::backend(); }
  BufferPtr upload(const Buffer& host) const override { return cuda::upload(host); }
  BufferPtr download(const Buffer& buffer) const override { return cuda::download(buffer); }
  void synchronize() const override { cuda::synchronize(); }
  std::size_t allocated_bytes() const override { return cuda::allocated_bytes(); }
  void set_explain_compiles(bool enabled) const override { cuda::set_explain_compiles(enabled); }
};

}  // namespace

const Accelerator& gpu() {
  // Never destroyed: other threads may still run ops at exit.
  static const Accelerator* const device = new CudaDevice;
  return *device;
}

}  // namespace samebits::backend
