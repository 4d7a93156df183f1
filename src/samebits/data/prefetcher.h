#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "samebits/core/thread_state.h"
#include "samebits/tensor/tensor.h"

namespace samebits::utils::data {

// Whether a batch made under one state is the batch that the other would have made.
bool makes_same_batches(const ThreadModes& a, const ThreadModes& b);

// Runs `fetch` as a prefetch thread must: it may not use a shared generator, and what it records is evaluated.
void fetch_ahead(FunctionRef<void()> fetch);

// One background thread that makes batches in order, each under the state of the thread that asked for it.
class Prefetcher {
 public:
  using Batch = std::vector<Tensor>;

  Prefetcher() = default;
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  // Waits for the batch being made, and drops the others.
  ~Prefetcher();

  // Batches asked for and not yet taken.
  std::int64_t size() const { return static_cast<std::int64_t>(results_.size()); }
  void request(std::function<Batch()> fetch);
  // The oldest batch, or its exception.
  Batch take();
  // Drops the batches if the caller's modes have changed since it asked for them.
  void drop_stale();

 private:
  void serve();

  std::deque<std::future<Batch>> results_;
  ThreadModes modes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::packaged_task<Batch()>> tasks_;
  bool stopping_ = false;
  std::thread thread_{&Prefetcher::serve, this};
};

}  // namespace samebits::utils::data
