#include "samebits/backend/cuda/driver/compiler.h"

#include <dlfcn.h>

#include <algorithm>

#include "samebits/backend/cuda/driver/nvrtc_search.h"
#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"

namespace samebits::cuda {
namespace {

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size());
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

// NVRTC opens this library by its bare name, which finds a copy that is loaded already.
void load_builtins(const std::filesystem::path& nvrtc, int major, int minor) {
  const std::string name = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
  const auto opens = [](const std::filesystem::path& path) { return dlopen(path.c_str(), RTLD_NOW) != nullptr; };
  SAMEBITS_CHECK(opens(nvrtc.parent_path() / name) || opens(name), "{} has no {} beside it", nvrtc.native(), name);
}

}  // namespace

template <class Signature, class... Arguments>
void Compiler::call(const api::Function<Signature>& function, Arguments... arguments) const {
  const int result = function.call(arguments...);
  SAMEBITS_CHECK(result == api::kCompilerSuccess, "{} failed with {}", function.name, nvrtc_.error_text.call(result));
}

Compiler::Compiler(int driver_major, int architecture) {
  if (const std::filesystem::path chosen = path_from_environment("SAMEBITS_NVRTC"); !chosen.empty()) {
    void* library = dlopen(chosen.c_str(), RTLD_NOW);
    SAMEBITS_CHECK(library != nullptr, "SAMEBITS_NVRTC: expected the path of libnvrtc.so: {}", dlerror());
    adopt(library, driver_major, architecture);
    return;
  }
  std::string rejected;
  for (int major = driver_major; major >= kOldestCudaMajor; --major) {
    for (const std::filesystem::path& candidate : nvrtc_candidates(major)) {
      try {
        void* library = dlopen(candidate.c_str(), RTLD_NOW);
        if (library == nullptr && !candidate.has_parent_path()) continue;
        SAMEBITS_CHECK(library != nullptr, "{}", dlerror());
        adopt(library, driver_major, architecture);
        return;
      } catch (const Error& error) {
        if (rejected.empty()) rejected = fmt::format(" ({})", error.what());
      }
    }
  }
  // NVRTC 13 dropped the GPUs before 7.5.
  const bool needs_oldest = driver_major == kOldestCudaMajor || architecture < 75;
  const int wanted = needs_oldest ? kOldestCudaMajor : driver_major;
  fail(
      "NVRTC, which compiles the kernels, is missing: found no usable libnvrtc.so.{}{}. Install the CUDA {} toolkit or "
      "run `pip install \"{}=={}.*\"`, or set SAMEBITS_NVRTC to the library's path",
      wanted, rejected, wanted, needs_oldest ? "nvidia-cuda-nvrtc-cu12" : "nvidia-cuda-nvrtc", wanted);
}

void Compiler::adopt(void* library, int driver_major, int architecture) {
  nvrtc_ = api::bind_nvrtc(library, "NVRTC");
  const std::filesystem::path file = file_of(reinterpret_cast<const void*>(nvrtc_.version.call));
  int major = 0;
  int minor = 0;
  call(nvrtc_.version, &major, &minor);
  SAMEBITS_CHECK(major >= kOldestCudaMajor && major <= driver_major,
                 "{} is NVRTC {}.{}, expected one from {} to the driver's CUDA {}", file.native(), major, minor,
                 kOldestCudaMajor, driver_major);
  load_builtins(file, major, minor);

  int count = 0;
  call(nvrtc_.architecture_count, &count);
  std::vector<int> known(static_cast<std::size_t>(count));
  call(nvrtc_.architectures, known.data());
  std::erase_if(known, [&](int other) { return other > architecture; });
  SAMEBITS_CHECK(!known.empty(), "NVRTC {}.{} no longer compiles for compute capability {}.{}", major, minor,
                 architecture / 10, architecture % 10);
  const int nearest = *std::max_element(known.begin(), known.end());
  target_ = fmt::format("{}_{}", nearest == architecture ? "sm" : "compute", nearest);

  // NVRTC does not tell its patch level, for which the size stands in.
  std::error_code error;
  version_ = fmt::format("NVRTC {}.{} of {} bytes", major, minor, std::filesystem::file_size(file, error));
  options_ = {"--std=c++20",         "--device-as-default-execution-space",
              "--no-source-include", "--fmad=false",
              "--ftz=false",         "--prec-div=true",
              "--prec-sqrt=true"};
  // Leaves out textures and the device runtime, which take longer to parse than a kernel.
  if (std::pair(major, minor) >= std::pair(12, 4)) options_.emplace_back("--minimal");
}

std::string Compiler::compile(const Source& source, std::span<const Header> headers) const {
  const FloatEnvironmentGuard environment;  // for the constants that it folds
  std::vector<std::string> names;
  std::vector<std::string> texts;
  for (const Header& header : headers) {
    names.emplace_back(header.name);
    texts.emplace_back(header.text);
  }
  std::vector<std::string> options = options_;
  options.push_back("--gpu-architecture=" + target_);

  api::Handle program = nullptr;
  call(nvrtc_.create, &program, source.c_str(), "kernel.cu", static_cast<int>(headers.size()), c_strings(texts).data(),
       c_strings(names).data());
  const auto fetch = [&](const auto& get_size, const auto& get) {
    std::size_t size = 0;
    call(get_size, program, &size);
    std::string bytes(size, '\0');
    call(get, program, bytes.data());
    return bytes;
  };
  std::string image;
  try {
    const int result = nvrtc_.compile.call(program, static_cast<int>(options.size()), c_strings(options).data());
    SAMEBITS_CHECK(result == api::kCompilerSuccess, "nvrtcCompileProgram failed with {} for {}, using {}:\n{}\n{}",
                   nvrtc_.error_text.call(result), target_, version_, fetch(nvrtc_.log_size, nvrtc_.log).c_str(),
                   source);
    image = target_.starts_with("sm") ? fetch(nvrtc_.cubin_size, nvrtc_.cubin) : fetch(nvrtc_.ptx_size, nvrtc_.ptx);
  } catch (...) {
    nvrtc_.destroy.call(&program);  // the first failure is the one to report
    throw;
  }
  call(nvrtc_.destroy, &program);
  return image;
}

}  // namespace samebits::cuda
