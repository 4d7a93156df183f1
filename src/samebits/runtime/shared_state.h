#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "samebits/runtime/metrics.h"
#include "samebits/runtime/plan_cache.h"

namespace samebits::runtime {

// What the threads of a process share. The mutex also guards the mutable parts of graph nodes. It is held to capture a
// graph and to publish its results, never while a plan compiles or runs.
struct SharedState {
  std::mutex mutex;
  std::condition_variable changed;  // a plan finished, or a fork did
  int running_plans = 0;
  std::thread::id forking_thread;  // while set, no plan starts
  PlanCache cache;
  Metrics counters;
};
SharedState& shared_state();

// Waits for the running plans, and holds back new ones until this thread's next fork() returns or resume_after_fork()
// is called. fork() does this by itself; a host whose own lock a running plan may need calls it first, without that
// lock.
void pause_for_fork();
void resume_after_fork();

}  // namespace samebits::runtime
