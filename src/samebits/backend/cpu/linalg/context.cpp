#include "samebits/backend/cpu/linalg/context.h"

#include <algorithm>
#include <exception>
#include <mutex>

#include "samebits/core/thread_pool.h"

namespace samebits::cpu::linalg {
namespace {

LoopSet loops_named([[maybe_unused]] std::string_view isa) {
#if defined(__x86_64__)
  if (isa == "avx512") return avx512::linalg_loops();
  if (isa == "avx2") return avx2::linalg_loops();
#else
  if (isa == "neon") return neon::linalg_loops();
#endif
  return portable::linalg_loops();
}

}  // namespace

Context::Context(std::string_view isa, int threads) : Context(loops_named(isa), threads) {}

void Context::for_each(std::int64_t count, double cost, FunctionRef<void(std::int64_t, Context&)> body) {
  constexpr double kLeastTaskCost = 1 << 14;  // a few microseconds
  const auto grain = static_cast<std::int64_t>(kLeastTaskCost / std::max(cost, 1.0)) + 1;
  const std::int64_t tasks = ceil_div(count, grain);
  const int threads = static_cast<int>(std::min<std::int64_t>(threads_, count / grain));
  if (threads <= 1) {
    for (std::int64_t i = 0; i < count; ++i) body(i, *this);
    return;
  }
  while (std::ssize(workers_) < threads) workers_.push_back(Context(loops_, 1));
  std::mutex mutex;
  std::exception_ptr failure;
  run_tasks(threads, tasks, [&](std::int64_t task, int worker) {
    try {
      for (std::int64_t i = task * grain; i < std::min(count, (task + 1) * grain); ++i) body(i, workers_[worker]);
    } catch (...) {
      const std::lock_guard lock(mutex);
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

std::byte* Context::push(std::size_t bytes) {
  if (depth_ == stack_.size()) stack_.emplace_back();
  std::unique_ptr<Buffer>& buffer = stack_[depth_];
  if (buffer == nullptr || buffer->size() < bytes) {
    buffer.reset();
    buffer = std::make_unique<Buffer>(std::max(bytes, kBufferAlignment));
  }
  ++depth_;
  return buffer->data();
}

}  // namespace samebits::cpu::linalg
