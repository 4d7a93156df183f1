#pragma once

// The body of a loop as instructions on vectors of 32-bit lanes, each of which defines a new register.

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "samebits/backend/cpu/program/jit/loop.h"

namespace samebits::cpu::jit {

// Arithmetic has the meaning that math/lanes.h gives it.
enum class Opcode : std::uint8_t {
  Constant,  // `immediate` is its bits
  Uniform,   // from here to StoreBools, `immediate` is the value's place
  UniformHalf,
  Load,
  LoadHalves,  // the low two bytes of each lane, with zeros above them
  LoadBools,   // a byte a lane
  Store,
  StoreUncached,
  StoreHalves,
  StoreBools,
  Add,
  Sub,
  Mul,
  Div,
  Sqrt,
  Lesser,
  Greater,
  Fma,
  Fms,
  Fnma,
  Scale,  // times_power_of_two
  And,
  Or,
  Xor,
  AddIntegers,
  SubIntegers,
  ShiftLeft,  // by `immediate`
  ShiftRight,
  // These compare the first two operands, and give the third where that holds and the fourth elsewhere.
  IfLess,
  IfLessEqual,
  IfEqual,
  IfEqualIntegers,
};

inline constexpr int kNoOperand = -1;

struct VectorInstruction {
  Opcode opcode;
  std::array<int, 4> operands{kNoOperand, kNoOperand, kNoOperand, kNoOperand};  // earlier instructions
  std::uint32_t immediate = 0;

  auto operator<=>(const VectorInstruction&) const = default;  // NOLINT(modernize-use-nullptr): Clang 14 sees its 0
};

using Listing = std::vector<VectorInstruction>;

// The elementary functions are traced from their one definition in math/.
Listing to_listing(std::span<const Statement> statements, bool has_scale);

}  // namespace samebits::cpu::jit
