#pragma once

#include <algorithm>
#include <vector>

#include "samebits/core/buffer.h"
#include "samebits/core/free_ranges.h"
#include "samebits/plan/plan.h"

namespace samebits::plan {

// Large slots get a few more cache lines, which keeps equally sized neighbours out of each other's cache sets.
inline std::size_t padded_bytes(const Slot& slot) {
  constexpr std::size_t kLargeBytes = 4096;
  return (slot.bytes / kBufferAlignment + (slot.bytes >= kLargeBytes ? 5 : 1)) * kBufferAlignment;
}

// Gives the arena's slots their offsets, and returns its size. A slot has its memory from the first to the last of the
// `steps` that use it. `for_each_slot(step, visit)` calls `visit` with the number of each slot that a step uses.
template <class Steps, class ForEachSlot>
std::size_t place_slots(std::vector<Slot>& slots, const Steps& steps, const ForEachSlot& for_each_slot) {
  // More than any machine has: running the plan is then refused, and the sum cannot overflow.
  constexpr std::size_t kHopelessBytes = std::size_t{1} << 62;
  constexpr int kDone = -1;
  std::vector<int> last_step(slots.size(), kDone);
  std::vector<bool> placed(slots.size(), false);
  const int count = static_cast<int>(steps.size());
  for (int step = 0; step < count; ++step) {
    for_each_slot(steps[step], [&](int index) {
      if (slots[index].home == Slot::Home::Arena) last_step[index] = step;
    });
  }

  FreeRanges free;
  std::size_t bytes = 0;
  for (int step = 0; step < count; ++step) {
    for_each_slot(steps[step], [&](int index) {
      if (last_step[index] == kDone || placed[index]) return;
      placed[index] = true;
      Slot& slot = slots[index];
      const auto hole = free.take(padded_bytes(slot));
      slot.arena_offset = hole ? *hole : bytes - free.take_ending_at(bytes);
      bytes = std::clamp(slot.arena_offset + padded_bytes(slot), bytes, kHopelessBytes);
    });
    for_each_slot(steps[step], [&](int index) {
      if (last_step[index] != step) return;
      last_step[index] = kDone;
      free.give(slots[index].arena_offset, padded_bytes(slots[index]));
    });
  }
  return bytes;
}

}  // namespace samebits::plan
