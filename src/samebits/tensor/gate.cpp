#include "samebits/tensor/gate.h"

#include <algorithm>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/thread_state.h"
#include "samebits/graph/watcher.h"
#include "samebits/runtime/op_callback.h"
#include "samebits/runtime/pending.h"
#include "samebits/tensor/device.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tangent.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

// Results this large remember their call, in case memory runs out when they are computed.
constexpr std::size_t kLargeBytes = std::size_t{64} << 20;

void admit_large(std::string_view name, const graph::NodePtr& value) {
  check_fits_memory(name, value->dtype, value->shape);
  // Only a node that no other thread can see may be changed without the runtime's lock.
  if (value.use_count() > 1) return;
  value->origin = runtime::current_origin(name);
}

class InsideOp : ScopeGuard {
 public:
  InsideOp() { detail::thread_modes.inside_op = true; }
  ~InsideOp() { detail::thread_modes.inside_op = was_inside_; }

 private:
  bool was_inside_ = thread_modes().inside_op;
};

// Marks the nodes of an op, so that their kernels can be charged to it.
class OriginStamp final : graph::NodeWatcher {
 public:
  explicit OriginStamp(std::shared_ptr<const Origin> origin) : origin_(std::move(origin)) {}

 private:
  void on_node(const graph::NodePtr& node) override { node->origin = origin_; }
  std::shared_ptr<const Origin> origin_;
};

// What the op makes on the way is on its device, and so is its result, even if that came from the host.
Tensor compute_on(Device device, Widening& widening, FunctionRef<Tensor()> compute) {
  const DeviceGuard placed(device);
  // Before it is rounded, since gradients go to the device of the unrounded result.
  return widening.compute([&] { return placed_on(compute(), device); });
}

Tensor make_view(const Tensor& source, Layout layout) {
  Tensor view = source.detach();
  TensorImpl& impl = view.impl();
  impl.layout = std::move(layout);
  const TensorImpl& parent = source.impl();
  impl.base = parent.base != nullptr ? parent.base : source.shared_impl();
  impl.writes = impl.base->writes;
  impl.is_untracked_view = parent.is_untracked_view || (!thread_modes().tracks_gradients() && source.requires_grad());
  impl.predates_requires_grad = thread_modes().tracks_gradients() && !source.requires_grad() &&
                                (parent.base == nullptr || parent.predates_requires_grad);
  return view;
}

void show_views(const OpCall& call, std::span<const Tensor> views) {
  run_as_one_op(call.name, [] {});
  tracing::OpScope(call).end(views);
  if (is_recorded(call.inputs)) autograd_layer().record(call, views);
}

}  // namespace

void detail::refuse_attributes_type() { fail("a derivative read attributes of another type than its op gave"); }

void check_fits_memory(std::string_view op, DType dtype, const Shape& shape) {
  check_shape(op, shape);
  const std::size_t bytes = static_cast<std::size_t>(numel(shape)) * size_of(dtype);
  SAMEBITS_CHECK_AS(OutOfMemoryError, bytes <= memory_limit(),
                    "{}: out of memory: a result of {}{} needs {} bytes, but the limit on this machine is {}", op,
                    to_string(dtype), to_string(shape), bytes, memory_limit());
}

bool needs_gradient(Inputs inputs) {
  return thread_modes().tracks_gradients() && std::any_of(inputs.begin(), inputs.end(), [](const Tensor& input) {
           return input.defined() && input.requires_grad();
         });
}

bool needs_tangent(Inputs inputs) {
  return thread_modes().tracks_tangents() && std::any_of(inputs.begin(), inputs.end(), [](const Tensor& input) {
           return input.defined() && tangent_of(input) != nullptr;
         });
}

void run_as_one_op(std::string_view name, FunctionRef<void()> body) {
  const bool reported = !thread_modes().inside_op && runtime::is_observed();
  const InsideOp inside;
  if (!reported) return body();
  OpEvent event{std::string(name), runtime::current_origin(name), std::chrono::steady_clock::now(), {}};
  {
    const OriginStamp stamp(event.origin);
    body();
  }
  event.end = std::chrono::steady_clock::now();
  runtime::notify(&OpCallback::on_op, event);
}

Tensor run_op(const OpCall& call, FunctionRef<Tensor()> compute) {
  Widening widening(call);
  tracing::OpScope traced(call);
  const bool is_placed = may_involve_gpu();
  const Device device = is_placed ? device_of(call) : Device::Cpu;
  Tensor result;
  run_as_one_op(call.name,
                [&] { result = is_placed ? compute_on(device, widening, compute) : widening.compute(compute); });
  // The computation may have returned an input or a view, but the result must be a tensor of its own.
  if (result.shared_impl().use_count() > 1 || result.impl().storage.use_count() > 1) result = snapshot(result);
  if (const graph::NodePtr& value = result.impl().storage->value(); value->bytes() >= kLargeBytes) {
    admit_large(call.name, value);
  }
  traced.end({&result, 1});
  if (is_inexact(result.dtype()) && is_recorded(call.inputs)) widening.record(result);
  runtime::after_op();
  return result;
}

Tensor run_formula(std::string_view name, std::initializer_list<Tensor> inputs, const Formula& formula) {
  return run_op({name, inputs, {}, &formula}, [&] { return formula(inputs); });
}

Tensor run_view(std::string_view name, const Tensor& source, Layout layout, AttributesRef attributes) {
  Tensor view = make_view(source, std::move(layout));
  show_views({name, {&source, 1}, attributes}, {&view, 1});
  return view;
}

Tensor run_reinterpreting_view(std::string_view name, const Tensor& source, Layout layout) {
  Tensor view = make_view(source, std::move(layout));
  TensorImpl& impl = view.impl();
  impl.storage = Storage::twin_of(impl.storage);
  // Autograd sees a tensor of its own, and so refuses to record a write to either while both live.
  impl.base = nullptr;
  impl.writes = 0;
  impl.predates_requires_grad = false;
  show_views({name, {&source, 1}}, {&view, 1});
  return view;
}

std::vector<Tensor> run_views(std::string_view name, const Tensor& source, std::vector<Layout> layouts,
                              AttributesRef attributes) {
  std::vector<Tensor> views;
  views.reserve(layouts.size());
  for (Layout& layout : layouts) views.push_back(make_view(source, std::move(layout)));
  show_views({name, {&source, 1}, attributes}, views);
  return views;
}

}  // namespace samebits
