#pragma once

// In-place writes. Each makes the storage hold a new immutable value.

#include <string_view>
#include <utility>
#include <vector>

#include "samebits/graph/node.h"
#include "samebits/runtime/pending.h"
#include "samebits/tensor/layout.h"
#include "samebits/tensor/tape.h"

namespace samebits {

// A view's place in its base, for autograd: both layouts, over a storage of `storage_size` elements.
struct Region {
  Layout base;
  Layout view;
  std::int64_t storage_size = 0;

  static Region of(const Tensor& base, const Tensor& view);
};

// `storage` with `value`, which has the layout's shape, in the layout's place.
graph::NodePtr written(graph::NodePtr storage, const Layout& layout, const Tensor& value);

// What a written value owes to the tensor's old one.
enum class WriteKind : std::uint8_t {
  Update,   // it was computed from it, as in add_
  Replace,  // nothing, as in copy_
};

// Refuses a target that cannot be written: an expanded tensor, an inference tensor outside that mode, or in grad mode a
// leaf that requires grad or its view.
void check_writable(std::string_view op, const Tensor& target);

// Sets `target` and all that aliases it to `value`, which has its shape and dtype, and records that for autograd.
void write(std::string_view op, const Tensor& target, const Tensor& value, WriteKind kind);

// Writes that happen together or not at all, outside autograd. An optimizer step is one.
class Transaction {
 public:
  // Checks the write and notes it. Nothing changes yet.
  void write(std::string_view op, const Tensor& target, const Tensor& value);

  // Makes the writes, and leaves their evaluation for later.
  void commit();
  // Makes the writes and evaluates them with the thread's other live tensors, in the old values' memory where nothing
  // else holds those. After an exception (no memory, or Ctrl-C) every target has its old value.
  void commit_and_sync();

 private:
  // Returns the storages' old values.
  std::vector<graph::NodePtr> apply();
  void undo(std::vector<graph::NodePtr>& old_values);

  std::vector<Tensor> targets_;
  std::vector<Tensor> values_;
  runtime::SizeLimitPause pause_;
};

}  // namespace samebits
