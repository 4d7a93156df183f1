// Tile functions for the float primitives that take a few instructions.

#include "samebits/backend/cpu/kernels/elementwise/elementwise_loops.h"

#define SAMEBITS_FLOAT_ARITHMETIC(X) \
  X(Neg, -a)                         \
  X(Abs, abs(a))                     \
  X(Floor, floor(a))                 \
  X(Ceil, ceil(a))                   \
  X(Trunc, trunc(a))                 \
  X(Round, round_even(a))            \
  X(Add, a + b)                      \
  X(Sub, a - b)                      \
  X(Mul, (a * b))                    \
  X(Div, a / b)                      \
  X(Maximum, maximum(a, b))          \
  X(Minimum, minimum(a, b))          \
  X(Equal, a == b)                   \
  X(NotEqual, a != b)                \
  X(Less, a < b)                     \
  X(LessEqual, a <= b)               \
  X(Fma, fma(a, b, c))

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {
SAMEBITS_FLOAT_ARITHMETIC(SAMEBITS_VECTOR_FORMULA)
}  // namespace

TileFunction float_arithmetic_tile(graph::Op op, DType dtype) {
#define SAMEBITS_CHOOSE(Name, expression) \
  if (op == graph::Op::Name) return float_tile<graph::Op::Name, Name, true>(dtype);
  SAMEBITS_FLOAT_ARITHMETIC(SAMEBITS_CHOOSE)
#undef SAMEBITS_CHOOSE
  return nullptr;
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
