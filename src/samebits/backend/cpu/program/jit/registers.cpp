#include "samebits/backend/cpu/program/jit/registers.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace samebits::cpu::jit {
namespace {

// One linear scan, in which the first `resident` invariants keep the last registers to themselves.
std::optional<std::vector<Assignment>> scan(const Listing& listing, const std::vector<int>& last_use, int available,
                                            int resident) {
  std::vector<Assignment> assignments(listing.size());
  std::uint64_t free = (std::uint64_t{1} << (available - resident)) - 1;
  const auto take = [&](std::uint64_t among) {
    const int taken = std::countr_zero(among);
    free &= ~(among & -among);
    return taken;
  };
  for (int index = 0; index < std::ssize(listing); ++index) {
    Assignment& assignment = assignments[index];
    if (is_invariant(listing[index])) {
      if (resident > 0) assignment.result = available - resident--;
      continue;
    }
    std::uint64_t dying = 0;
    for (std::size_t i = 0; i < assignment.operands.size() && listing[index].operands[i] != kNoOperand; ++i) {
      const int operand = listing[index].operands[i];
      const int home = assignments[operand].result;
      if (home == kNoRegister && free == 0) return std::nullopt;
      assignment.operands[i] = home != kNoRegister ? home : take(free);
      if (home == kNoRegister || (!is_invariant(listing[operand]) && last_use[operand] == index)) {
        dying |= std::uint64_t{1} << assignment.operands[i];
      }
    }
    // An fma overwrites one of its operands, and so needs no copy if the result takes over from one.
    free |= dying;
    if (free == 0) return std::nullopt;
    assignment.result = take(dying != 0 ? dying : free);
    if (last_use[index] == index) free |= std::uint64_t{1} << assignment.result;
  }
  return assignments;
}

}  // namespace

std::optional<std::vector<Assignment>> assign_registers(const Listing& listing, int available) {
  std::vector<int> last_use(listing.size());
  for (int index = 0; index < std::ssize(listing); ++index) {
    last_use[index] = index;
    for (const int operand : listing[index].operands) {
      if (operand != kNoOperand) last_use[operand] = index;
    }
  }
  const auto invariants = static_cast<int>(std::count_if(listing.begin(), listing.end(), is_invariant));
  for (int resident = std::min(invariants, available); resident >= 0; --resident) {
    if (auto assignments = scan(listing, last_use, available, resident)) return assignments;
  }
  return std::nullopt;
}

}  // namespace samebits::cpu::jit
