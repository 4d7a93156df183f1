#include "samebits/backend/cuda/driver/context.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <variant>

#include "samebits/core/check.h"

namespace samebits::cuda {
namespace {

constexpr int kOldestArchitecture = 70;

std::atomic<bool> driver_started{false};
std::atomic<bool> forked_from_driver{false};
std::atomic<bool> process_exiting{false};

template <class Signature, class... Arguments>
void call_driver(const api::Driver& driver, const api::Function<Signature>& function, Arguments... arguments) {
  check_result(driver, function.name, function.call(arguments...));
}

Installation find_installation() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  SAMEBITS_CHECK(library != nullptr, "the NVIDIA driver is missing ({})", dlerror());
  const api::Driver driver = api::bind_driver(library, "the NVIDIA driver");
  const int started = driver.initialize.call(0);
  SAMEBITS_CHECK(started != api::kStubLibrary, "the NVIDIA driver is missing: libcuda.so.1 is the toolkit's stub");
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  SAMEBITS_CHECK(started != api::kNoDevice, "the NVIDIA driver finds no GPU{}",
                 visible == nullptr ? "" : fmt::format(" with CUDA_VISIBLE_DEVICES='{}'", visible));
  check_result(driver, driver.initialize.name, started);

  int version = 0;
  call_driver(driver, driver.version, &version);
  const std::string version_text = fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  SAMEBITS_CHECK(version / 1000 >= kOldestCudaMajor,
                 "the NVIDIA driver is too old: it is for CUDA {}, and CUDA {} or later is needed", version_text,
                 kOldestCudaMajor);

  int device = 0;
  call_driver(driver, driver.device, &device, 0);
  std::array<char, 256> name{};
  call_driver(driver, driver.device_name, name.data(), static_cast<int>(name.size()) - 1, device);
  const auto attribute = [&](int which) {
    int value = 0;
    call_driver(driver, driver.device_attribute, &value, which, device);
    return value;
  };
  const int architecture = 10 * attribute(api::kCapabilityMajor) + attribute(api::kCapabilityMinor);
  SAMEBITS_CHECK(architecture >= kOldestArchitecture,
                 "the GPU is too old: {} has compute capability {}.{}, and {}.0 or later is needed", name.data(),
                 architecture / 10, architecture % 10, kOldestArchitecture / 10);
  SAMEBITS_CHECK(attribute(api::kPoolsSupported) != 0, "the driver has no stream-ordered allocator for {}",
                 name.data());

  const Compiler compiler(version / 1000, architecture);
  return {driver, device, {name.data(), architecture, version_text, compiler.version()}, compiler};
}

// Never destroyed, nor is the context: the driver cleans up when the process ends.
const std::variant<Installation, std::string>& installation_or_reason() {
  using Found = std::variant<Installation, std::string>;
  static const Found* const found = [] {
    driver_started = true;
    pthread_atfork(nullptr, nullptr, [] { forked_from_driver = driver_started.load(); });
    try {
      return new Found(find_installation());
    } catch (const Error& error) {
      driver_started = false;
      return new Found(error.what());
    }
  }();
  return *found;
}

struct Handles {
  api::Handle context = nullptr;
  api::Handle stream = nullptr;
  api::Handle pool = nullptr;
};

// After a failure, such as a full GPU, the next call tries again.
Handles create_handles() {
  const api::Driver& driver = installation().driver;
  Handles handles;
  call_driver(driver, driver.retain_context, &handles.context, installation().device);
  call_driver(driver, driver.push_context, handles.context);
  api::Handle popped = nullptr;
  try {
    call_driver(driver, driver.create_stream, &handles.stream, unsigned{api::kNonBlockingStream});
    const api::PoolProperties properties{api::kPinnedAllocation, 0,  api::kDeviceLocation,
                                         installation().device,  {}, {}};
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

void warn_of_release(const std::exception& error) noexcept {
  if (static std::atomic<bool> warned{false}; !process_exiting && !warned.exchange(true)) {
    std::fprintf(stderr, "samebits: warning: %s\n", error.what());
  }
}

}  // namespace

std::string why_unavailable() {
  if (forked_from_driver) {
    return "this process was forked from one that had started the NVIDIA driver, which does not survive a fork. Fork "
           "earlier, or start processes with the 'spawn' method";
  }
  const auto* reason = std::get_if<std::string>(&installation_or_reason());
  return reason == nullptr ? "" : *reason;
}

const Installation& installation() {
  const std::string reason = why_unavailable();
  SAMEBITS_CHECK(reason.empty(), "CUDA is not available: {}", reason);
  return std::get<Installation>(installation_or_reason());
}

const GpuInfo& gpu_info() { return installation().info; }

void check_result(const api::Driver& driver, const char* function, int result) {
  if (result == api::kSuccess) return;
  const char* name = nullptr;
  const char* text = nullptr;
  const bool is_known =
      driver.error_name.call(result, &name) == api::kSuccess && driver.error_text.call(result, &text) == api::kSuccess;
  SAMEBITS_CHECK(is_known, "{} failed with CUDA error {}", function, result);
  SAMEBITS_CHECK_AS(OutOfMemoryError, result != api::kOutOfMemory, "out of GPU memory: {} failed with {}", function,
                    name);
  fail("{} failed with {}: {}", function, name, text);
}

Context::Context() : driver(installation().driver) {
  static const Handles handles = create_handles();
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

void release_in_context(FunctionRef<void(const Context&)> release) noexcept {
  if (forked_from_driver || process_exiting) return;
  try {
    release(Context());
  } catch (const std::exception& error) {
    warn_of_release(error);
  }
}

}  // namespace samebits::cuda
