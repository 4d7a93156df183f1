#include "samebits/core/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <new>
#include <thread>
#include <utility>

#include "samebits/core/float_environment.h"
#include "samebits/core/lent_threads.h"
#include "samebits/core/read_ahead.h"

namespace samebits {
namespace {

using Body = FunctionRef<void(std::int64_t, int)>;

// Long enough to bridge the Python between two kernels, short enough to leave the core to other pools.
constexpr std::chrono::microseconds kSpinTime{1000};

constinit thread_local const LentThreads* lent_threads = nullptr;

// One round of busy waiting. It ends by yielding, so that a waiter never keeps a working thread off its core.
template <class Done>
bool spin_briefly(const Done& done) {
  for (int i = 0; i < 64; ++i) {
    if (done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("yield");
#endif
  }
  std::this_thread::yield();
  return false;
}

// The system may wake a worker on its caller's processor and leave the two to take turns there for seconds. This moves
// the thread off `processor` if it may use at least `threads`, and binds it to none.
void move_off(int processor, int threads) {
  cpu_set_t allowed;
  if (processor < 0 || sched_getcpu() != processor) return;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0 || CPU_COUNT(&allowed) < threads) return;
  cpu_set_t others = allowed;
  CPU_CLR(processor, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0) sched_setaffinity(0, sizeof(allowed), &allowed);
}

// A job never waits for a worker that has not joined it, so more threads than cores cost little.
class Pool {
 public:
  // False if another job is running.
  bool try_run(int threads, std::int64_t count, Body body, const LentThreads* lent) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    threads_ = lent != nullptr ? threads : start_workers(threads);
    body_ = &body;
    for (int worker = 0; worker < threads_; ++worker) {
      shares_[worker].next.store(count * worker / threads_, std::memory_order_relaxed);
      shares_[worker].end = count * (worker + 1) / threads_;
    }
    if (lent != nullptr) {
      work_on(*lent);
    } else {
      work_on_own_threads();
    }
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  struct alignas(64) Share {
    std::atomic<std::int64_t> next{0};
    std::int64_t end = 0;
  };

  // Returns how many threads there are to use: fewer than asked if the system refuses more.
  int start_workers(int threads) noexcept {
    if (started_ >= threads) return threads;
    // Workers inherit a full mask, which leaves signals to the program's own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; started_ < threads; ++started_) std::thread(&Pool::serve, this, started_).detach();
    } catch (const std::exception&) {
      threads = started_;
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return threads;
  }

  void wake_sleepers() {
    if (sleepers_ == 0) return;
    { const std::lock_guard lock(mutex_); }
    wake_.notify_all();
  }

  void work(int worker) {
    for (int i = 0; i < threads_; ++i) {
      Share& share = shares_[(worker + i) % threads_];
      for (std::int64_t task = 0; (task = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) {
        (*body_)(task, worker);
      }
    }
  }

  void work_on_own_threads() {
    caller_processor_.store(sched_getcpu(), std::memory_order_relaxed);
    idle_workers_.store(threads_ - 1, std::memory_order_relaxed);
    ++phase_;
    wake_sleepers();
    work(0);
    ++phase_;
    while (!spin_briefly([&] { return joined_ == 0; })) {
    }
  }

  void work_on(const LentThreads& lent) {
    struct Job {
      Pool& pool;
      std::thread::id caller = std::this_thread::get_id();
      std::atomic<int> helpers{0};
    } job{*this};
    const auto member = [](void* shared) {
      Job& job = *static_cast<Job*>(shared);
      if (std::this_thread::get_id() == job.caller) return job.pool.work(0);
      const FloatEnvironmentGuard environment;
      if (const int worker = ++job.helpers; worker < job.pool.threads_) job.pool.work(worker);
    };
    lent.launch(member, &job, static_cast<unsigned>(lent.count), 0);
  }

  std::uint64_t await_job(std::uint64_t last, int worker, ReadAhead& ahead) {
    std::uint64_t phase = 0;
    const auto opened = [&] {
      phase = phase_;
      return phase != last && phase % 2 == 1;
    };
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (std::chrono::steady_clock::now() < deadline) {
      while (!opened() && ahead.fetch_a_little(worker - 1, idle_workers_.load(std::memory_order_relaxed))) {
      }
      if (spin_briefly(opened)) return phase;
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, opened);
    --sleepers_;
    return phase;
  }

  [[noreturn]] void serve(int worker) {
    const FloatEnvironmentGuard environment;
    ReadAhead ahead;
    for (std::uint64_t phase = 0;;) {
      phase = await_job(phase, worker, ahead);
      move_off(caller_processor_.load(std::memory_order_relaxed), worker + 1);
      ++joined_;
      if (phase_ == phase && worker < threads_) work(worker);
      --joined_;
    }
  }

  std::atomic<bool> busy_{false};
  int started_ = 1;
  int threads_ = 1;
  const Body* body_ = nullptr;
  alignas(64) std::atomic<std::uint64_t> phase_{0};  // odd while a job is open
  std::atomic<int> caller_processor_{-1};
  std::atomic<int> idle_workers_{0};  // once the job is done
  alignas(64) std::atomic<int> joined_{0};
  std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::array<Share, kMaxThreads> shares_;
};

// Never destroyed, since its threads outlive main. A forked child has none of them and starts afresh.
Pool& pool() {
  static Pool* const instance = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&pool()) Pool; });
    return new Pool;
  }();
  return *instance;
}

}  // namespace

LentThreads::LentThreads(Launcher launch, int count)
    : launch(launch), count(count), outer_(std::exchange(lent_threads, this)) {}

LentThreads::~LentThreads() { lent_threads = outer_; }

void run_tasks(int threads, std::int64_t count, Body body) {
  const LentThreads* lent = lent_threads;
  threads = static_cast<int>(std::min<std::int64_t>({threads, count, kMaxThreads}));
  if (lent != nullptr) threads = std::min(threads, lent->count);
  if (threads > 1 && pool().try_run(threads, count, body, lent)) return;
  for (std::int64_t task = 0; task < count; ++task) body(task, 0);
}

int available_processors() {
  cpu_set_t allowed;
  const int count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(count, 1, kMaxThreads);
}

}  // namespace samebits
