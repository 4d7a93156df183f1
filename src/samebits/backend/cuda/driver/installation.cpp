#include "samebits/backend/cuda/driver/installation.h"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <variant>

#include "samebits/backend/cuda/driver/nvrtc_search.h"
#include "samebits/core/check.h"
#include "samebits/core/device.h"

namespace samebits::cuda {
namespace {

constexpr int kOldestArchitecture = 70;

std::atomic<bool> driver_started{false};
std::atomic<bool> forked_from_driver{false};

struct StartedDriver {
  api::Driver functions;
  int cuda_major;
  std::string cuda_version;
  int gpus;
};

StartedDriver start_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  SAMEBITS_CHECK(library != nullptr, "the NVIDIA driver is missing ({})", dlerror());
  const api::Driver driver = api::bind_driver(library, "the NVIDIA driver");
  const int started = driver.initialize.call(0);
  SAMEBITS_CHECK(started != api::kStubLibrary, "the NVIDIA driver is missing: libcuda.so.1 is the toolkit's stub");
  int gpus = 0;
  if (started != api::kNoDevice) {
    check_result(driver, driver.initialize.name, started);
    call_driver(driver, driver.device_count, &gpus);
  }
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  SAMEBITS_CHECK(gpus > 0, "the NVIDIA driver finds no GPU{}",
                 visible == nullptr ? "" : fmt::format(" with CUDA_VISIBLE_DEVICES='{}'", visible));

  int version = 0;
  call_driver(driver, driver.version, &version);
  const std::string version_text = fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  SAMEBITS_CHECK(version / 1000 >= kOldestCudaMajor,
                 "the NVIDIA driver is too old: it is for CUDA {}, and CUDA {} or later is needed", version_text,
                 kOldestCudaMajor);
  return {driver, version / 1000, version_text, std::min(gpus, Device::kMostGpus)};
}

// The driver tells only its CUDA version. Its own is in the name of the file that libcuda.so.1 links to.
std::string build_of(const api::Driver& driver) {
  std::error_code error;
  const auto file = std::filesystem::canonical(file_of(reinterpret_cast<const void*>(driver.version.call)), error);
  return fmt::format("{} of {} bytes", file.filename().native(), std::filesystem::file_size(file, error));
}

Installation find_installation(const StartedDriver& started, int gpu) {
  const api::Driver& driver = started.functions;
  int device = 0;
  call_driver(driver, driver.device, &device, gpu);
  std::array<char, 256> name{};
  call_driver(driver, driver.device_name, name.data(), static_cast<int>(name.size()) - 1, device);
  api::Uuid uuid{};
  call_driver(driver, driver.device_uuid, &uuid, device);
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

  const Compiler compiler(started.cuda_major, architecture);
  return {driver,
          build_of(driver),
          device,
          fmt::format("{:02x}", fmt::join(uuid.bytes, "")),
          {name.data(), architecture, started.cuda_version, compiler.version()},
          compiler};
}

struct Machine {
  std::string why_no_driver;
  std::vector<std::variant<Installation, std::string>> gpus;  // or why one cannot be used
};

Machine survey_machine() {
  Machine found;
  try {
    const StartedDriver started = start_driver();
    for (int gpu = 0; gpu < started.gpus; ++gpu) {
      try {
        found.gpus.emplace_back(find_installation(started, gpu));
      } catch (const Error& error) {
        found.gpus.emplace_back(error.what());
      }
    }
  } catch (const Error& error) {
    found.why_no_driver = error.what();
  }
  return found;
}

// Never destroyed, nor are the contexts: the driver cleans up when the process ends.
const Machine& machine() {
  static const Machine* const found = [] {
    driver_started = true;
    pthread_atfork(nullptr, nullptr, [] { forked_from_driver = driver_started.load(); });
    const auto* surveyed = new Machine(survey_machine());
    driver_started = std::any_of(surveyed->gpus.begin(), surveyed->gpus.end(),
                                 [](const auto& gpu) { return std::holds_alternative<Installation>(gpu); });
    return surveyed;
  }();
  return *found;
}

std::string reason_against(int gpu) {
  if (forked_from_driver) {
    return "this process was forked from one that had started the NVIDIA driver, which does not survive a fork. Fork "
           "earlier, or start processes with the 'spawn' method";
  }
  const auto& [why_no_driver, gpus] = machine();
  if (gpus.empty()) return why_no_driver;
  if (gpu >= std::ssize(gpus)) {
    return fmt::format("invalid device ordinal: expected an index below {}, the number of visible GPUs, got {}",
                       gpus.size(), gpu);
  }
  const auto* reason = std::get_if<std::string>(&gpus[gpu]);
  return reason == nullptr ? "" : *reason;
}

}  // namespace

int gpu_count() { return forked_from_driver ? 0 : static_cast<int>(machine().gpus.size()); }

std::string why_unavailable() { return reason_against(selected_gpu()); }

const Installation& installation(int gpu) {
  const std::string reason = reason_against(gpu);
  SAMEBITS_CHECK(reason.empty(), "CUDA is not available: {}", reason);
  return std::get<Installation>(machine().gpus[gpu]);
}

const GpuInfo& gpu_info() { return installation(selected_gpu()).info; }

bool is_forked_from_driver() { return forked_from_driver; }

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

}  // namespace samebits::cuda
