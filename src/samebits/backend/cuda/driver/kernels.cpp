#include <algorithm>
#include <atomic>
#include <cstdio>
#include <exception>
#include <list>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "samebits/backend/cuda/driver/context.h"
#include "samebits/backend/cuda/driver/disk_cache.h"
#include "samebits/backend/cuda/driver/gpu.h"
#include "samebits/core/check.h"
#include "samebits/core/function_ref.h"
#include "samebits/core/launcher.h"

namespace samebits::cuda {

class Kernel {
 public:
  Kernel(int gpu, Source source, const std::string& image)
      : gpu_(gpu), source_(std::move(source)), bytes_(source_.size() + image.size()) {
    const Context context(gpu);
    context.call(context.driver.load_module, &module_, image.c_str());
    try {
      context.call(context.driver.find_function, &function_, module_, "kernel");
    } catch (const Error&) {
      unload();
      throw;
    }
  }
  ~Kernel() { unload(); }
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  int gpu() const { return gpu_; }
  const Source& source() const { return source_; }
  std::size_t bytes() const { return bytes_; }
  api::Handle function() const { return function_; }

 private:
  void unload() noexcept {
    release_in_context(gpu_, [&](const Context& context) {
      context.synchronize();  // it may still be queued
      context.call(context.driver.unload_module, module_);
    });
  }

  int gpu_;
  Source source_;
  std::size_t bytes_;
  api::Handle module_ = nullptr;
  api::Handle function_ = nullptr;
};

namespace {

std::atomic<bool> explains_kernel_compiles{false};

// A GPU's most recently used kernels, by source. One that is dropped here stays loaded while a plan holds it.
class LoadedKernels {
 public:
  KernelPtr find(const Source& source) {
    const std::lock_guard lock(mutex_);
    const auto found = by_source_.find(source);
    if (found == by_source_.end()) return nullptr;
    kernels_.splice(kernels_.begin(), kernels_, found->second);
    return kernels_.front();
  }

  void insert(const KernelPtr& kernel) {
    std::list<KernelPtr> dropped;  // unloaded without the lock
    const std::lock_guard lock(mutex_);
    if (by_source_.contains(kernel->source())) return;
    kernels_.push_front(kernel);
    by_source_.emplace(kernel->source(), kernels_.begin());
    for (bytes_ += kernel->bytes(); bytes_ > kLoadedKernelBytes;) {
      dropped.splice(dropped.begin(), kernels_, std::prev(kernels_.end()));
      by_source_.erase(dropped.front()->source());
      bytes_ -= dropped.front()->bytes();
    }
  }

 private:
  std::mutex mutex_;
  std::list<KernelPtr> kernels_;  // most recently used first
  std::unordered_map<std::string_view, std::list<KernelPtr>::iterator> by_source_;
  std::size_t bytes_ = 0;
};

// Gets the kernels that are not in memory.
class KernelBuilder {
 public:
  explicit KernelBuilder(std::span<const Header> headers) : headers_(headers) {
    for (const std::string& option : compiler_.options()) options_ += (options_.empty() ? "" : " ") + option;
    for (const Header& header : headers)
      header_text_ += fmt::format("{} {}\n{}", header.name, header.text.size(), header.text);
  }

  KernelPtr build(const Source& source) {
    const KernelKey key{compiler_.version(), compiler_.target(), options_, header_text_, source};
    if (const std::optional<std::string> image = disk_.find(key)) {
      try {
        return std::make_shared<Kernel>(gpu_, source, *image);
      } catch (const OutOfMemoryError&) {
        throw;
      } catch (const Error& error) {
        std::fprintf(stderr, "samebits: warning: a cached kernel is compiled again, as %s\n", error.what());
      }
    } else if (explains_kernel_compiles) {
      std::fprintf(stderr, "samebits: compiling a CUDA kernel for %s: %s\n", compiler_.target().c_str(),
                   disk_.explain_miss(key).c_str());
    }
    const std::string image = compiler_.compile(source, headers_);
    disk_.insert(key, image);
    has_compiled_ = true;
    return std::make_shared<Kernel>(gpu_, source, image);
  }

