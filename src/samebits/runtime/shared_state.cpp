#include "samebits/runtime/shared_state.h"

#include <pthread.h>

#include <new>

#include "samebits/core/page_heap.h"

namespace samebits::runtime {
namespace {

void before_fork() {
  pause_for_fork();
  shared_state().mutex.lock();
}

void after_fork_in_parent() {
  shared_state().mutex.unlock();
  resume_after_fork();
}

void after_fork_in_child() {
  SharedState& state = shared_state();
  new (&state.changed) std::condition_variable;  // its waiters did not come along
  state.forking_thread = {};
  state.mutex.unlock();
}

}  // namespace

SharedState& shared_state() {
  // Never destroyed: other threads may still run at exit.
  static SharedState* const state = [] {
    // Fork handlers run newest first, and the heap must stay usable until the running plans are done.
    PageHeap::instance();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    return new SharedState;
  }();
  return *state;
}

void pause_for_fork() {
  SharedState& state = shared_state();
  std::unique_lock lock(state.mutex);
  const std::thread::id self = std::this_thread::get_id();
  state.changed.wait(lock, [&] { return state.forking_thread == std::thread::id{} || state.forking_thread == self; });
  state.forking_thread = self;
  state.changed.wait(lock, [&] { return state.running_plans == 0; });
}

void resume_after_fork() {
  SharedState& state = shared_state();
  const std::lock_guard lock(state.mutex);
  if (state.forking_thread == std::this_thread::get_id()) state.forking_thread = {};
  state.changed.notify_all();
}

}  // namespace samebits::runtime
