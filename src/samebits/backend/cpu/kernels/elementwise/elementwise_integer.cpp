// Tile functions for integers and bools: plain loops over each primitive's scalar meaning.

#include <cstdint>
#include <utility>

#include "samebits/backend/cpu/kernels/elementwise/elementwise_loops.h"
#include "samebits/graph/elementwise.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::Op;

template <Op kOp, class T>
SAMEBITS_INLINE auto unary(T a) {
  return graph::apply<kOp>(a);
}
template <Op kOp, class T>
SAMEBITS_INLINE auto binary(T a, T b) {
  return graph::apply<kOp>(a, b);
}

template <Op kOp, class T>
constexpr TileFunction tile_if_accepted() {
  constexpr graph::OpInfo kInfo = graph::info(kOp);
  if constexpr (kInfo.kind != graph::Kind::Elementwise || kOp == Op::Cast || kOp == Op::Where ||
                !graph::accepts(kOp, dtype_of<T>())) {
    return nullptr;
  } else if constexpr (kInfo.arity == 1) {
    return tile_of<kOp, ScalarLoop<unary<kOp, T>>, T>();
  } else {
    static_assert(kInfo.arity == 2);
    return tile_of<kOp, ScalarLoop<binary<kOp, T>, kOp != Op::Div && kOp != Op::Fmod && kOp != Op::Pow>, T>();
  }
}

template <class T, int... kIndex>
TileFunction look_up(Op op, std::integer_sequence<int, kIndex...> /*ops*/) {
  static constexpr TileFunction kTable[] = {tile_if_accepted<static_cast<Op>(kIndex), T>()...};
  return kTable[static_cast<int>(op)];
}

}  // namespace

TileFunction integer_tile(Op op, DType dtype) {
  constexpr std::make_integer_sequence<int, graph::kOpCount> kEveryOp;
  switch (dtype) {
    case DType::Bool:
      // On 0 and 1, every op but this one means what it does on bytes.
      if (op == Op::Not) return tile_if_accepted<Op::Not, bool>();
      [[fallthrough]];
    case DType::UInt8:
      return look_up<std::uint8_t>(op, kEveryOp);
    case DType::Int32:
      return look_up<std::int32_t>(op, kEveryOp);
    case DType::Int64:
      return look_up<std::int64_t>(op, kEveryOp);
    default:
      return nullptr;
  }
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