  void finish() const {
    if (has_compiled_) disk_.trim();
  }

 private:
  int gpu_ = selected_gpu();  // the other threads have not selected it
  const Compiler& compiler_ = installation(gpu_).compiler;
  const DiskCache& disk_ = DiskCache::shared();
  std::span<const Header> headers_;
  std::string options_;
  std::string header_text_;
  std::atomic<bool> has_compiled_{false};
};

// The ranks on a machine need the same kernels at the same time, and divide its processors. Each starts with a share
// of its own, and later finds the others' in the disk cache.
void put_own_share_first(std::vector<std::size_t>& source_numbers) {
  const auto launch = current_launch();
  const auto ranks = static_cast<std::size_t>(launch.ranks_on_machine);
  const std::size_t own = static_cast<std::size_t>(launch.local_rank) % ranks;
  std::stable_partition(source_numbers.begin(), source_numbers.end(), [&](std::size_t i) { return i % ranks == own; });
}

// Runs `body`, which must not throw, for 0, 1, 2... as threads become free. The pool would not keep that order, and
// while another thread is using it, it would leave the caller to do seconds of work alone.
void run_in_order(std::size_t count, FunctionRef<void(std::size_t)> body) {
  std::atomic<std::size_t> next{0};
  const auto work = [&] {
    for (std::size_t task = next++; task < count; task = next++) body(task);
  };
  const std::size_t threads = std::min(count, static_cast<std::size_t>(default_thread_count()));
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  try {
    while (helpers.size() + 1 < threads) helpers.emplace_back(work);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): those that did start do it all
  }
  work();
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace

std::vector<KernelPtr> load(std::span<const Source> sources, std::span<const Header> headers) {
  installation(selected_gpu());  // which throws in a forked child, where a lock may be held for ever
  LoadedKernels& loaded = state_of_gpu<LoadedKernels>(selected_gpu());
  std::vector<KernelPtr> kernels(sources.size());
  std::unordered_map<std::string_view, std::size_t> first_use;
  std::vector<std::size_t> missing;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (!first_use.emplace(sources[i], i).second) continue;
    kernels[i] = loaded.find(sources[i]);
    if (kernels[i] == nullptr) missing.push_back(i);
  }

  if (!missing.empty()) {
    KernelBuilder builder(headers);
    std::vector<std::exception_ptr> failures(missing.size());
    put_own_share_first(missing);
    run_in_order(missing.size(), [&](std::size_t task) {
      try {
        kernels[missing[task]] = builder.build(sources[missing[task]]);
        loaded.insert(kernels[missing[task]]);
      } catch (...) {
        failures[task] = std::current_exception();
      }
    });
    builder.finish();
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
  }
  for (std::size_t i = 0; i < sources.size(); ++i) kernels[i] = kernels[first_use.at(sources[i])];
  return kernels;
}

void set_explain_compiles(bool enabled) { explains_kernel_compiles = enabled; }

void launch(const Kernel& kernel, const Grid& grid, std::span<const std::byte> parameters) {
  const auto [x, y, z] = grid.blocks;
  if (x == 0 || y == 0 || z == 0) return;
  // Passed as one buffer with its size, so that the driver never reads past it.
  std::size_t size = parameters.size();
  const auto tag = [](std::uintptr_t value) { return reinterpret_cast<void*>(value); };
  std::array<void*, 5> extras{tag(api::kParameterBuffer), const_cast<std::byte*>(parameters.data()),
                              tag(api::kParameterBufferSize), &size, tag(api::kEndOfExtras)};
  const Context context(kernel.gpu());
  const int result = context.driver.launch.call(kernel.function(), x, y, z, grid.threads, 1, 1, 0, context.stream,
                                                nullptr, extras.data());
  if (result == api::kSuccess) return;
  const std::string what = fmt::format("cuLaunchKernel of {} x {} x {} blocks of {} threads", x, y, z, grid.threads);
  check_result(context.driver, what.c_str(), result);
}

}  // namespace samebits::cuda
