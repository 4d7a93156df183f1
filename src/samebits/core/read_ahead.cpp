#include "samebits/core/read_ahead.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace samebits {
namespace {

constexpr std::int64_t kHistory = 4096;
// What is fetched must stay in the last-level cache until it is read.
constexpr std::int64_t kMostAhead = std::int64_t{4} << 20;
// A worker answers a new job after at most one such piece.
constexpr std::int64_t kPiece = 4096;
constexpr std::int64_t kLine = 64;

// AMD's processors drop prefetches that come faster than memory answers them. Four multiplications in a row, on which
// the next address depends, hold a worker to about 20 GB/s.
std::int64_t after_a_delay(std::int64_t value) {
  std::int64_t one = 1;
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    asm volatile("" : "+r"(value), "+r"(one));
    value *= one;
  }
  return value;
}

// Threads may race for these. That only spoils a guess.
class Hint {
 public:
  std::int64_t get() const { return value_.load(std::memory_order_relaxed); }
  void set(std::int64_t value) { value_.store(value, std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> value_{0};
};

// `begin` and `end` count the bytes of all the streams so far.
struct Stream {
  Hint address;
  Hint begin;
  Hint end;
};

struct History {
  Stream& at(std::int64_t position) { return streams[position % kHistory]; }

  std::array<Stream, kHistory> streams;
  std::array<Hint, 16 * kHistory> last_by_address;  // hashed
  Hint last;                                        // positions count from 1
  alignas(kLine) Hint expected;                     // the position of the stream that should recur next, or 0
};
constinit History history;

}  // namespace

std::int64_t note_streamed(const void* start, std::int64_t bytes) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const auto address = reinterpret_cast<std::intptr_t>(start);
  const std::int64_t position = history.last.get() + 1;
  Hint& last_time = history.last_by_address[(address * kGoldenRatio >> 32) % history.last_by_address.size()];
  const std::int64_t earlier = last_time.get();
  const bool recurs = earlier > 0 && history.at(earlier).address.get() == address && position - earlier < kHistory;
  const std::int64_t begin = history.at(position - 1).end.get();
  Stream& stream = history.at(position);
  stream.address.set(address);
  stream.begin.set(begin);
  stream.end.set(begin + bytes);
  last_time.set(position);
  history.last.set(position);
  history.expected.set(recurs && earlier + 1 < position ? earlier + 1 : 0);  // a repeated one is in the cache
  return recurs ? begin - history.at(earlier).end.get() : 0;
}

bool ReadAhead::fetch_a_little(int part, int parts) {
  const std::int64_t expected = history.expected.get();
  if (expected == 0 || part >= parts) return false;
  const std::int64_t first = history.at(expected).begin.get();
  const std::int64_t stride = parts * kPiece;
  if (progress_ < first || progress_ > first + kMostAhead + stride || stream_ < expected) {
    stream_ = expected;
    progress_ = first + part * kPiece;
  }
  if (progress_ >= first + kMostAhead || stream_ > history.last.get()) return false;
  const Stream& stream = history.at(stream_);
  const std::int64_t left = stream.end.get() - progress_;
  if (left <= 0) {
    ++stream_;
    return true;
  }
  const std::int64_t address = stream.address.get() + (progress_ - stream.begin.get());
  for (std::int64_t at = 0; at < std::min(left, kPiece); at = after_a_delay(at + kLine)) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + at), 0, 2);  // NOLINT(performance-no-int-to-ptr)
  }
  progress_ += stride;
  return true;
}

}  // namespace samebits
