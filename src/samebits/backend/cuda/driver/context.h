#pragma once

#include "samebits/backend/cuda/driver/api.h"
#include "samebits/backend/cuda/driver/compiler.h"
#include "samebits/core/function_ref.h"

namespace samebits::cuda {

// The driver, its first GPU and a compiler for that. Finding them takes none of the GPU's memory.
struct Installation {
  api::Driver driver;
  int device;
  GpuInfo info;
  Compiler compiler;
};
// Throws what why_unavailable() says.
const Installation& installation();

// Throws an Error, or an OutOfMemoryError, that names the function and the result, unless that is a success.
void check_result(const api::Driver& driver, const char* function, int result);

// While it lives, the GPU's primary context is current on this thread. The thread then gets back the one it had,
// which may be another library's.
class Context {
 public:
  Context();
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  template <class Signature, class... Arguments>
  void call(const api::Function<Signature>& function, Arguments... arguments) const {
    check_result(driver, function.name, function.call(arguments...));
  }
  void synchronize() const { call(driver.synchronize, stream); }

  const api::Driver& driver;
  api::Handle stream;
  api::Handle pool;
};

// For destructors. Does nothing in a forked child or at exit, when the driver is not ours to call, and turns the
// process's first failure into a warning.
void release_in_context(FunctionRef<void(const Context&)> release) noexcept;

}  // namespace samebits::cuda
