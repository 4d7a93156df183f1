#include "samebits/tensor/pending_gradient.h"

#include "samebits/core/thread_state.h"
#include "samebits/graph/build.h"
#include "samebits/tensor/impl.h"

namespace samebits {

void mark_gradient_spent(const Tensor& parameter) {
  if (const Tensor& gradient = parameter.impl().grad; gradient.defined()) gradient.impl().storage->is_spent = true;
}

PendingGradient pending_gradient(const Tensor& parameter) {
  const Tensor gradient = parameter.grad();
  if (!gradient.defined()) return {};
  const Storage& storage = *gradient.impl().storage;
  if (parameter.impl().zeroes_grad_in_place) {
    if (!storage.is_spent) return {gradient.detach(), AfterStep::Zeroed};
    const DeviceGuard placed(Device::Cpu);
    const Layout everywhere = Layout{}.broadcast_to(gradient.shape());
    return {wrap(graph::scalar(0, gradient.dtype()), everywhere), AfterStep::Zeroed};
  }
  if (storage.was_spent) return {gradient.detach(), AfterStep::Kept};
  return {storage.is_spent ? Tensor() : gradient.detach(), AfterStep::Dropped};
}

void restore_gradient(const Tensor& parameter, const PendingGradient& gradient) {
  parameter.set_grad(gradient.value);
  parameter.impl().zeroes_grad_in_place = gradient.after_step == AfterStep::Zeroed;
  if (gradient.value.defined()) gradient.value.impl().storage->was_spent = gradient.after_step != AfterStep::Dropped;
}

}  // namespace samebits
