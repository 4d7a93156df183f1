#include "samebits/core/thread_state.h"

#include <utility>

namespace samebits {

constinit thread_local ThreadModes detail::thread_modes;

namespace {
thread_local std::shared_ptr<const ThreadContext> current_context;
}

const ThreadContext& thread_context() {
  static const auto* const kDefault = new ThreadContext;  // never destroyed: threads may still run at exit
  return current_context != nullptr ? *current_context : *kDefault;
}

std::string joined_tags() {
  std::string text;
  for (const std::string& tag : thread_context().tags) text += (text.empty() ? "" : " > ") + tag;
  return text;
}

ContextGuard::ContextGuard(FunctionRef<void(ThreadContext&)> edit) {
  auto edited = std::make_shared<ThreadContext>(thread_context());
  edit(*edited);
  previous_ = std::exchange(current_context, std::move(edited));
}

ContextGuard::~ContextGuard() { current_context.swap(previous_); }

ThreadLocalState ThreadLocalState::capture(bool keep_grad_mode) {
  return {thread_modes(), current_context, keep_grad_mode};
}

ThreadLocalStateGuard::ThreadLocalStateGuard(const ThreadLocalState& state)
    : modes_(std::exchange(detail::thread_modes, state.modes)), context_(state.context) {
  current_context.swap(context_);
  if (!state.keep_grad_mode) set_grad_enabled(modes_.autograd.grad_enabled());
}

ThreadLocalStateGuard::~ThreadLocalStateGuard() {
  detail::thread_modes = modes_;
  current_context.swap(context_);
}

}  // namespace samebits
