#pragma once

// Decides when a thread's recorded work runs.

#include <span>

#include "samebits/core/thread_state.h"
#include "samebits/graph/node.h"

namespace samebits {

// Evaluates the live tensors that this thread recorded. If some do not fit in memory, the others are still evaluated
// before OutOfMemoryError is thrown. The CPU's work is done on return; the GPUs' is queued, unless `wait` is set.
void sync(bool wait = false);

namespace runtime {

// Notes that a tensor now holds `node`.
void track(const graph::NodePtr& node);

// Called once an op is recorded. Runs the thread's work in eager mode, or if it has passed the size limit.
void after_op();

// Called when a backward pass ends. The second since the last sync runs the thread's work: a training loop that
// never reads or syncs then repeats one small graph, where the size limit would cut it at ever new places.
void after_backward();

// Evaluates one value for reading.
void read(const graph::NodePtr& node);

// Like sync, but succeeds exactly if `required` can be evaluated. For `released`, see evaluate.
void sync_with(std::span<const graph::NodePtr> required, std::span<const graph::NodePtr> released);

// Suspends the size limit on this thread, for work that is about to be evaluated anyway.
class SizeLimitPause : ScopeGuard {
 public:
  SizeLimitPause();
  ~SizeLimitPause();
};

// Makes after_op do nothing on this thread, in any mode, so that ops can be recorded under a lock.
class EvaluationPause : ScopeGuard {
 public:
  EvaluationPause();
  ~EvaluationPause();
};

}  // namespace runtime
}  // namespace samebits
