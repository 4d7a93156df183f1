#include "samebits/backend/cuda/driver/context.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <optional>
#include <utility>

#include "samebits/core/check.h"

namespace samebits::cuda {
namespace {

constinit thread_local int thread_gpu = 0;
std::atomic<bool> process_exiting{false};

struct Handles {
  api::Handle context = nullptr;
  api::Handle stream = nullptr;
  api::Handle pool = nullptr;
};

Handles create_handles(const Installation& found) {
  const api::Driver& driver = found.driver;
  Handles handles;
  call_driver(driver, driver.retain_context, &handles.context, found.device);
  call_driver(driver, driver.push_context, handles.context);
  api::Handle popped = nullptr;
  try {
    call_driver(driver, driver.create_stream, &handles.stream, unsigned{api::kNonBlockingStream});
    const api::PoolProperties properties{api::kPinnedAllocation, 0, api::kDeviceLocation, found.device, {}, {}};
    call_driver(driver, driver.create_pool, &handles.pool, &properties);
    // By default a pool gives its memory back at each synchronisation, and a loop would map it again in every step.
    std::uint64_t kept_bytes = std::numeric_limits<std::uint64_t>::max();
    call_driver(driver, driver.set_pool_attribute, handles.pool, api::kReleaseThreshold, &kept_bytes);
  } catch (const Error&) {
    driver.pop_context.call(&popped);  // the first failure is the one to report
    throw;
  }
  call_driver(driver, driver.pop_context, &popped);
  // Handlers run newest first, so this one runs before the driver's own.
  std::atexit([] { process_exiting = true; });
  return handles;
}

// After a failure, such as a full GPU, the next call tries again.
class LazyHandles {
 public:
  Handles get(int gpu) {
    const std::lock_guard lock(mutex_);
    if (!handles_) handles_ = create_handles(installation(gpu));
    return *handles_;
  }

 private:
  std::mutex mutex_;
  std::optional<Handles> handles_;
};

void warn_of_release(const std::exception& error) noexcept {
  if (static std::atomic<bool> warned{false}; !process_exiting && !warned.exchange(true)) {
    std::fprintf(stderr, "samebits: warning: %s\n", error.what());
  }
}

}  // namespace

int selected_gpu() { return thread_gpu; }
GpuSelection::GpuSelection(int gpu) : previous_(std::exchange(thread_gpu, gpu)) {}
GpuSelection::~GpuSelection() { thread_gpu = previous_; }

Context::Context(int index) : gpu(index), driver(installation(index).driver) {
  const Handles handles = state_of_gpu<LazyHandles>(gpu).get(gpu);
  stream = handles.stream;
  pool = handles.pool;
  call(driver.push_context, handles.context);
}

Context::~Context() {
  try {
    api::Handle popped = nullptr;
    call(driver.pop_context, &popped);
  } catch (const std::exception& error) {
    warn_of_release(error);
  }
}

void synchronize() { Context().synchronize(); }

void release_in_context(int gpu, FunctionRef<void(const Context&)> release) noexcept {
  if (is_forked_from_driver() || process_exiting) return;
  try {
    release(Context(gpu));
  } catch (const std::exception& error) {
    warn_of_release(error);
  }
}

}  // namespace samebits::cuda
