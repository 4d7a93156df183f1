#include "samebits/backend/cpu/kernels/matmul/driver/row_share.h"

#include <algorithm>

namespace samebits::cpu {

void RowShare::start(const RowRange& range, std::int64_t chunks) {
  const std::lock_guard lock(mutex_);
  range_ = range;
  chunks_ = chunks;
  finished_ = claimed_ = range.first;
}

std::int64_t RowShare::claim(std::int64_t most) {
  const std::lock_guard lock(mutex_);
  finished_ = claimed_;
  claimed_ = std::min(claimed_ + most, range_.end);
  return claimed_ - finished_;
}

RowRange RowShare::next_chunk() {
  const std::lock_guard lock(mutex_);
  ++range_.chunk;
  finished_ = claimed_ = range_.first;
  return range_;
}

// Either the last rows, with the present chunk, or the first ones, which are through it.
std::optional<RowRange> RowShare::give() {
  constexpr std::int64_t kWholeTiles = 6;
  const std::lock_guard lock(mutex_);
  const std::int64_t later = chunks_ - range_.chunk - 1;
  if (later < 0) return std::nullopt;
  const std::int64_t half = (range_.end - (finished_ + claimed_) / 2 + later * (range_.end - range_.first)) / 2;
  const std::int64_t last = std::min(range_.end - claimed_, half / (later + 1)) / kWholeTiles * kWholeTiles;
  const std::int64_t first =
      later == 0 ? 0 : std::min(finished_ - range_.first, half / later) / kWholeTiles * kWholeTiles;
  if (std::max(first, last) < kLeastRows) return std::nullopt;
  RowRange given = range_;
  if (last >= first) {
    given.first = range_.end -= last;
  } else {
    ++given.chunk;
    given.end = range_.first += first;
  }
  return given;
}

std::optional<RowRange> RowShare::take_from_any(std::span<RowShare> shares, int taker) {
  for (std::size_t i = 1; i < shares.size(); ++i) {
    if (const auto given = shares[(taker + i) % shares.size()].give()) return given;
  }
  return std::nullopt;
}

}  // namespace samebits::cpu
