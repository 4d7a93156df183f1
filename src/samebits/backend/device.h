#pragma once

// Devices with memory of their own. The layers above the back ends reach the GPUs only through this.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "samebits/backend/backend.h"
#include "samebits/core/buffer.h"

namespace samebits::backend {

// All its work goes to one stream, in the order of the calls, from any thread. Unless it says otherwise, a function
// throws if the device is missing or fails.
class Accelerator {
 public:
  virtual ~Accelerator() = default;

  // What is missing for the device to be used, or nothing. Does not throw. It starts the driver, after which a forked
  // child cannot use any GPU.
  virtual std::string why_unavailable() const = 0;
  // How the device failed its short self-test, or nothing. The first call may take seconds to run that.
  virtual std::string why_refused() const = 0;
  virtual std::string name() const = 0;
  // The name, with the architecture and the versions of the driver and the compiler.
  virtual std::string description() const = 0;

  // Its arguments may be in the host's memory or this device's, and its results are in this device's. The driver is not
  // touched until a graph is compiled.
  virtual const Backend& backend() const = 0;

  virtual BufferPtr upload(const Buffer& host) const = 0;
  // These three wait for the work that is queued. Several buffers go in buckets, with one wait for each bucket.
  virtual BufferPtr download(const Buffer& buffer) const = 0;
  virtual std::vector<BufferPtr> download(std::span<const BufferPtr> buffers) const = 0;
  virtual void synchronize() const = 0;

  // What the live buffers hold together. Needs no device.
  virtual std::size_t allocated_bytes() const = 0;
};

// The GPU of a Device's index, which need not exist.
const Accelerator& gpu(int index);
// How many the driver shows, usable or not, and 0 without a driver. Does not throw. It starts the driver.
int gpu_count();

// These two need no driver.
// Whether to say on stderr why each compile missed the disk cache.
void set_explain_gpu_compiles(bool enabled);
// The folders from which Python imports, where pip has put the GPUs' compiler. Call it before the driver starts.
void set_python_path(std::vector<std::string> folders);

}  // namespace samebits::backend
