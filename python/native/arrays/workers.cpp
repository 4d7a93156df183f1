#include "arrays/workers.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cfenv>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <thread>

namespace samebits::arrays {
namespace {

Index thread_limit() {
  for (const char* name : {"SAMEBITS_THREADS", "OMP_NUM_THREADS"}) {
    const char* const value = std::getenv(name);
    if (const Index count = value != nullptr ? std::strtol(value, nullptr, 10) : 0; count > 0) return count;
  }
  cpu_set_t processors;
  return sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
}

// Workers sleep between products, so that they leave the cores to the kernels of the training step.
class Workers {
 public:
  // Returns false, having done nothing, if another thread's product has the workers.
  bool run(Index pieces, const std::function<void(Index)>& task) {
    std::unique_lock lock(mutex_);
    if (task_ != nullptr) return false;
    try {
      for (; started_ < pieces - 1; ++started_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work
    }
    task_ = &task;
    untaken_ = unfinished_ = pieces;
    exceptions_ = 0;
    has_work_.notify_all();
    take_pieces(lock);
    is_done_.wait(lock, [this] { return unfinished_ == 0; });
    task_ = nullptr;
    std::feraiseexcept(exceptions_);  // NumPy's warnings must not depend on which thread overflowed
    return true;
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.wait(lock, [this] { return untaken_ > 0; });
      std::feclearexcept(FE_ALL_EXCEPT);
      take_pieces(lock);
    }
  }

  void take_pieces(std::unique_lock<std::mutex>& lock) {
    while (untaken_ > 0) {
      const Index piece = --untaken_;
      lock.unlock();
      (*task_)(piece);
      lock.lock();
      exceptions_ |= std::fetestexcept(FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW);
      if (--unfinished_ == 0) is_done_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_done_;
  const std::function<void(Index)>* task_ = nullptr;
  Index started_ = 0;
  Index untaken_ = 0;
  Index unfinished_ = 0;
  int exceptions_ = 0;
};

// Never destroyed, since its threads outlive `main`. A forked child has none of them, and starts afresh.
Workers* workers = new Workers;
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { workers = new Workers; });

}  // namespace

void share(Index count, Index grain, double work, const std::function<void(Index, Index)>& task) {
  static const Index kLimit = thread_limit();
  const Index grains = (count + grain - 1) / grain;
  const Index pieces = std::min({kLimit, grains, static_cast<Index>(work / kWorkForOneThread)});
  const auto run_piece = [&](Index piece) {
    task(grains * piece / pieces * grain, std::min(grains * (piece + 1) / pieces * grain, count));
  };
  if (pieces < 2 || !workers->run(pieces, run_piece)) task(0, count);
}

}  // namespace samebits::arrays
