#pragma once

#include <span>
#include <string>
#include <vector>

#include "samebits/backend/cuda/driver/api.h"
#include "samebits/backend/cuda/driver/gpu.h"

namespace samebits::cuda {

inline constexpr int kOldestCudaMajor = 12;  // whose NVRTC is the first with C++20

// NVRTC, set up for one GPU. Several threads may use it at once.
class Compiler {
 public:
  // Finds an NVRTC whose code a driver for CUDA `driver_major` can load on `architecture`, which is 90 for compute
  // capability 9.0. Throws if there is none.
  Compiler(int driver_major, int architecture);

  // Tells builds of NVRTC apart, as far as one can.
  const std::string& version() const { return version_; }
  // Such as sm_90. For a GPU that this NVRTC does not know it is PTX, such as compute_90, which the driver finishes.
  const std::string& target() const { return target_; }
  // All but the target.
  const std::vector<std::string>& options() const { return options_; }

  // An image for the driver to load.
  std::string compile(const Source& source, std::span<const Header> headers) const;

 private:
  void adopt(void* library, int driver_major, int architecture);
  template <class Signature, class... Arguments>
  void call(const api::Function<Signature>& function, Arguments... arguments) const;

  api::Nvrtc nvrtc_;
  std::string version_;
  std::string target_;
  std::vector<std::string> options_;
};

}  // namespace samebits::cuda
