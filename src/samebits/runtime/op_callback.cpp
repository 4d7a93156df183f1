#include "samebits/runtime/op_callback.h"

#include "samebits/runtime/host.h"

namespace samebits::runtime {

void notify(void (OpCallback::*hook)(const OpEvent&) noexcept, const OpEvent& event) {
  const ThreadLocalState state = ThreadLocalState::capture();  // keeps the list alive
  for (const auto& callback : thread_context().op_callbacks) {
    if (state.modes.dispatch_set().has(callback->layer())) ((*callback).*hook)(event);
  }
}

std::shared_ptr<const Origin> current_origin(std::string_view op) {
  if (const auto forward = thread_context().backward_of) {
    return std::make_shared<Origin>(Origin{std::string(op), forward->site, forward->tags, forward->op});
  }
  return std::make_shared<Origin>(Origin{std::string(op), host().call_site(), joined_tags(), {}});
}

}  // namespace samebits::runtime
