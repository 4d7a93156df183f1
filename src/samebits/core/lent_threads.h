#pragma once

#include "samebits/core/thread_state.h"

namespace samebits {

// While it lives, this thread's jobs run on another library's threads and not on the pool's. Those threads spin for
// milliseconds after that library's own jobs, and would take the cores from the pool.
class LentThreads : ScopeGuard {
 public:
  // Calls `member(job)` on each of `threads` threads, or of fewer, and waits for them. It is OpenMP's GOMP_parallel.
  using Launcher = void (*)(void (*member)(void* job), void* job, unsigned threads, unsigned flags);

  // Jobs use at most `count` threads, and always ask for exactly that many, so that the library keeps its team.
  LentThreads(Launcher launch, int count);
  ~LentThreads();

  const Launcher launch;
  const int count;

 private:
  const LentThreads* outer_;
};

}  // namespace samebits
