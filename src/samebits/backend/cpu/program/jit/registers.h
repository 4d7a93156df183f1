#pragma once

#include <array>
#include <optional>
#include <vector>

#include "samebits/backend/cpu/program/jit/listing.h"

namespace samebits::cpu::jit {

inline constexpr int kNoRegister = -1;

// What does not change along a row.
inline bool is_invariant(const VectorInstruction& instruction) { return instruction.opcode <= Opcode::UniformHalf; }

// The vector registers of one instruction.
struct Assignment {
  // An invariant has one only if it keeps it for the whole loop. Any other result may share one with an operand.
  int result = kNoRegister;
  // For an invariant without a register, one that the operand is to be read into first.
  std::array<int, 4> operands{};
};

// From the registers [0, available). Nothing if they are too few.
std::optional<std::vector<Assignment>> assign_registers(const Listing& listing, int available);

}  // namespace samebits::cpu::jit
