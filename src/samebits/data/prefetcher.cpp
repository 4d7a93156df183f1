#include "samebits/data/prefetcher.h"

#include <utility>

#include "samebits/ops/random/own_generators.h"
#include "samebits/runtime/parallel.h"
#include "samebits/runtime/pending.h"
#include "samebits/tensor/tracing.h"

namespace samebits::utils::data {

bool makes_same_batches(const ThreadModes& a, const ThreadModes& b) {
  return a.autograd == b.autograd && a.reaches(DispatchLayer::Autograd) == b.reaches(DispatchLayer::Autograd) &&
         a.current_gpu == b.current_gpu;
}

void fetch_ahead(FunctionRef<void()> fetch) {
  const OwnGeneratorsGuard guard(
      "DataLoader: a batch that is prefetched cannot draw from or seed a shared generator, since the draws would "
      "depend on timing; give each item its own, such as generator.fork(epoch, index), or set num_workers=0");
  const tracing::Pause untraced;
  fetch();
  sync();
}

Prefetcher::~Prefetcher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Prefetcher::request(std::function<Batch()> fetch) {
  std::packaged_task<Batch()> task(with_thread_state([fetch = std::move(fetch)] {
    Batch batch;
    fetch_ahead([&] { batch = fetch(); });
    return batch;
  }));
  results_.push_back(task.get_future());
  modes_ = thread_modes();
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  changed_.notify_one();
}

Prefetcher::Batch Prefetcher::take() {
  std::future<Batch> result = std::move(results_.front());
  results_.pop_front();
  return result.get();
}

void Prefetcher::drop_stale() {
  if (makes_same_batches(modes_, thread_modes())) return;
  results_.clear();
  const std::lock_guard lock(mutex_);
  tasks_.clear();
}

void Prefetcher::serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || !tasks_.empty(); });
    if (stopping_) return;
    std::packaged_task<Batch()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace samebits::utils::data
