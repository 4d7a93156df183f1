#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <vector>

#include "samebits/core/buffer.h"
#include "samebits/core/device.h"
#include "samebits/core/origin.h"
#include "samebits/graph/attrs.h"
#include "samebits/graph/op.h"

namespace samebits::graph {

class Node;
using NodePtr = std::shared_ptr<Node>;

// An immutable value: an array in row-major order. It starts as an op on other nodes; once evaluated it holds its
// elements instead and lets go of them. Make nodes with build.h.
class Node {
 public:
  Node(Op op, DType dtype, Shape shape, std::vector<NodePtr> operands, Attrs attrs, Args args);
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  const Op op;
  const DType dtype;
  // Where it is computed: on a GPU if an operand is, or the op that makes it. Inputs and scalars start on the CPU.
  // Only a node that is new may be given another. buffer() is in that device's memory or in the host's.
  Device device;
  const Shape shape;
  const Attrs attrs;
  const Args args;
  // Rises with creation, so it orders operands before their users. It guides scheduling and never affects a result.
  const std::uint64_t sequence;

  std::size_t bytes() const { return static_cast<std::size_t>(numel(shape)) * size_of(dtype); }

  // Whether data() may be called, which may point to GPU memory: see runtime/transfer.h. Safe on any thread.
  bool is_evaluated() const { return evaluated_.load(std::memory_order_acquire); }
  const std::byte* data() const;

  // The rest belongs to the runtime, which holds its lock while it uses them on a node that other threads can see.
  const std::vector<NodePtr>& operands() const { return operands_; }
  const BufferPtr& buffer() const { return buffer_; }
  // Makes the node evaluated, and returns its operands so that the caller chooses when they die.
  std::vector<NodePtr> resolve(BufferPtr buffer);

  std::int32_t walk_index = -1;          // its place in the walk that is under way, or -1
  bool running = false;                  // a plan that computes it is under way
  std::atomic<std::int32_t> handles{0};  // tensor storages that hold it
  std::shared_ptr<const Origin> origin;  // for large values, and while op callbacks watch
  BufferPtr host_copy;                   // of integers that were uploaded, for checks; set when it is made

 private:
  std::vector<NodePtr> operands_;
  BufferPtr buffer_;
  std::atomic<bool> evaluated_;
};

}  // namespace samebits::graph
