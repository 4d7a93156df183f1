// Lets a worker that has run out of tasks take over rows of another's product. Cores differ in speed, and tasks small
// enough to even that out would spend their time packing.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>

namespace samebits::cpu {

// The rows [first, end) of a rectangle of a result, from one chunk of the depth to the last.
struct RowRange {
  std::int64_t rectangle = 0;
  std::int64_t chunk = 0;
  std::int64_t first = 0;
  std::int64_t end = 0;
};

// What one worker has yet to do. It takes its rows through one chunk after the other. A row changes hands only between
// two of its chunks, so they are added in order and nobody waits.
class alignas(64) RowShare {
 public:
  // Fewer rows do not repay packing the right operand once more. Taking rows from a chunk that has not begun also
  // leaves this many.
  static constexpr std::int64_t kLeastRows = 18;

  void start(const RowRange& range, std::int64_t chunks);
  // Up to `most` more rows of this chunk, and 0 when none is left. Those claimed before must be finished.
  std::int64_t claim(std::int64_t most);
  // When all rows are claimed and finished, returns those that the worker keeps for the next chunk.
  RowRange next_chunk();

  // Takes up to half of some other worker's remaining work.
  static std::optional<RowRange> take_from_any(std::span<RowShare> shares, int taker);

 private:
  std::optional<RowRange> give();

  std::mutex mutex_;
  RowRange range_;
  std::int64_t chunks_ = 0;
  std::int64_t finished_ = 0;  // rows before this one are through the present chunk
  std::int64_t claimed_ = 0;
};

}  // namespace samebits::cpu
