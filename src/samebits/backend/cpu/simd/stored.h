// Loading and storing vectors of elements that are kept as their own type, or as bfloat16 for float32 arithmetic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "samebits/backend/cpu/simd/copy_short.h"
#include "samebits/backend/cpu/simd/simd.h"
#include "samebits/core/half.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// The type that elements stored as S are computed in.
template <class S>
using ComputedAs = std::conditional_t<std::is_same_v<S, BFloat16>, float, S>;

template <class S>
SAMEBITS_INLINE Vec<ComputedAs<S>> load_stored(const S* from) {
  if constexpr (!std::is_same_v<S, BFloat16>) {
    return load(from);
  } else {
#if SAMEBITS_HIGHWAY
    const auto halves = hn::LoadU(hn::Rebind<std::uint16_t, Tag<float>>(), &from->bits);
    return from_bits(shift_left<16>(Vec<std::uint32_t>(hn::PromoteTo(Tag<std::uint32_t>(), halves))));
#else
    return half::widen(*from);
#endif
  }
}

// As load_partial.
template <class S>
SAMEBITS_INLINE Vec<ComputedAs<S>> load_stored(const S* from, std::size_t n) {
  if constexpr (!std::is_same_v<S, BFloat16>) {
    return load_partial(from, n);
  } else {
#if defined(SAMEBITS_ISA_AVX512)
    const hn::Rebind<std::uint16_t, Tag<float>> tag;
    const auto halves = hn::MaskedLoad(hn::FirstN(tag, n), tag, &from->bits);
    return from_bits(shift_left<16>(Vec<std::uint32_t>(hn::PromoteTo(Tag<std::uint32_t>(), halves))));
#else
    BFloat16 lanes[kLanes<float>] = {};
    copy_short<kLanes<float>>(from, lanes, n);
    return load_stored(lanes);
#endif
  }
}

#if SAMEBITS_HIGHWAY
// The bits that half::narrow gives.
SAMEBITS_INLINE auto rounded_to_bfloat16(Vec<float> v) {
  const Vec<std::uint32_t> bits = to_bits(v);
  const Vec<std::uint32_t> rounded = shift_right<16>(bits + 0x7fffU + (shift_right<16>(bits) & 1U));
  return hn::TruncateTo(hn::Rebind<std::uint16_t, Tag<float>>(),
                        select(is_nan(v), std::uint32_t{BFloat16::kNanBits}, rounded).raw);
}
#endif

template <class S>
SAMEBITS_INLINE void store_as(Vec<ComputedAs<S>> v, S* to) {
  if constexpr (!std::is_same_v<S, BFloat16>) {
    store(v, to);
  } else {
#if SAMEBITS_HIGHWAY
    hn::StoreU(rounded_to_bfloat16(v), hn::Rebind<std::uint16_t, Tag<float>>(), &to->bits);
#else
    *to = half::narrow<BFloat16>(v);
#endif
  }
}

// As store_partial.
template <class S>
SAMEBITS_INLINE void store_as(Vec<ComputedAs<S>> v, S* to, std::size_t n) {
  if constexpr (!std::is_same_v<S, BFloat16>) {
    store_partial(v, to, n);
  } else {
#if defined(SAMEBITS_ISA_AVX512)
    const hn::Rebind<std::uint16_t, Tag<float>> tag;
    hn::BlendedStore(rounded_to_bfloat16(v), hn::FirstN(tag, n), tag, &to->bits);
#else
    BFloat16 lanes[kLanes<float>];
    store_as(v, lanes);
    copy_short<kLanes<float>>(lanes, to, n);
#endif
  }
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
