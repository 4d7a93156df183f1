#include "samebits/backend/device.h"

#include <deque>
#include <utility>

#include "samebits/backend/cuda/backend.h"
#include "samebits/backend/cuda/driver/gpu.h"
#include "samebits/backend/cuda/driver/nvrtc_search.h"
#include "samebits/backend/cuda/first_use.h"
#include "samebits/core/check.h"
#include "samebits/core/device.h"

namespace samebits::backend {
namespace {

class CudaDevice final : public Accelerator {
 public:
  explicit CudaDevice(int index) : index_(index), backend_(cuda::make_backend(index)) {}

  std::string why_unavailable() const override { return selected(cuda::why_unavailable); }
  std::string why_refused() const override { return first_use_.why_refused(); }
  std::string name() const override { return selected(cuda::gpu_info).name; }
  std::string description() const override {
    const cuda::GpuInfo info = selected(cuda::gpu_info);
    return fmt::format("{} (sm_{}, CUDA {}, {})", info.name, info.architecture, info.cuda_version, info.compiler);
  }
  const Backend& backend() const override { return *backend_; }
  BufferPtr upload(const Buffer& host) const override {
    const cuda::GpuSelection selection(index_);
    return cuda::upload(host);
  }
  BufferPtr download(const Buffer& buffer) const override { return cuda::download(buffer); }
  std::vector<BufferPtr> download(std::span<const BufferPtr> buffers) const override {
    const cuda::GpuSelection selection(index_);
    return cuda::download_in_buckets(buffers);
  }
  void synchronize() const override { selected(cuda::synchronize); }
  std::size_t allocated_bytes() const override { return selected(cuda::allocated_bytes); }

 private:
  template <class Result>
  Result selected(Result (*function)()) const {
    const cuda::GpuSelection selection(index_);
    return function();
  }

  int index_;
  std::unique_ptr<Backend> backend_;
  mutable cuda::FirstUse first_use_{index_};
};

}  // namespace

const Accelerator& gpu(int index) {
  // Never destroyed: other threads may still run ops at exit.
  static const auto* const devices = [] {
    auto* all = new std::deque<CudaDevice>;
    for (int each = 0; each < Device::kMostGpus; ++each) all->emplace_back(each);
    return all;
  }();
  SAMEBITS_CHECK(index >= 0 && index < Device::kMostGpus, "expected the index of a GPU, got {}", index);
  return (*devices)[index];
}

int gpu_count() { return cuda::gpu_count(); }

void set_explain_gpu_compiles(bool enabled) { cuda::set_explain_compiles(enabled); }

void set_python_path(std::vector<std::string> folders) { cuda::set_python_path(std::move(folders)); }

}  // namespace samebits::backend
