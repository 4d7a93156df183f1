#pragma once

// A device with memory of its own. The layers above the back ends reach the GPU only through this.

#include <cstddef>
#include <string>

#include "samebits/backend/backend.h"
#include "samebits/core/buffer.h"

namespace samebits::backend {

// All its work goes to one stream, in the order of the calls, from any thread. Unless it says otherwise, a function
// throws if the device is missing or fails.
class Accelerator {
 public:
  virtual ~Accelerator() = default;

  // What is missing for the device to be used, or nothing. Does not throw. It starts the driver, after which a forked
  // child cannot use the device.
  virtual std::string why_unavailable() const = 0;
  virtual std::string name() const = 0;
  // The name, with the architecture and the versions of the driver and the compiler.
  virtual std::string description() const = 0;

  // Its arguments may be in the host's memory or the device's, and its results are in the device's. The driver is not
  // touched until a graph is compiled.
  virtual const Backend& backend() const = 0;

  virtual BufferPtr upload(const Buffer& host) const = 0;
  // These two wait for the work that is queued.
  virtual BufferPtr download(const Buffer& buffer) const = 0;
  virtual void synchronize() const = 0;

  // These two need no device. The first is what the live buffers hold together.
  virtual std::size_t allocated_bytes() const = 0;
  // Whether to say on stderr why each compile missed the disk cache.
  virtual void set_explain_compiles(bool enabled) const = 0;
};

// The process's one GPU.
const Accelerator& gpu();

}  // namespace samebits::backend
