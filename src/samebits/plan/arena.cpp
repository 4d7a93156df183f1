#include <algorithm>

#include "samebits/core/buffer.h"
#include "samebits/core/free_ranges.h"
#include "samebits/plan/passes.h"

namespace samebits::plan {
namespace {

template <class Visit>
void for_each_slot(const Step& step, const Visit& visit) {
  if (step.call) {
    for (const Access& input : step.call->inputs) visit(input.slot);
    visit(step.call->output.slot);
  }
  if (step.program) {
    for (const Access& load : step.program->loads) visit(load.slot);
    for (const Instruction& instruction : step.program->code) {
      if (instruction.store >= 0) visit(instruction.store);
    }
  }
  if (step.reduction) visit(step.reduction->output);
}

// Large slots get a few more cache lines, which keeps equally sized neighbours out of each other's cache sets.
std::size_t padded(std::size_t bytes) {
  constexpr std::size_t kLargeBytes = 4096;
  return (bytes / kBufferAlignment + (bytes >= kLargeBytes ? 5 : 1)) * kBufferAlignment;
}

}  // namespace

void lay_out_arena(Plan& plan) {
  // More than any machine has: running the plan is then refused, and the sum cannot overflow.
  constexpr std::size_t kHopelessBytes = std::size_t{1} << 62;
  constexpr int kDone = -1;
  std::vector<int> last_step(plan.slots.size(), kDone);
  std::vector<bool> placed(plan.slots.size(), false);
  const int steps = static_cast<int>(plan.steps.size());
  for (int step = 0; step < steps; ++step) {
    for_each_slot(plan.steps[step], [&](int index) {
      if (plan.slots[index].home == Slot::Home::Arena) last_step[index] = step;
    });
  }

  FreeRanges free;
  for (int step = 0; step < steps; ++step) {
    for_each_slot(plan.steps[step], [&](int index) {
      if (last_step[index] == kDone || placed[index]) return;
      placed[index] = true;
      Slot& slot = plan.slots[index];
      const auto hole = free.take(padded(slot.bytes));
      slot.arena_offset = hole ? *hole : plan.arena_bytes - free.take_ending_at(plan.arena_bytes);
      plan.arena_bytes = std::clamp(slot.arena_offset + padded(slot.bytes), plan.arena_bytes, kHopelessBytes);
    });
    for_each_slot(plan.steps[step], [&](int index) {
      if (last_step[index] != step) return;
      last_step[index] = kDone;
      free.give(plan.slots[index].arena_offset, padded(plan.slots[index].bytes));
    });
  }
}

}  // namespace samebits::plan
