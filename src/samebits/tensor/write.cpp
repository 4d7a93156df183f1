#include "samebits/tensor/write.h"

#include <algorithm>
#include <array>

#include "samebits/core/check.h"
#include "samebits/core/thread_state.h"
#include "samebits/graph/build.h"
#include "samebits/tensor/device.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

using graph::NodePtr;

Tensor base_of(const Tensor& tensor) {
  const std::shared_ptr<TensorImpl>& base = tensor.impl().base;
  // set_data may have given the base other elements.
  return base != nullptr && base->storage == tensor.impl().storage ? Tensor(base) : tensor;
}

void check_write(std::string_view op, const Tensor& target, const Tensor& value) {
  check_writable(op, target);
  SAMEBITS_CHECK(value.shape() == target.shape() && value.dtype() == target.dtype(),
                 "{}: cannot write {}{} to a tensor of {}{}", op, to_string(value.dtype()), to_string(value.shape()),
                 to_string(target.dtype()), to_string(target.shape()));
}

// What the target's storage is to hold.
NodePtr storage_with(const Tensor& target, const Tensor& value) {
  return written(target.impl().storage->value(), target.impl().layout, value);
}

// Returns the storage's value before.
NodePtr store(std::string_view op, const Tensor& target, const Tensor& value, NodePtr storage) {
  tracing::wrote(op, target, value, storage);
  return target.impl().storage->replace(std::move(storage));
}

// A tensor that retains its gradient gets that of its latest value.
void move_retention(const Edge& before, const Tensor& tensor) {
  if (before.node == nullptr) return;
  const auto is_tensor = [&](const auto& entry) { return entry.second.lock() == tensor.shared_impl(); };
  if (std::erase_if(before.node->retained, is_tensor) > 0) tensor.retain_grad();
}

void record_write(const Tensor& target, const Tensor& value, WriteKind kind) {
  const std::array inputs{base_of(target), value};
  const Tensor& base = inputs[0];
  if (!is_inexact(base.dtype()) || !is_recorded(inputs)) return;
  SAMEBITS_CHECK(!base.impl().storage->has_twin(),
                 "autograd cannot follow a write to elements that are viewed both as real and as complex numbers; "
                 "clone() the tensor first");
  const Edge before = base.impl().history;
  if (kind == WriteKind::Update && base.is_same(target) && !value.impl().leaf_requires_grad) {
    if (thread_modes().tracks_gradients()) base.impl().history = gradient_edge(value);
    if (thread_modes().tracks_tangents()) base.impl().tangent = settled(value).tangent;
  } else {
    autograd_layer().record({"write_region", inputs, Region::of(base, target)}, {&base, 1});
  }
  if (base.is_same(target)) base.impl().base = nullptr;
  ++base.impl().writes;
  move_retention(before, base);
}

}  // namespace

Region Region::of(const Tensor& base, const Tensor& view) {
  return {base.impl().layout, view.impl().layout, numel(base.impl().storage->value()->shape)};
}

NodePtr written(NodePtr storage, const Layout& layout, const Tensor& value) {
  if (numel(layout.shape) != numel(storage->shape)) {
    return graph::update(std::move(storage), node_of(value), layout.strides, layout.offset);
  }
  // Every element is replaced, so the old value plays no part.
  const Layout& own = value.impl().layout;
  const Layout ordered = layout.is_contiguous() ? own : own.permuted(layout.memory_order());
  const NodePtr& elements = value.impl().storage->value();
  const bool whole = ordered.is_contiguous() && numel(ordered.shape) == numel(elements->shape);
  return whole ? elements : node_of(value, ordered);
}

void check_writable(std::string_view op, const Tensor& target) {
  OwnTensorsGuard::check_write(target);
  SAMEBITS_CHECK(
      !target.impl().layout.overlaps_itself(),
      "{}: cannot write to an expanded tensor (shape {}, strides {}), whose elements share memory; clone() it", op,
      to_string(target.shape()), to_string(target.strides()));
  SAMEBITS_CHECK(!target.is_inference() || is_inference_mode_enabled(),
                 "{}: an inference tensor cannot be changed in place outside inference mode; clone() it", op);
  if (!thread_modes().tracks_gradients()) return;
  SAMEBITS_CHECK(
      !target.impl().is_untracked_view,
      "{}: a view that was made with grad mode off cannot be changed in place with it on; do both in one mode", op);
  const Tensor base = base_of(target);
  SAMEBITS_CHECK(!base.impl().leaf_requires_grad,
                 "{}: {} leaf tensor that requires grad cannot be changed in place; do it under no_grad", op,
                 base.is_same(target) ? "a" : "a view of a");
}

void write(std::string_view op, const Tensor& target, const Tensor& value, WriteKind kind) {
  check_write(op, target, value);
  const Device device = target.device();
  if (kind == WriteKind::Update && value.device() != device) refuse_mixed_devices(op, device, value.device());
  const Tensor stored = placed_on(value, device);
  record_write(target, value, kind);
  NodePtr storage;
  run_as_one_op(op, [&] {
    const DeviceGuard placed(device);
    storage = storage_with(target, stored);
  });
  store(op, target, stored, std::move(storage));
  runtime::after_op();
}

void Transaction::write(std::string_view op, const Tensor& target, const Tensor& value) {
  const NoGradGuard untracked;
  const bool rounds = is_half(target.dtype()) && value.dtype() == DType::Float32;
  Tensor stored =
      rounds ? tracing::derived("to", {value}, wrap(graph::cast(node_of(value), target.dtype()))) : snapshot(value);
  check_write(op, target, stored);
  if (stored.device() != target.device()) stored = placed_on(stored, target.device());
  values_.push_back(std::move(stored));
  targets_.push_back(target);
}

std::vector<NodePtr> Transaction::apply() {
  std::vector<NodePtr> old_values;
  old_values.reserve(targets_.size());
  try {
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      old_values.push_back(store({}, targets_[i], values_[i], storage_with(targets_[i], values_[i])));
    }
  } catch (...) {
    undo(old_values);
    throw;
  }
  values_.clear();
  return old_values;
}

void Transaction::undo(std::vector<NodePtr>& old_values) {
  for (std::size_t i = old_values.size(); i-- > 0;) targets_[i].impl().storage->replace(std::move(old_values[i]));
  targets_.clear();
  values_.clear();
}

void Transaction::commit() {
  apply();
  targets_.clear();
}

void Transaction::commit_and_sync() {
  std::vector<NodePtr> old_values = apply();
  try {
    std::vector<NodePtr> new_values;
    new_values.reserve(targets_.size());
    for (const Tensor& target : targets_) new_values.push_back(target.impl().storage->value());
    runtime::sync_with(new_values, old_values);
  } catch (...) {
    undo(old_values);
    throw;
  }
  targets_.clear();
}

}  // namespace samebits
