#pragma once

#include <array>

#include "samebits/backend/cuda/driver/installation.h"
#include "samebits/core/device.h"
#include "samebits/core/function_ref.h"

namespace samebits::cuda {

// The process's T for a GPU. Never destroyed: other threads may still run at exit.
template <class T>
T& state_of_gpu(int gpu) {
  static auto* const states = new std::array<T, Device::kMostGpus>;
  return (*states)[gpu];
}

// While it lives, a GPU's primary context is current on this thread. The thread then gets back the one it had, which
// may be another library's.
class Context {
 public:
  explicit Context(int index = selected_gpu());
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  template <class Signature, class... Arguments>
  void call(const api::Function<Signature>& function, Arguments... arguments) const {
    call_driver(driver, function, arguments...);
  }
  void synchronize() const { call(driver.synchronize, stream); }

  const int gpu;
  const api::Driver& driver;
  api::Handle stream;
  api::Handle pool;
};

// For destructors. Does nothing in a forked child or at exit, when the driver is not ours to call, and turns the
// process's first failure into a warning.
void release_in_context(int gpu, FunctionRef<void(const Context&)> release) noexcept;

}  // namespace samebits::cuda
