#pragma once

// A lanes type (math/lanes.h) that computes nothing, but writes down what generic arithmetic does with it.

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "samebits/backend/cpu/program/jit/listing.h"
#include "samebits/math/polynomial.h"

namespace samebits::cpu::jit {

struct Notebook {
  int add(const VectorInstruction& instruction) {
    listing.push_back(instruction);
    return static_cast<int>(listing.size()) - 1;
  }
  int add_once(const VectorInstruction& instruction) {
    const auto known = std::find(listing.begin(), listing.end(), instruction);
    return known != listing.end() ? static_cast<int>(known - listing.begin()) : add(instruction);
  }

  Listing listing;
  bool has_scale;
};

// An instruction's result or, without a notebook, a constant. An operation needs one operand that is no constant.
struct Lanes {
  int index_in(Notebook& into) const {
    return notebook != nullptr ? index : into.add_once({.opcode = Opcode::Constant, .immediate = bits});
  }

  Notebook* notebook = nullptr;
  int index = kNoOperand;
  std::uint32_t bits = 0;
};

template <class... More>
Lanes note(Opcode opcode, std::uint32_t immediate, const More&... operands) {
  Notebook* notebook = nullptr;
  ((notebook = operands.notebook != nullptr ? operands.notebook : notebook), ...);
  VectorInstruction instruction{.opcode = opcode, .immediate = immediate};
  std::size_t next = 0;
  ((instruction.operands[next++] = operands.index_in(*notebook)), ...);
  return {notebook, notebook->add(instruction)};
}

template <class T>
struct Symbol : Lanes {
  explicit Symbol(const Lanes& lanes) : Lanes(lanes) {}
  template <std::same_as<T> U>
  Symbol(U constant) : Lanes{.bits = std::bit_cast<std::uint32_t>(constant)} {}  // NOLINT(google-explicit-constructor)
};
using Floats = Symbol<float>;
using Words = Symbol<std::uint32_t>;

// A comparison is made where it is used, so that no kind of mask register has to be allocated.
struct Condition {
  Opcode test;
  Lanes left;
  Lanes right;
  bool is_negated = false;
};

inline Floats operator+(Floats a, Floats b) { return Floats(note(Opcode::Add, 0, a, b)); }
inline Floats operator-(Floats a, Floats b) { return Floats(note(Opcode::Sub, 0, a, b)); }
inline Floats operator*(Floats a, Floats b) { return Floats(note(Opcode::Mul, 0, a, b)); }
inline Floats operator/(Floats a, Floats b) { return Floats(note(Opcode::Div, 0, a, b)); }
inline Floats sqrt(Floats x) { return Floats(note(Opcode::Sqrt, 0, x)); }
inline Floats lesser(Floats a, Floats b) { return Floats(note(Opcode::Lesser, 0, a, b)); }
inline Floats greater(Floats a, Floats b) { return Floats(note(Opcode::Greater, 0, a, b)); }
inline Floats fma(Floats a, Floats b, Floats c) { return Floats(note(Opcode::Fma, 0, a, b, c)); }
inline Floats fms(Floats a, Floats b, Floats c) { return Floats(note(Opcode::Fms, 0, a, b, c)); }
inline Floats fnma(Floats a, Floats b, Floats c) { return Floats(note(Opcode::Fnma, 0, a, b, c)); }

inline Words to_bits(Floats x) { return Words(x); }
inline Floats from_bits(Words bits) { return Floats(bits); }
inline Words operator&(Words a, Words b) { return Words(note(Opcode::And, 0, a, b)); }
inline Words operator|(Words a, Words b) { return Words(note(Opcode::Or, 0, a, b)); }
inline Words operator^(Words a, Words b) { return Words(note(Opcode::Xor, 0, a, b)); }
inline Words operator+(Words a, Words b) { return Words(note(Opcode::AddIntegers, 0, a, b)); }
inline Words operator-(Words a, Words b) { return Words(note(Opcode::SubIntegers, 0, a, b)); }
template <int kCount>
Words shift_left(Words x) {
  return Words(note(Opcode::ShiftLeft, kCount, x));
}
template <int kCount>
Words shift_right(Words x) {
  return Words(note(Opcode::ShiftRight, kCount, x));
}

inline constexpr std::uint32_t kSignBit = 0x80000000;
inline Floats operator-(Floats x) { return from_bits(to_bits(x) ^ kSignBit); }
inline Floats abs(Floats x) { return from_bits(to_bits(x) & ~kSignBit); }
inline Floats copysign(Floats magnitude, Floats sign) {
  return from_bits(to_bits(abs(magnitude)) | (to_bits(sign) & kSignBit));
}
inline Floats minimum(Floats a, Floats b) {
  const Words first = to_bits(lesser(a, b));
  return from_bits(first | to_bits(lesser(b, a)));
}
inline Floats maximum(Floats a, Floats b) {
  const Words first = to_bits(greater(a, b));
  const Words second = to_bits(greater(b, a));
  const Words disputed_sign = (first ^ second) & kSignBit;
  return from_bits((first | second) ^ disputed_sign);
}

inline Condition operator<(Floats a, Floats b) { return {Opcode::IfLess, a, b}; }
template <class T>
Symbol<T> select(const Condition& condition, std::type_identity_t<Symbol<T>> yes, Symbol<T> no) {
  if (condition.is_negated) std::swap(yes, no);
  return Symbol<T>(note(condition.test, 0, condition.left, condition.right, yes, no));
}

}  // namespace samebits::cpu::jit

template <class T>
struct samebits::math::LaneTraits<samebits::cpu::jit::Symbol<T>> {
  using Element = T;
  template <class U>
  using With = cpu::jit::Symbol<U>;
};

namespace samebits::cpu::jit {

inline Floats times_power_of_two(Floats x, Floats n) {
  return n.notebook->has_scale ? Floats(note(Opcode::Scale, 0, x, n)) : math::times_power_of_two<Floats>(x, n);
}

}  // namespace samebits::cpu::jit
