#pragma once

#include <cstdint>

#include "samebits/core/function_ref.h"

namespace samebits {

inline constexpr int kMaxThreads = 1024;

// Runs `body(task, worker)` for each task in [0, count) on at most `threads` threads, the caller among them, and
// returns when all are done.
//
// Each worker starts on its own contiguous share of the tasks, then takes from the others, so which worker runs a
// task must never affect a result. `worker` is below `threads` and no two running tasks have the same one: it picks
// scratch memory. `body` must not throw. When the pool is busy with another caller, or the call is nested, the caller
// runs every task itself as worker 0. The pool's threads run in the default floating-point environment.
void run_tasks(int threads, std::int64_t count, FunctionRef<void(std::int64_t task, int worker)> body);

// The number of processors this process may run on.
int available_processors();

}  // namespace samebits
