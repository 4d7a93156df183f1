#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "samebits/core/buffer.h"
#include "samebits/core/function_ref.h"
#include "samebits/graph/graph.h"

namespace samebits::backend {

// What a run knows about one node of the captured graph: an input's buffer, and any node's run-time words.
struct Argument {
  BufferPtr buffer;
  graph::Args args{};
};

inline const graph::Args& resolve(const graph::ArgsRef& ref, std::span<const Argument> arguments) {
  return ref.source < 0 ? ref.fixed : arguments[ref.source].args;
}

struct RunOptions {
  int threads;
  // Cheap enough to ask between kernels, on the calling thread.
  FunctionRef<bool()> interrupted;
  // If not null, receives the time at which each kernel starts, and then that at which the last ends.
  std::chrono::steady_clock::time_point* times = nullptr;
  // If not empty, for each output a buffer that it may use instead of a new one, or null. None overlaps an input.
  std::span<const BufferPtr> places = {};

  void mark_time(std::size_t kernel) const {
    if (times != nullptr) times[kernel] = std::chrono::steady_clock::now();
  }
};

struct KernelInfo {
  std::string name;
  int cause;  // the index of the argument whose node it mainly computes
};

// A compiled graph. It is immutable: several threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;

  // Returns the graph's outputs, or nothing if interrupted. All memory is obtained before any input is overwritten,
  // and from then on the run finishes: after an exception or an interruption every input is as it was. The caller has
  // set the default floating-point environment.
  virtual std::optional<std::vector<BufferPtr>> run(std::span<const Argument> arguments,
                                                    const RunOptions& options) const = 0;

  virtual std::size_t kernel_count() const = 0;
  virtual KernelInfo kernel_info(std::size_t kernel) const = 0;
  // The memory that this object takes, which counts against the plan cache's bound.
  virtual std::size_t footprint() const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;
  // Identifies the target in plan keys and messages, such as "avx2".
  virtual std::string_view name() const = 0;
  virtual std::unique_ptr<Executable> compile(graph::Graph graph) const = 0;
};

}  // namespace samebits::backend
