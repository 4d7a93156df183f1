// Finds, at run time, the keys that a mask leaves to some query. Hidden keys change no bit, so the forward kernel need
// not touch those outside: a step over a key-value cache of fixed capacity costs only the keys in use, under one plan.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "samebits/backend/cpu/kernels/matmul/matmul_pack.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

struct KeyRange {
  std::int64_t first;
  std::int64_t count;

  std::int64_t end() const { return first + count; }
};

// How many of `most` mask entries, `step` apart, hide their keys before one does not.
template <class Entry>
std::int64_t count_hiding(const Entry* entries, std::int64_t step, std::int64_t most) {
  constexpr Entry kHiding = sizeof(Entry) == 1 ? Entry{0} : -std::numeric_limits<Entry>::infinity();
  std::int64_t count = 0;
  if (sizeof(Entry) == 1 && (step == 1 || step == -1)) {
    for (std::uint64_t flags = 0; count + 8 <= most; count += 8) {
      std::memcpy(&flags, step == 1 ? entries + count : entries - count - 7, 8);
      if (flags != 0) break;
    }
  }
  while (count < most && entries[count * step] == kHiding) ++count;
  return count;
}

// The shortest part of `keys` outside which the mask's first `rows` rows hide everything.
template <class Entry>
KeyRange unhidden_keys(Matrix<Entry> mask, std::int64_t rows, KeyRange keys) {
  if (keys.count == 0) return keys;
  if (mask.row_stride == 0) rows = 1;
  // Each row is read only as far as the margin found so far, which a causal mask's outer rows settle at once.
  std::int64_t after = keys.count;
  for (std::int64_t row = rows; row-- > 0 && after > 0;) {
    after = count_hiding(mask.at(row, keys.end() - 1), -mask.column_stride, after);
  }
  std::int64_t before = keys.count - after;
  for (std::int64_t row = 0; row < rows && before > 0; ++row) {
    before = count_hiding(mask.at(row, keys.first), mask.column_stride, before);
  }
  return {keys.first + before, keys.count - after - before};
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
