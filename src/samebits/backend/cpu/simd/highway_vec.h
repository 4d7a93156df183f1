// Vec<T> on one Highway target, with the vocabulary of math/lanes.h. Include simd.h rather than this.
#pragma once

#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#if defined(SAMEBITS_ISA_AVX512)
#define HWY_BASELINE_TARGETS HWY_AVX3
#elif defined(SAMEBITS_ISA_AVX2)
#define HWY_BASELINE_TARGETS HWY_AVX2
#else
#define HWY_BASELINE_TARGETS HWY_NEON
#endif
#include <hwy/highway.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "samebits/math/lanes.h"

static_assert(HWY_NATIVE_FMA, "Highway's MulAdd must round once");

SAMEBITS_BEGIN_KERNELS
// In math's namespace, so that each name of the vocabulary is one overload set.
namespace samebits::math {
inline namespace SAMEBITS_ISA {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
inline constexpr std::size_t kLanes = HWY_MAX_BYTES / sizeof(T);

template <class T>
struct Vec {
  using Raw = hn::Vec<Tag<T>>;

  Vec() = default;
  SAMEBITS_INLINE Vec(Raw lanes) : raw(lanes) {}  // NOLINT(google-explicit-constructor)
  // Only from T itself: scalar code would compute `x * 0.5` in double, and so must not compile as float here.
  template <std::same_as<T> U>
  SAMEBITS_INLINE Vec(U x) : raw(hn::Set(Tag<T>(), x)) {}  // NOLINT(google-explicit-constructor)

  Raw raw;
};

template <class T>
struct LaneTraits<Vec<T>> {
  using Element = T;
  template <class U>
  using With = Vec<U>;
};

// One mask type serves all lane types of a width. F is the float of that width.
template <class F>
struct LaneMask {
  hn::Mask<Tag<F>> raw;
};
template <class T>
using Mask = LaneMask<FloatOf<T>>;

// A Vec<T>, or a T to broadcast.
template <class T>
using VecOrScalar = std::type_identity_t<Vec<T>>;

template <class F>
SAMEBITS_INLINE LaneMask<F> operator&&(LaneMask<F> a, LaneMask<F> b) {
  return {hn::And(a.raw, b.raw)};
}
template <class F>
SAMEBITS_INLINE LaneMask<F> operator||(LaneMask<F> a, LaneMask<F> b) {
  return {hn::Or(a.raw, b.raw)};
}
template <class F>
SAMEBITS_INLINE LaneMask<F> operator!(LaneMask<F> a) {
  return {hn::Not(a.raw)};
}
template <class F>
SAMEBITS_INLINE bool any(LaneMask<F> mask) {
  return !hn::AllFalse(Tag<F>(), mask.raw);
}
template <class F>
SAMEBITS_INLINE bool all(LaneMask<F> mask) {
  return hn::AllTrue(Tag<F>(), mask.raw);
}

template <class T>
SAMEBITS_INLINE Mask<T> wrap_mask(hn::Mask<Tag<T>> raw) {
  return {hn::RebindMask(Tag<FloatOf<T>>(), raw)};
}

// Highway orders integers only strictly.
template <class T>
SAMEBITS_INLINE Mask<T> at_most(Vec<T> a, Vec<T> b) {
  if constexpr (Real<T>) {
    return {hn::Le(a.raw, b.raw)};
  } else {
    return !wrap_mask<T>(hn::Lt(b.raw, a.raw));
  }
}

#define SAMEBITS_VEC_OPERATOR(Result, op, expression)         \
  template <class T>                                          \
  SAMEBITS_INLINE Result<T> operator op(Vec<T> a, Vec<T> b) { \
    return expression;                                        \
  }                                                           \
  template <Scalar T>                                         \
  SAMEBITS_INLINE Result<T> operator op(T a, Vec<T> b) {      \
    return Vec<T>(a) op b;                                    \
  }                                                           \
  template <Scalar T>                                         \
  SAMEBITS_INLINE Result<T> operator op(Vec<T> a, T b) {      \
    return a op Vec<T>(b);                                    \
  }
SAMEBITS_VEC_OPERATOR(Vec, +, hn::Add(a.raw, b.raw))
SAMEBITS_VEC_OPERATOR(Vec, -, hn::Sub(a.raw, b.raw))
SAMEBITS_VEC_OPERATOR(Vec, *, hn::Mul(a.raw, b.raw))
SAMEBITS_VEC_OPERATOR(Vec, /, hn::Div(a.raw, b.raw))
SAMEBITS_VEC_OPERATOR(Vec, &, hn::And(a.raw, b.raw))
SAMEBITS_VEC_OPERATOR(Vec, |, hn::Or(a.raw, b.raw))
SAMEBITS_VEC_OPERATOR(Vec, ^, hn::Xor(a.raw, b.raw))
SAMEBITS_VEC_OPERATOR(Mask, ==, wrap_mask<T>(hn::Eq(a.raw, b.raw)))
SAMEBITS_VEC_OPERATOR(Mask, !=, !(a == b))  // Highway's Ne is false for NaN on x86
SAMEBITS_VEC_OPERATOR(Mask, <, wrap_mask<T>(hn::Lt(a.raw, b.raw)))
SAMEBITS_VEC_OPERATOR(Mask, >, b < a)
SAMEBITS_VEC_OPERATOR(Mask, <=, at_most(a, b))
SAMEBITS_VEC_OPERATOR(Mask, >=, at_most(b, a))
#undef SAMEBITS_VEC_OPERATOR

template <class T>
SAMEBITS_INLINE Vec<T>& operator+=(Vec<T>& a, VecOrScalar<T> b) {
  return a = a + b;
}
template <class T>
SAMEBITS_INLINE Vec<T>& operator*=(Vec<T>& a, VecOrScalar<T> b) {
  return a = a * b;
}

#define SAMEBITS_VEC_FUNCTION(name, HighwayName) \
  template <class T>                             \
  SAMEBITS_INLINE Vec<T> name(Vec<T> x) {        \
    return hn::HighwayName(x.raw);               \
  }
SAMEBITS_VEC_FUNCTION(operator-, Neg)
SAMEBITS_VEC_FUNCTION(abs, Abs)
SAMEBITS_VEC_FUNCTION(sqrt, Sqrt)
SAMEBITS_VEC_FUNCTION(floor, Floor)
SAMEBITS_VEC_FUNCTION(ceil, Ceil)
SAMEBITS_VEC_FUNCTION(trunc, Trunc)
SAMEBITS_VEC_FUNCTION(round_even, Round)
#undef SAMEBITS_VEC_FUNCTION

template <Scalar U, class T>
SAMEBITS_INLINE Vec<U> bit_cast(Vec<T> x) {
  return hn::BitCast(Tag<U>(), x.raw);
}
template <class T>
SAMEBITS_INLINE BitsOf<Vec<T>> to_bits(Vec<T> x) {
  return bit_cast<BitsOf<T>>(x);
}
template <class T>
SAMEBITS_INLINE FloatOf<Vec<T>> from_bits(Vec<T> bits) {
  return bit_cast<FloatOf<T>>(bits);
}
template <Scalar U, class T>
SAMEBITS_INLINE Vec<U> convert_lanes(Vec<T> x) {
  return hn::ConvertTo(Tag<U>(), x.raw);
}

template <class T>
SAMEBITS_INLINE Vec<T> select(Mask<T> mask, Vec<T> yes, VecOrScalar<T> no) {
  return hn::IfThenElse(hn::RebindMask(Tag<T>(), mask.raw), yes.raw, no.raw);
}
template <Scalar T>
SAMEBITS_INLINE Vec<T> select(Mask<T> mask, T yes, VecOrScalar<T> no) {
  return select(mask, Vec<T>(yes), no);
}

template <class T>
SAMEBITS_INLINE Vec<T> fma(Vec<T> a, VecOrScalar<T> b, VecOrScalar<T> c) {
  return hn::MulAdd(a.raw, b.raw, c.raw);
}
template <class T>
SAMEBITS_INLINE Vec<T> fms(Vec<T> a, VecOrScalar<T> b, VecOrScalar<T> c) {
#if HWY_ARCH_X86
  return hn::MulSub(a.raw, b.raw, c.raw);
#else
  return fma(a, b, -c);  // Highway's MulSub may negate the result, which flips the sign of an exact zero
#endif
}
template <class T>
SAMEBITS_INLINE Vec<T> fnma(Vec<T> a, VecOrScalar<T> b, VecOrScalar<T> c) {
  return hn::NegMulAdd(a.raw, b.raw, c.raw);
}

template <class T>
SAMEBITS_INLINE Vec<T> copysign(Vec<T> magnitude, VecOrScalar<T> sign) {
  return hn::CopySign(magnitude.raw, sign.raw);
}
template <class T>
SAMEBITS_INLINE Mask<T> is_nan(Vec<T> x) {
  return {hn::IsNaN(x.raw)};
}

// x86's float minimum and maximum are exactly `lesser` and `greater`; Arm's treat NaN and zeros differently.
template <class T>
SAMEBITS_INLINE Vec<T> lesser(Vec<T> a, VecOrScalar<T> b) {
  if constexpr (HWY_ARCH_X86 || !Real<T>) {
    return hn::Min(a.raw, b.raw);
  } else {
    return select(a < b, a, b);
  }
}
template <class T>
SAMEBITS_INLINE Vec<T> greater(Vec<T> a, VecOrScalar<T> b) {
  if constexpr (HWY_ARCH_X86 || !Real<T>) {
    return hn::Max(a.raw, b.raw);
  } else {
    return select(a > b, a, b);
  }
}

template <class T>
SAMEBITS_INLINE Vec<T> minimum(Vec<T> a, VecOrScalar<T> b) {
  if constexpr (Real<T>) {
    return lesser(a, b) | lesser(b, a);
  } else {
    return lesser(a, b);
  }
}
template <class T>
SAMEBITS_INLINE Vec<T> maximum(Vec<T> a, VecOrScalar<T> b) {
  if constexpr (Real<T>) {
    // OR keeps a NaN, as in `minimum`. The sign is then cleared where the two orders disagree about it.
    const Vec<T> first = greater(a, b);
    const Vec<T> second = greater(b, a);
    return (first | second) ^ ((first ^ second) & -T{0});
  } else {
    return greater(a, b);
  }
}

#if HWY_TARGET == HWY_AVX3
// One instruction for math/polynomial.h's function of this name. (The unmasked form trips a warning in GCC 12.)
SAMEBITS_INLINE Vec<float> times_power_of_two(Vec<float> x, Vec<float> n) {
  return Vec<float>::Raw{_mm512_maskz_scalef_ps(0xFFFF, x.raw.raw, n.raw.raw)};
}
SAMEBITS_INLINE Vec<double> times_power_of_two(Vec<double> x, Vec<double> n) {
  return Vec<double>::Raw{_mm512_maskz_scalef_pd(0xFF, x.raw.raw, n.raw.raw)};
}
#endif

template <int kCount, class T>
SAMEBITS_INLINE Vec<T> shift_left(Vec<T> x) {
  return hn::ShiftLeft<kCount>(x.raw);
}
template <int kCount, class T>
SAMEBITS_INLINE Vec<T> shift_right(Vec<T> x) {
  return hn::ShiftRight<kCount>(x.raw);
}

SAMEBITS_INLINE void multiply_wide(Vec<std::uint32_t> a, std::uint32_t b, Vec<std::uint32_t>& high,
                                   Vec<std::uint32_t>& low) {
  const Tag<std::uint32_t> tag;
  const auto factor = hn::Set(tag, b);
  const auto even = hn::BitCast(tag, hn::MulEven(a.raw, factor));
  const auto odd = hn::BitCast(tag, hn::MulEven(hn::DupOdd(a.raw), factor));
  high = hn::OddEven(odd, hn::DupOdd(even));
  low = hn::OddEven(hn::DupEven(odd), even);
}

template <class T>
struct LaneArray {
  SAMEBITS_INLINE explicit LaneArray(Vec<T> v) { hn::StoreU(v.raw, Tag<T>(), lane); }
  T lane[kLanes<T>];
};

template <auto kSlow, class T, class... Arguments>
SAMEBITS_NOINLINE void patch_arrays(const LaneArray<T>& picked, LaneArray<T>& result, const Arguments&... arguments) {
  for (std::size_t i = 0; i < kLanes<T>; ++i) {
    if (picked.lane[i] != T{0}) result.lane[i] = kSlow(arguments.lane[i]...);
  }
}

template <auto kSlow, class T, class... Arguments>
SAMEBITS_INLINE Vec<T> patch_lanes(Mask<T> mask, Vec<T> fast, Vec<Arguments>... arguments) {
  if (HWY_LIKELY(!any(mask))) return fast;
  LaneArray<T> result(fast);
  patch_arrays<kSlow>(LaneArray<T>(select(mask, T{1}, T{0})), result, LaneArray<Arguments>(arguments)...);
  return hn::LoadU(Tag<T>(), result.lane);
}

}  // namespace SAMEBITS_ISA
}  // namespace samebits::math
SAMEBITS_END_KERNELS
