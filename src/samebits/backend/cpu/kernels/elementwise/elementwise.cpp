// Chooses a tile function, and has those of the two primitives whose operands differ in type: Cast and Where.

#include <cstdint>
#include <type_traits>

#include "samebits/backend/cpu/kernels/elementwise/elementwise_loops.h"
#include "samebits/core/convert.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

SAMEBITS_VECTOR_FORMULA(Choose, select(a, b, c))
SAMEBITS_VECTOR_FORMULA(IsNonZero, a != math::ElementOf<A>{0})
SAMEBITS_VECTOR_FORMULA(IntToFloat, convert_lanes<float>(a))
template <class T>
SAMEBITS_VECTOR_FORMULA(OneOrZero, select(a, T{1}, T{0}))

template <class Bits>
SAMEBITS_INLINE Bits choose_bits(std::uint8_t condition, Bits yes, Bits no) {
  return condition != 0 ? yes : no;
}

template <class T>
TileFunction where_tile() {
  if constexpr (sizeof(T) < 4) {
    using Bits = std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>;
    return Tile<ScalarLoop<choose_bits<Bits>>, Bits, std::uint8_t, Bits, Bits>::run;
  } else {
    return Tile<VectorLoop<Choose, T>, T, bool, T, T>::run;
  }
}

template <class To, class From>
TileFunction cast_tile() {
  if constexpr (!graph::has_cast_kernel(dtype_of<To>(), dtype_of<From>())) {
    return nullptr;
  } else if constexpr (std::is_same_v<From, bool> && math::Real<To>) {
    return Tile<VectorLoop<OneOrZero<To>, To>, To, bool>::run;
  } else if constexpr (std::is_same_v<From, bool>) {
    return cast_tile<To, std::uint8_t>();
  } else if constexpr (std::is_same_v<To, bool> && math::Real<From>) {
    return Tile<VectorLoop<IsNonZero, From>, bool, From>::run;
  } else if constexpr (std::is_same_v<To, float> && std::is_same_v<From, std::int32_t>) {
    return Tile<VectorLoop<IntToFloat, float>, float, From>::run;
  } else {
    return Tile<ScalarLoop<samebits::convert<To, From>>, To, From>::run;
  }
}

}  // namespace

TileFunction tile_function(graph::Op op, DType operand, DType result) {
  if (op == graph::Op::Cast) {
    return visit_any_dtype(result, [operand]<class To>(To) {
      return visit_any_dtype(operand, []<class From>(From) { return cast_tile<To, From>(); });
    });
  }
  if (op == graph::Op::Where) return visit_any_dtype(operand, []<class T>(T) { return where_tile<T>(); });
  if (!graph::accepts(op, operand)) return nullptr;
  if (!is_floating(operand)) return integer_tile(op, operand);
  const TileFunction arithmetic = float_arithmetic_tile(op, operand);
  return arithmetic != nullptr ? arithmetic : float_function_tile(op, operand);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
