#pragma once

// The inside of a tensor, for ops and autograd.

#include <cstdint>
#include <memory>

#include "samebits/core/thread_state.h"
#include "samebits/graph/node.h"
#include "samebits/tensor/layout.h"
#include "samebits/tensor/own_tensors.h"
#include "samebits/tensor/tape.h"

namespace samebits {

// The elements that a tensor and its views share. A write replaces the whole immutable value, so whoever holds an
// earlier one, as autograd does, keeps it.
class Storage {
 public:
  explicit Storage(graph::NodePtr value) { replace(std::move(value)); }
  ~Storage() { --value_->handles; }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  // Only the order of its elements matters, not its shape.
  const graph::NodePtr& value() const { return value_; }
  // Returns the value before.
  graph::NodePtr replace(graph::NodePtr value);
  bool is_inference() const { return is_inference_; }

  // The storage of the same bytes as real numbers if these are complex, or else as complex ones. While both live, a
  // write to either reaches the other.
  static std::shared_ptr<Storage> twin_of(const std::shared_ptr<Storage>& storage);
  bool has_twin() const { return !twin_.expired(); }

  std::uint64_t era = OwnTensorsGuard::era();
  // For a gradient: whether an optimizer's step has used the present value, and whether one used an earlier value.
  bool is_spent = false;
  bool was_spent = false;

 private:
  graph::NodePtr hold(graph::NodePtr value);

  graph::NodePtr value_;
  std::weak_ptr<Storage> twin_;
  bool is_inference_ = is_inference_mode_enabled();
};

struct TensorImpl {
  std::shared_ptr<Storage> storage;
  Layout layout;
  // Made from an op's scalar argument, so it has no say in the dtype of the result.
  bool is_number = false;

  bool leaf_requires_grad = false;
  // Whether the last zero_grad was told to keep `grad` and fill it with zeros.
  bool zeroes_grad_in_place = false;
  Tensor grad;
  std::vector<std::shared_ptr<HookSlot>> leaf_hooks;

  // Read these two through settled(): a view's are out of date if its `writes` differs from its base's.
  Edge history;  // where its gradient goes, unless it is a leaf
  std::shared_ptr<Tangent> tangent;

  // For a view, the tensor that autograd sees writes through it as writes to. A base is never a view itself.
  std::shared_ptr<TensorImpl> base;
  // A view of a tensor that requires grad, made while gradients were not tracked. It never gets a history.
  bool is_untracked_view = false;
  // A view made in grad mode while its base did not require grad. It gets a history once the base does.
  bool predates_requires_grad = false;
  // How many writes autograd has recorded for the base.
  std::uint64_t writes = 0;

  std::uint64_t era = OwnTensorsGuard::era();
};

// A tensor with storage of its own, outside autograd.
Tensor wrap(graph::NodePtr value);
Tensor wrap(graph::NodePtr value, Layout layout);

// The tensor's present elements, as a node of its shape.
graph::NodePtr node_of(const Tensor& tensor);
// Other elements of the same storage.
graph::NodePtr node_of(const Tensor& tensor, const Layout& layout);

// The tensor's present elements, safe from later writes and outside autograd. Copies nothing.
Tensor snapshot(const Tensor& tensor);

// The tensor, with its history and tangent brought up to date.
TensorImpl& settled(const Tensor& tensor);

// Where the tensor's gradient goes.
Edge gradient_edge(const Tensor& tensor);

}  // namespace samebits
