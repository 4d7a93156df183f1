#pragma once

#include <dlfcn.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "cuda/stand_in/control.h"
#include "samebits/backend/cuda/driver/gpu.h"
#include "samebits/core/error.h"

namespace samebits::cuda {

// Once its libraries are loaded, the driver code finds them by name.
inline void* stand_in_library() {
  static void* const library = [] {
    setenv("SAMEBITS_CUDA_CACHE_MB", std::getenv("SAMEBITS_CUDA_CACHE") == nullptr ? "0" : "", 1);
    unsetenv("SAMEBITS_NVRTC");
    return dlopen(STAND_IN_FOLDER "/libnvrtc.so.13", RTLD_NOW);
  }();
  return library;
}
#define STAND_IN(function) \
  reinterpret_cast<decltype(&stand_in_##function)>(dlsym(stand_in_library(), "stand_in_" #function))

// Runs statements in a process that has loaded no driver yet, and matches what they print to stderr.
#define EXPECT_IN_NEW_PROCESS(printed, ...)                     \
  GTEST_FLAG_SET(death_test_style, "threadsafe");               \
  EXPECT_EXIT(([&] {                                            \
                __VA_ARGS__;                                    \
                std::exit(testing::Test::HasFailure() ? 1 : 0); \
              }()),                                             \
              testing::ExitedWithCode(0), printed)

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

template <class Exception = Error, class Action>
std::string failure_of(const Action& action) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  return "no failure";
}

// A new process of the same test gets the same folder.
class ScratchFolder {
 public:
  ScratchFolder() : is_owner_(std::getenv(kVariable) == nullptr) {
    std::string name = std::filesystem::temp_directory_path() / "samebits-test-XXXXXX";
    if (is_owner_) setenv(kVariable, mkdtemp(name.data()), 1);
    path = std::getenv(kVariable);
  }
  ~ScratchFolder() {
    if (!is_owner_) return;
    std::filesystem::remove_all(path);
    unsetenv(kVariable);
  }
  std::filesystem::path path;

 private:
  static constexpr const char* kVariable = "SCRATCH_FOLDER";
  bool is_owner_;
};

// A kernel over the ints `x`, of which thread `i` has the one at `i`.
inline Source kernel_of(std::string_view statements) {
  return fmt::format(
      "struct P {{ int* x; }};\nextern \"C\" __global__ void __launch_bounds__(256) kernel(const P p) {{\n"
      "int* x = p.x; const int i = blockIdx.x * blockDim.x + threadIdx.x;\n{}\n}}\n",
      statements);
}

inline KernelPtr load_one(std::string_view statements) { return load(std::vector{kernel_of(statements)}, {})[0]; }

inline BufferPtr upload_ints(const std::vector<int>& values) {
  const Buffer host(values.size() * sizeof(int));
  std::memcpy(host.data(), values.data(), host.size());
  return upload(host);
}

inline std::vector<int> download_ints(const Buffer& gpu) {
  const BufferPtr host = download(gpu);
  const auto* values = reinterpret_cast<const int*>(host->data());
  return {values, values + host->size() / sizeof(int)};
}

inline void launch_on(const Kernel& kernel, const Grid& grid, const void* address) {
  launch(kernel, grid, std::as_bytes(std::span(&address, 1)));
}

// In one block, with a thread for each value.
inline std::vector<int> run_on(const Kernel& kernel, const std::vector<int>& values) {
  const BufferPtr x = upload_ints(values);
  launch_on(kernel, {.threads = static_cast<std::uint32_t>(values.size())}, x->data());
  return download_ints(*x);
}

}  // namespace samebits::cuda
