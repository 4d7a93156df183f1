#pragma once

#include <mutex>
#include <optional>
#include <string>

namespace samebits::cuda {

// The short self-test that a GPU must pass before it holds any tensor: a few kernels against the reference back end.
// A pass is recorded beside the compiled kernels, so it runs once for each GPU, driver, compiler and build.
class FirstUse {
 public:
  explicit FirstUse(int gpu) : gpu_(gpu) {}

  // Which digests differ, or nothing. Any thread may ask. If the test cannot run this throws, and the next call tries
  // again.
  std::string why_refused();

 private:
  int gpu_;
  std::mutex mutex_;
  std::optional<std::string> verdict_;
};

}  // namespace samebits::cuda
