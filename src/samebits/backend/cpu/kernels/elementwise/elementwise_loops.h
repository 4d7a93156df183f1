// The loops that turn a formula into a TileFunction, and the families that tile_function chooses from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/simd/copy_short.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Each gives null for an op or a dtype outside its family.
TileFunction float_arithmetic_tile(graph::Op op, DType dtype);
TileFunction float_function_tile(graph::Op op, DType dtype);
TileFunction integer_tile(graph::Op op, DType dtype);

// A uniform operand's value is read before anything is written, since the output may overlap it.
template <class Element>
struct TileOperand {
  const Element* data;
  bool uniform;
  Element value;
};

// Runs Loop on operands of the types In. If Loop::kCheap, each pattern of uniform operands gets its own copy of the
// loop; otherwise the test is lost in the formula's cost.
template <class Loop, class Out, class... In>
struct Tile {
  static void run(void* out, const TileOperands& operands, std::int64_t count) {
    if (count > 0) bind(static_cast<Out*>(out), operands, static_cast<std::size_t>(count));
  }

  template <class... Bound>
  static SAMEBITS_INLINE void bind(Out* out, const TileOperands& operands, std::size_t count, Bound... bound) {
    constexpr std::size_t kNext = sizeof...(Bound);
    if constexpr (kNext == sizeof...(In)) {
      Loop::run(out, count, bound...);
    } else {
      using Element = std::tuple_element_t<kNext, std::tuple<In...>>;
      const auto* data = static_cast<const Element*>(operands.data[kNext]);
      const bool uniform = (operands.uniform >> kNext & 1U) != 0;
      if constexpr (!Loop::kCheap) {
        bind(out, operands, count, bound..., TileOperand<Element>{data, uniform, *data});
      } else if (uniform) {
        bind(out, operands, count, bound..., TileOperand<Element>{data, true, *data});
      } else {
        bind(out, operands, count, bound..., TileOperand<Element>{data, false, {}});
      }
    }
  }
};

// One element at a time, for the compiler to vectorise if it can.
template <auto kFormula, bool kIsCheap = true>
struct ScalarLoop {
  static constexpr bool kCheap = kIsCheap;

  template <class Out, class... In>
  static SAMEBITS_INLINE void run(Out* out, std::size_t count, TileOperand<In>... in) {
#if !defined(__clang__)
#pragma GCC ivdep
#endif
    for (std::size_t i = 0; i < count; ++i) out[i] = kFormula((in.uniform ? in.value : in.data[i])...);
  }
};

// Formula::apply on vectors of kLanes<Lane> elements. Bools come and go as masks.
template <class Formula, class Lane, bool kIsCheap = true>
struct VectorLoop {
  static constexpr bool kCheap = kIsCheap;
  static constexpr std::size_t kStep = kLanes<Lane>;

  template <class Element>
  static SAMEBITS_INLINE Vec<Element> read(const TileOperand<Element>& in, std::size_t at, std::size_t n) {
    if (in.uniform) return splat(in.value);
    return n == kStep ? load(in.data + at) : load_partial(in.data + at, n);
  }
  static SAMEBITS_INLINE Mask<Lane> read(const TileOperand<bool>& in, std::size_t at, std::size_t n) {
    if (in.uniform) return first_lanes<Lane>(in.value ? kStep : 0);
    if (n == kStep) return load_mask<Lane>(in.data + at);
    bool bytes[kStep] = {};
    copy_short<kStep>(in.data + at, bytes, n);
    return load_mask<Lane>(bytes);
  }

  static SAMEBITS_INLINE void write(Vec<Lane> v, Lane* to, std::size_t n) {
    if (n == kStep) return store(v, to);
    store_partial(v, to, n);
  }
  static SAMEBITS_INLINE void write(Mask<Lane> mask, bool* to, std::size_t n) {
    if (n == kStep) return store_mask<Lane>(mask, to);
    bool bytes[kStep];
    store_mask<Lane>(mask, bytes);
    copy_short<kStep>(bytes, to, n);
  }

  template <class Out, class... In>
  static SAMEBITS_INLINE void step(Out* out, std::size_t at, std::size_t n, const TileOperand<In>&... in) {
    write(Formula::apply(read(in, at, n)...), out + at, n);
  }

  template <class Out, class... In>
  static SAMEBITS_INLINE void run(Out* out, std::size_t count, TileOperand<In>... in) {
    std::size_t at = 0;
    if constexpr (kCheap && kStep > 1) {
      for (; at + 4 * kStep <= count; at += 4 * kStep) {
#pragma GCC unroll 4
        for (std::size_t i = 0; i < 4; ++i) step(out, at + i * kStep, kStep, in...);
      }
    }
    for (; at + kStep <= count; at += kStep) step(out, at, kStep, in...);
    if (at < count) step(out, at, count % kStep, in...);
  }
};

// Loop as the tile function of kOp on T, with the arity and result type that the op table gives.
template <graph::Op kOp, class Loop, class T>
constexpr TileFunction tile_of() {
  constexpr graph::OpInfo kInfo = graph::info(kOp);
  using Out = std::conditional_t<kInfo.result == graph::Result::Compare, bool, T>;
  if constexpr (kInfo.arity == 1) {
    return Tile<Loop, Out, T>::run;
  } else if constexpr (kInfo.arity == 2) {
    return Tile<Loop, Out, T, T>::run;
  } else {
    return Tile<Loop, Out, T, T, T>::run;
  }
}

template <graph::Op kOp, class Formula, bool kCheap>
constexpr TileFunction float_tile(DType dtype) {
  if (dtype == DType::Float32) return tile_of<kOp, VectorLoop<Formula, float, kCheap>, float>();
  if (dtype == DType::Float64) return tile_of<kOp, VectorLoop<Formula, double, kCheap>, double>();
  return nullptr;
}

// Defines a formula for VectorLoop from an expression in the operands a, b and c.
#define SAMEBITS_VECTOR_FORMULA(Name, expression)                                                  \
  struct Name {                                                                                    \
    template <class A, class B = int, class C = int>                                               \
    static SAMEBITS_INLINE auto apply(A a, [[maybe_unused]] B b = {}, [[maybe_unused]] C c = {}) { \
      return expression;                                                                           \
    }                                                                                              \
  };

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
