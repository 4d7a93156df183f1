#include "samebits/tensor/gate.h"

#include <algorithm>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/thread_state.h"
#include "samebits/runtime/host.h"
#include "samebits/runtime/pending.h"
#include "samebits/tensor/impl.h"

namespace samebits {
namespace {

// Results this large remember their call, in case memory runs out when they are computed.
constexpr std::size_t kLargeBytes = std::size_t{64} << 20;

void admit_large(std::string_view name, const graph::NodePtr& value) {
  check_fits_memory(name, value->dtype, value->shape);
  // Only a node that no other thread can see may be changed without the runtime's lock.
  if (value.use_count() > 1) return;
  const std::string site = runtime::host().call_site();
  value->origin = std::make_unique<std::string>(site.empty() ? std::string(name) : fmt::format("{} at {}", name, site));
}

Tensor make_view(const Tensor& source, Layout layout) {
  Tensor view = source.detach();
  TensorImpl& impl = view.impl();
  impl.layout = std::move(layout);
  // A view of a tracked tensor that is made with grad mode off stays outside autograd.
  if (is_grad_enabled() || !source.requires_grad()) {
    impl.base = source.impl().base != nullptr ? source.impl().base : source.shared_impl();
    impl.writes = impl.base->writes;
  }
  return view;
}

}  // namespace

void check_fits_memory(std::string_view op, DType dtype, const Shape& shape) {
  check_shape(op, shape);
  const std::size_t bytes = static_cast<std::size_t>(numel(shape)) * size_of(dtype);
  SAMEBITS_CHECK_AS(OutOfMemoryError, bytes <= memory_limit(),
                    "{}: out of memory: a result of {}{} needs {} bytes, but the limit on this machine is {}", op,
                    to_string(dtype), to_string(shape), bytes, memory_limit());
}

bool is_recorded(Inputs inputs) {
  return is_grad_enabled() && std::any_of(inputs.begin(), inputs.end(),
                                          [](const Tensor& input) { return input.defined() && input.requires_grad(); });
}

Tensor run_op(const OpCall& call, FunctionRef<Tensor()> compute) {
  Tensor result;
  {
    const NoGradGuard inside;
    result = compute();
  }
  // The computation may have returned an input or a view, but the result must be a tensor of its own.
  if (result.shared_impl().use_count() > 1 || result.impl().storage.use_count() > 1) result = snapshot(result);
  if (const graph::NodePtr& value = result.impl().storage->value(); value->bytes() >= kLargeBytes) {
    admit_large(call.name, value);
  }
  if (result.is_floating_point() && is_recorded(call.inputs)) autograd_layer().record(call, {&result, 1});
  runtime::after_op();
  return result;
}

Tensor run_formula(std::string_view name, std::initializer_list<Tensor> inputs, const Formula& formula) {
  return run_op({name, inputs, {}, &formula}, [&] { return formula(inputs); });
}

Tensor run_view(std::string_view name, const Tensor& source, Layout layout, OpAttrs attrs) {
  Tensor view = make_view(source, std::move(layout));
  if (is_recorded({&source, 1})) autograd_layer().record({name, {&source, 1}, std::move(attrs)}, {&view, 1});
  return view;
}

std::vector<Tensor> run_views(std::string_view name, const Tensor& source, std::vector<Layout> layouts, OpAttrs attrs) {
  std::vector<Tensor> views;
  views.reserve(layouts.size());
  for (Layout& layout : layouts) views.push_back(make_view(source, std::move(layout)));
  if (is_recorded({&source, 1})) autograd_layer().record({name, {&source, 1}, std::move(attrs)}, views);
  return views;
}

}  // namespace samebits
