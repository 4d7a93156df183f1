#include "samebits/runtime/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

#include "samebits/core/check.h"
#include "samebits/core/thread_pool.h"
#include "samebits/runtime/host.h"
#include "samebits/runtime/settings.h"

namespace samebits {

void parallel_for(std::int64_t begin, std::int64_t end, std::int64_t grain_size,
                  FunctionRef<void(std::int64_t, std::int64_t)> body) {
  constexpr std::int64_t kMaxLength = std::int64_t{1} << 48;
  SAMEBITS_CHECK_AS(ValueError, grain_size > 0, "parallel_for: expected a grain_size of at least 1, got {}",
                    grain_size);
  if (begin >= end) return;
  std::int64_t length = 0;
  SAMEBITS_CHECK_AS(ValueError, !__builtin_sub_overflow(end, begin, &length) && length <= kMaxLength,
                    "parallel_for: expected a range of at most 2^48, got {} to {}", begin, end);
  const std::int64_t pieces = (length - 1) / grain_size + 1;
  const int threads = get_num_threads();
  const ThreadLocalState state = ThreadLocalState::capture();

  std::mutex mutex;
  std::atomic<std::int64_t> failed_piece = pieces;
  std::exception_ptr failure;
  const auto run_piece = [&](std::int64_t piece, int /*worker*/) {
    if (piece > failed_piece) return;
    try {
      const ThreadLocalStateGuard guard(state);
      const std::int64_t first = begin + piece * grain_size;
      body(first, first + std::min(grain_size, end - first));
    } catch (...) {
      std::exception_ptr thrown = std::current_exception();  // whichever loses dies after the lock is let go
      const std::lock_guard lock(mutex);
      if (piece > failed_piece) return;
      failed_piece = piece;
      std::swap(failure, thrown);
    }
  };
  runtime::host().run_blocking([&] { run_tasks(threads, pieces, run_piece); });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace samebits
