#pragma once

// Ways to run work on other threads that carry the caller's thread state along.

#include <cstdint>
#include <future>
#include <utility>

#include "samebits/core/function_ref.h"
#include "samebits/core/thread_state.h"

namespace samebits {

// `function`, bound to the caller's present state. Whichever thread calls it gets its own state back afterwards.
template <class Function>
auto with_thread_state(Function function, bool keep_grad_mode = true) {
  return [function = std::move(function),
          state = ThreadLocalState::capture(keep_grad_mode)](auto&&... arguments) mutable -> decltype(auto) {
    const ThreadLocalStateGuard guard(state);
    return function(std::forward<decltype(arguments)>(arguments)...);
  };
}

// Runs `function` on a new thread. The future gives its result or its exception, and waits for it when destroyed.
template <class Function>
auto launch(Function function) {
  return std::async(std::launch::async, with_thread_state(std::move(function)));
}

// Cuts [begin, end) into pieces of `grain_size`, the last perhaps shorter, and calls `body(first, last)` for each on
// the thread pool. The pieces do not depend on the number of threads, and each starts from the caller's state. They
// must not wait for each other. If some throw, the earliest one's exception is rethrown, and later ones may not have
// run.
void parallel_for(std::int64_t begin, std::int64_t end, std::int64_t grain_size,
                  FunctionRef<void(std::int64_t first, std::int64_t last)> body);

}  // namespace samebits
