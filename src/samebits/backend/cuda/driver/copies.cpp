// Copies between the host and a GPU. The driver queues one only if the host's side is page-locked, so they pass through
// a staging area of such memory, and the host waits once each time that it is full.

#include <algorithm>
#include <cstring>
#include <mutex>

#include "samebits/backend/cuda/driver/context.h"
#include "samebits/backend/cuda/driver/gpu.h"
#include "samebits/core/check.h"

namespace samebits::cuda {
namespace {

// Allocated on first use, and handed out from its start.
class StagingArea {
 public:
  bool is_full() const { return used_ == kStagingBytes; }
  // Only once the GPU is done with it.
  void clear() { used_ = 0; }

  // As much of `bytes` as there is room for.
  std::span<std::byte> take(const Context& context, std::size_t bytes) {
    if (memory_ == nullptr) context.call(context.driver.allocate_pinned, &memory_, kStagingBytes);
    const std::span part(static_cast<std::byte*>(memory_) + used_, std::min(bytes, kStagingBytes - used_));
    used_ += (part.size() + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
    return part;
  }

 private:
  void* memory_ = nullptr;
  std::size_t used_ = 0;
};

class Uploader {
 public:
  void upload(const Context& context, const Buffer& host, const Buffer& gpu) {
    const std::lock_guard lock(mutex_);
    for (std::size_t done = 0; done < host.size();) {
      if (area_.is_full()) {
        context.synchronize();
        area_.clear();
      }
      const std::span<std::byte> staged = area_.take(context, host.size() - done);
      const void* source = std::memcpy(staged.data(), host.data() + done, staged.size());
      context.call(context.driver.upload, api::address_of(gpu.data() + done), source, staged.size(), context.stream);
      done += staged.size();
    }
  }

 private:
  std::mutex mutex_;
  StagingArea area_;
};

class Downloader {
 public:
  void download(const Context& context, std::span<const BufferPtr> sources, std::span<const BufferPtr> targets) {
    const std::lock_guard lock(mutex_);
    area_.clear();  // what a failed call left queued is overwritten, in the stream's order
    bucket_.clear();
    for (std::size_t i = 0; i < sources.size(); ++i) {
      for (std::size_t done = 0; done < sources[i]->size();) {
        if (area_.is_full()) finish_bucket(context);
        const std::span<std::byte> staged = area_.take(context, sources[i]->size() - done);
        context.call(context.driver.download, staged.data(), api::address_of(sources[i]->data() + done), staged.size(),
                     context.stream);
        bucket_.push_back({staged, targets[i]->data() + done});
        done += staged.size();
      }
    }
    finish_bucket(context);
  }

 private:
  struct Part {
    std::span<const std::byte> staged;
    std::byte* target;
  };

  void finish_bucket(const Context& context) {
    context.synchronize();
    for (const auto& [staged, target] : bucket_) std::memcpy(target, staged.data(), staged.size());
    bucket_.clear();
    area_.clear();
  }

  std::mutex mutex_;
  StagingArea area_;
  std::vector<Part> bucket_;
};

}  // namespace

BufferPtr upload(const Buffer& host) {
  SAMEBITS_CHECK(!host.is_on_gpu(), "upload: expected the host's memory, got the GPU's");
  BufferPtr gpu = allocate(host.size());
  const Context context;
  state_of_gpu<Uploader>(context.gpu).upload(context, host, *gpu);
  return gpu;
}

// The wait comes anyway, so it needs no staging.
BufferPtr download(const Buffer& gpu) {
  SAMEBITS_CHECK(gpu.is_on_gpu(), "download: expected the GPU's memory, got the host's");
  const Context context(gpu.gpu());
  auto host = std::make_shared<Buffer>(gpu.size());
  if (gpu.size() > 0) {
    context.call(context.driver.download, host->data(), api::address_of(gpu.data()), gpu.size(), context.stream);
  }
  context.synchronize();
  return host;
}

std::vector<BufferPtr> download_in_buckets(std::span<const BufferPtr> buffers) {
  const Context context;
  std::vector<BufferPtr> copies;
  for (const BufferPtr& buffer : buffers) {
    SAMEBITS_CHECK(buffer->gpu() == context.gpu, "download: expected the memory of cuda:{}", context.gpu);
    copies.push_back(std::make_shared<Buffer>(buffer->size()));
  }
  state_of_gpu<Downloader>(context.gpu).download(context, buffers, copies);
  return copies;
}

}  // namespace samebits::cuda
