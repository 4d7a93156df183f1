// Tile functions for the elementary functions.

#include "samebits/backend/cpu/kernels/elementwise/elementwise_loops.h"
#include "samebits/math/functions.h"

#define SAMEBITS_BINARY_FUNCTIONS(X) X(Atan2, atan2) X(Pow, pow) X(Fmod, fmod)

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {
#define SAMEBITS_UNARY(Name, function) SAMEBITS_VECTOR_FORMULA(Name, math::function(a))
#define SAMEBITS_BINARY(Name, function) SAMEBITS_VECTOR_FORMULA(Name, math::function(a, b))
SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_UNARY)
SAMEBITS_BINARY_FUNCTIONS(SAMEBITS_BINARY)
#undef SAMEBITS_BINARY
#undef SAMEBITS_UNARY
}  // namespace

TileFunction float_function_tile(graph::Op op, DType dtype) {
#define SAMEBITS_CHOOSE(Name, function) \
  if (op == graph::Op::Name) return float_tile<graph::Op::Name, Name, false>(dtype);
  SAMEBITS_FLOAT_FUNCTIONS(SAMEBITS_CHOOSE)
  SAMEBITS_BINARY_FUNCTIONS(SAMEBITS_CHOOSE)
#undef SAMEBITS_CHOOSE
  return nullptr;
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
