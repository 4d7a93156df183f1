#pragma once

// Finds the driver, its GPUs and a compiler for each. That takes none of a GPU's memory.

#include <string>

#include "samebits/backend/cuda/driver/api.h"
#include "samebits/backend/cuda/driver/compiler.h"

namespace samebits::cuda {

// One usable GPU's.
struct Installation {
  api::Driver driver;
  std::string driver_build;  // tells builds of the driver apart, as far as one can
  int device;                // the driver's handle
  std::string uuid;
  GpuInfo info;
  Compiler compiler;
};
// Throws what why_unavailable() says of that GPU.
const Installation& installation(int gpu);

// If so, the driver is not ours to call.
bool is_forked_from_driver();

// Throws an Error, or an OutOfMemoryError, that names the function and the result, unless that is a success.
void check_result(const api::Driver& driver, const char* function, int result);

template <class Signature, class... Arguments>
void call_driver(const api::Driver& driver, const api::Function<Signature>& function, Arguments... arguments) {
  check_result(driver, function.name, function.call(arguments...));
}

}  // namespace samebits::cuda
