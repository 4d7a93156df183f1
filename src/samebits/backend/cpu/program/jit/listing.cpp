#include "samebits/backend/cpu/program/jit/listing.h"

#include <algorithm>
#include <map>
#include <utility>

#include "samebits/backend/cpu/program/jit/symbol.h"
#include "samebits/math/error_function.h"
#include "samebits/math/exponential.h"
#include "samebits/math/hyperbolic.h"

// Ops from floats to floats, as X(Enumerator, expression in the operands a, b and c).
#define SAMEBITS_COMPILED_ARITHMETIC(X) \
  X(Cast, a)                            \
  X(Neg, -a)                            \
  X(Abs, abs(a))                        \
  X(Add, a + b)                         \
  X(Sub, a - b)                         \
  X(Mul, (a * b))                       \
  X(Div, a / b)                         \
  X(Maximum, maximum(a, b))             \
  X(Minimum, minimum(a, b))             \
  X(Fma, fma(a, b, c))                  \
  X(Sqrt, sqrt(a))                      \
  X(Exp, math::exp(a))                  \
  X(Erf, math::erf(a))                  \
  X(Tanh, math::tanh(a))

namespace samebits::cpu::jit {
namespace {

using graph::Op;

bool is_arithmetic(Op op) {
#define SAMEBITS_NAME(Name, expression) Op::Name,
  constexpr Op kCompiled[] = {SAMEBITS_COMPILED_ARITHMETIC(SAMEBITS_NAME)};
#undef SAMEBITS_NAME
  return std::find(std::begin(kCompiled), std::end(kCompiled), op) != std::end(kCompiled);
}

Floats arithmetic(Op op, Floats a, Floats b, Floats c) {
#define SAMEBITS_APPLY(Name, expression) \
  if (op == Op::Name) return expression;
  SAMEBITS_COMPILED_ARITHMETIC(SAMEBITS_APPLY)
#undef SAMEBITS_APPLY
  return a;
}

Condition comparison(Op op, Floats a, Floats b) {
  const Opcode test = op == Op::Less ? Opcode::IfLess : op == Op::LessEqual ? Opcode::IfLessEqual : Opcode::IfEqual;
  return {test, a, b, op == Op::NotEqual};
}

// What half::narrow gives, as the float32 of the same value.
Floats rounded_to_bfloat16(Floats x) {
  const Words bits = to_bits(x);
  const Words to_even = shift_right<16>(bits) & 1U;
  const Words rounded = (bits + 0x7fffU + to_even) & 0xffff0000U;
  return from_bits(select({Opcode::IfEqual, x, x}, rounded, Words(std::uint32_t{BFloat16::kNanBits} << 16)));
}

// A bfloat16 lies in the upper half of its lane, which makes it the float32 of the same value.
class Tracer {
 public:
  explicit Tracer(bool has_scale) : notebook_{{}, has_scale} {}

  void add(const Statement& statement) {
    const auto place = static_cast<std::uint32_t>(statement.result.value);
    if (statement.result.dtype == DType::Bool) {
      const Floats left = floats(statement.operands[0]);
      const Condition result = comparison(statement.op, left, floats(statement.operands[1]));
      conditions_.emplace(statement.result.value, result);
      if (statement.is_stored) note(Opcode::StoreBools, place, select(result, 1U, Words(0U)));
    } else if (statement.result.dtype == DType::BFloat16) {
      const bool rounds = statement.operands.back().dtype != DType::BFloat16;
      const Floats result = rounds ? rounded_to_bfloat16(evaluate(statement)) : evaluate(statement);
      floats_.emplace(statement.result.value, result);
      if (statement.is_stored) note(Opcode::StoreHalves, place, shift_right<16>(to_bits(result)));
    } else {
      const Floats result = evaluate(statement);
      floats_.emplace(statement.result.value, result);
      if (statement.is_stored) note(statement.is_uncached ? Opcode::StoreUncached : Opcode::Store, place, result);
    }
  }

  Listing take() { return std::move(notebook_.listing); }

 private:
  Floats evaluate(const Statement& statement) {
    const auto& operands = statement.operands;
    if (operands[0].dtype == DType::Bool) {
      const Condition chosen = condition(operands[0]);
      if (statement.op == Op::Cast) return select(chosen, 1.0F, Floats(0.0F));
      const Floats yes = floats(operands[1]);
      return select(chosen, yes, floats(operands[2]));
    }
    const Floats a = floats(operands[0]);
    const Floats b = operands.size() > 1 ? floats(operands[1]) : a;
    return arithmetic(statement.op, a, b, floats(operands.back()));
  }

  Lanes read(Opcode opcode, const Operand& operand) {
    return {&notebook_, notebook_.add_once({.opcode = opcode, .immediate = static_cast<std::uint32_t>(operand.value)})};
  }

  Floats floats(const Operand& operand) {
    const auto known = floats_.find(operand.value);
    if (known != floats_.end()) return known->second;
    if (operand.dtype != DType::BFloat16)
      return Floats(read(operand.is_uniform ? Opcode::Uniform : Opcode::Load, operand));
    const Words low(read(operand.is_uniform ? Opcode::UniformHalf : Opcode::LoadHalves, operand));
    return floats_.emplace(operand.value, from_bits(shift_left<16>(low))).first->second;
  }

  Condition condition(const Operand& operand) {
    const auto known = conditions_.find(operand.value);
    return known != conditions_.end()
               ? known->second
               : Condition{Opcode::IfEqualIntegers, read(Opcode::LoadBools, operand), Words(0U), true};
  }

  Notebook notebook_;
  std::map<int, Floats> floats_;
  std::map<int, Condition> conditions_;
};

}  // namespace

bool can_compile(Op op, DType operand, DType result) {
  if (operand == DType::Bool) return op == Op::Cast && result == DType::Float32;
  if (operand == DType::BFloat16 || result == DType::BFloat16) {
    const auto is_lane = [](DType dtype) { return dtype == DType::BFloat16 || dtype == DType::Float32; };
    return (op == Op::Cast || op == Op::Where) && is_lane(operand) && is_lane(result);
  }
  if (operand != DType::Float32) return false;
  if (info(op).result == graph::Result::Compare) return true;
  return result == DType::Float32 && (op == Op::Where || is_arithmetic(op));
}

Listing to_listing(std::span<const Statement> statements, bool has_scale) {
  Tracer tracer(has_scale);
  for (const Statement& statement : statements) tracer.add(statement);
  return tracer.take();
}

}  // namespace samebits::cpu::jit

#undef SAMEBITS_COMPILED_ARITHMETIC
