#include "samebits/tensor/impl.h"

#include <utility>

#include "samebits/core/recycling.h"
#include "samebits/core/thread_state.h"
#include "samebits/graph/build.h"
#include "samebits/runtime/pending.h"
#include "samebits/runtime/shared_state.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/widening.h"
#include "samebits/tensor/write.h"

namespace samebits {
namespace {

bool is_out_of_date(const TensorImpl& view) {
  const TensorImpl& base = *view.base;
  if (view.writes != base.writes) return true;
  return view.predates_requires_grad && !view.history && base.leaf_requires_grad && base.storage == view.storage;
}

// An odd real number at the end is left out.
graph::NodePtr reinterpreted(const graph::NodePtr& value) {
  const DeviceGuard placed(value->device);
  if (is_complex(value->dtype)) return graph::as_pairs(value);
  if (!value->shape.empty() && value->shape.back() == 2) return graph::as_complex(value);
  return graph::as_complex(graph::view(value, {numel(value->shape) / 2, 2}, {2, 1}));
}

}  // namespace

std::shared_ptr<Storage> Storage::twin_of(const std::shared_ptr<Storage>& storage) {
  auto made = std::make_shared<Storage>(reinterpreted(storage->value_));
  made->era = storage->era;
  made->is_inference_ = storage->is_inference_;
  // Several threads may take views of one tensor.
  const std::lock_guard lock(runtime::shared_state().mutex);
  if (std::shared_ptr<Storage> twin = storage->twin_.lock()) return twin;
  made->twin_ = storage;
  storage->twin_ = made;
  return made;
}

graph::NodePtr Storage::replace(graph::NodePtr value) {
  if (const std::shared_ptr<Storage> twin = has_twin() ? twin_.lock() : nullptr) {
    graph::NodePtr same = reinterpreted(value);
    if (same->bytes() < twin->value_->bytes())
      same = graph::update(twin->value_, same, contiguous_strides(same->shape), 0);
    twin->hold(std::move(same));
  }
  return hold(std::move(value));
}

graph::NodePtr Storage::hold(graph::NodePtr value) {
  if (value->handles++ == 0) runtime::track(value);
  if (value_ != nullptr) --value_->handles;
  if (std::exchange(is_spent, false)) was_spent = true;
  return std::exchange(value_, std::move(value));
}

Tensor wrap(graph::NodePtr value) {
  auto impl = make_recycled<TensorImpl>();
  impl->layout.shape = value->shape;
  impl->layout.strides = contiguous_strides(value->shape);
  impl->storage = make_recycled<Storage>(std::move(value));
  return Tensor(std::move(impl));
}

Tensor wrap(graph::NodePtr value, Layout layout) {
  auto impl = make_recycled<TensorImpl>();
  impl->storage = make_recycled<Storage>(std::move(value));
  impl->layout = std::move(layout);
  return Tensor(std::move(impl));
}

graph::NodePtr node_of(const Tensor& tensor) { return node_of(tensor, tensor.impl().layout); }

graph::NodePtr node_of(const Tensor& tensor, const Layout& layout) {
  const graph::NodePtr& value = tensor.impl().storage->value();
  const auto laid_out = [&](const graph::NodePtr& elements) {
    if (layout.shape == elements->shape && layout.is_contiguous()) return elements;
    return graph::view(elements, layout.shape, layout.strides, layout.offset);
  };
  const DType dtype = apparent_type(value->dtype);
  if (dtype == value->dtype) return laid_out(value);
  // Widens the view or the storage, whichever is smaller.
  return numel(layout.shape) < numel(value->shape) ? graph::cast(laid_out(value), dtype)
                                                   : laid_out(graph::cast(value, dtype));
}

Tensor snapshot(const Tensor& tensor) { return wrap(tensor.impl().storage->value(), tensor.impl().layout); }

TensorImpl& settled(const Tensor& tensor) {
  TensorImpl& impl = tensor.impl();
  if (impl.base == nullptr || !is_out_of_date(impl)) return impl;
  // The base was written or made to require grad since this view was made. The view follows it, whatever the modes are.
  impl.writes = impl.base->writes;
  impl.history = {};
  impl.tangent = nullptr;
  const ThreadLocalStateGuard defaults{ThreadLocalState{}};
  set_grad_enabled(!impl.is_untracked_view);
  const Tensor base(impl.base);
  autograd_layer().record({"read_region", {&base, 1}, Region::of(base, tensor)}, {&tensor, 1});
  return impl;
}

Edge gradient_edge(const Tensor& tensor) {
  const TensorImpl& impl = settled(tensor);
  return impl.leaf_requires_grad ? Edge{nullptr, 0, tensor.shared_impl()} : impl.history;
}

}  // namespace samebits
