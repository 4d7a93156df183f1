// Making, loading, storing and shuffling vectors on a Highway target. Include simd.h rather than this.
#pragma once

#include <hwy/cache_control.h>

#include <cstddef>
#include <cstdint>

#include "samebits/backend/cpu/simd/copy_short.h"
#include "samebits/backend/cpu/simd/highway_vec.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

namespace hn = hwy::HWY_NAMESPACE;
using math::Vec, math::Mask, math::Tag, math::kLanes;

inline constexpr std::size_t kVectorRegisters = HWY_TARGET == HWY_AVX2 ? 16 : 32;

template <class T>
SAMEBITS_INLINE Vec<T> splat(T x) {
  return x;
}
template <class T>
SAMEBITS_INLINE Vec<T> zero() {
  return hn::Zero(Tag<T>());
}
template <class T>
SAMEBITS_INLINE Vec<T> iota(T first) {
  return Vec<T>(hn::Iota(Tag<T>(), T{0})) + first;
}
template <class T>
SAMEBITS_INLINE Mask<T> first_lanes(std::size_t n) {
  return {hn::FirstN(Tag<math::FloatOf<T>>(), n)};
}

template <class T>
SAMEBITS_INLINE Vec<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}
template <class T>
SAMEBITS_INLINE void store(Vec<T> v, T* to) {
  hn::StoreU(v.raw, Tag<T>(), to);
}
template <class T>
SAMEBITS_INLINE void store_uncached(Vec<T> v, T* to) {
  hn::Stream(v.raw, Tag<T>(), to);
}
SAMEBITS_INLINE void finish_uncached_stores() { hwy::FlushStream(); }
template <class T>
SAMEBITS_INLINE void store_interleaved(Vec<T> a, Vec<T> b, Vec<T> c, Vec<T> d, T* to) {
  hn::StoreInterleaved4(a.raw, b.raw, c.raw, d.raw, Tag<T>(), to);
}

// Only AVX-512 promises that masked-off lanes cannot fault.
template <class T>
SAMEBITS_INLINE Vec<T> load_partial(const T* from, std::size_t n) {
#if HWY_MEM_OPS_MIGHT_FAULT
  T lanes[kLanes<T>];
  store(zero<T>(), lanes);
  copy_short<kLanes<T>>(from, lanes, n);
  return load(lanes);
#else
  return hn::MaskedLoad(hn::FirstN(Tag<T>(), n), Tag<T>(), from);
#endif
}
template <class T>
SAMEBITS_INLINE void store_partial(Vec<T> v, T* to, std::size_t n) {
#if HWY_MEM_OPS_MIGHT_FAULT
  T lanes[kLanes<T>];
  store(v, lanes);
  copy_short<kLanes<T>>(lanes, to, n);
#else
  hn::BlendedStore(v.raw, hn::FirstN(Tag<T>(), n), Tag<T>(), to);
#endif
}

template <class T>
SAMEBITS_INLINE Mask<T> load_mask(const void* bytes) {
  const auto narrow = hn::LoadU(hn::Rebind<std::uint8_t, Tag<T>>(), static_cast<const std::uint8_t*>(bytes));
  const auto words = hn::PromoteTo(hn::Rebind<std::int32_t, Tag<T>>(), narrow);
  if constexpr (sizeof(T) == 4) {
    return Vec<std::int32_t>(words) > std::int32_t{0};
  } else {
    return Vec<std::int64_t>(hn::PromoteTo(Tag<std::int64_t>(), words)) > std::int64_t{0};
  }
}
template <class T>
SAMEBITS_INLINE void store_mask(Mask<T> mask, void* bytes) {
  using Bits = math::BitsOf<T>;
  const hn::Rebind<std::uint8_t, Tag<T>> narrow;
  hn::StoreU(hn::TruncateTo(narrow, math::select(mask, Bits{1}, Bits{0}).raw), narrow,
             static_cast<std::uint8_t*>(bytes));
}

// Transposes each 128-bit square of kSide rows with rounds of perfect shuffles.
template <std::size_t kSide, class T>
SAMEBITS_INLINE void transpose_blocks(Vec<T>* rows) {
#pragma GCC unroll 2
  for (std::size_t round = 1; round < kSide; round *= 2) {
    Vec<T> mixed[kSide];
#pragma GCC unroll 2
    for (std::size_t i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(Tag<T>(), rows[i].raw, rows[i + kSide / 2].raw);
      mixed[2 * i + 1] = hn::InterleaveUpper(Tag<T>(), rows[i].raw, rows[i + kSide / 2].raw);
    }
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
}

#if HWY_MAX_BYTES == 64
// Two 128-bit blocks of `low`, then two of `high`. Each two bits of kBlocks name one.
template <int kBlocks, class T>
SAMEBITS_INLINE Vec<T> pick_blocks(Vec<T> low, Vec<T> high) {
  const Vec<float>::Raw picked{_mm512_maskz_shuffle_f32x4(0xFFFF, hn::BitCast(Tag<float>(), low.raw).raw,
                                                          hn::BitCast(Tag<float>(), high.raw).raw, kBlocks)};
  return hn::BitCast(Tag<T>(), picked);
}
#endif

template <class T>
SAMEBITS_INLINE void transpose(Vec<T>* rows) {
  constexpr std::size_t kHalf = kLanes<T> / 2;
#if HWY_MAX_BYTES == 16
  transpose_blocks<2 * kHalf>(rows);
#elif HWY_MAX_BYTES == 32
  transpose_blocks<kHalf>(rows);
  transpose_blocks<kHalf>(rows + kHalf);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kHalf; ++i) {
    const auto top = rows[i].raw;
    const auto bottom = rows[i + kHalf].raw;
    rows[i] = hn::ConcatLowerLower(Tag<T>(), bottom, top);
    rows[i + kHalf] = hn::ConcatUpperUpper(Tag<T>(), bottom, top);
  }
#else
  constexpr std::size_t kSide = kHalf / 2;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kLanes<T>; i += kSide) transpose_blocks<kSide>(rows + i);
#pragma GCC unroll 2
  for (int round = 0; round < 2; ++round) {
    Vec<T> mixed[kLanes<T>];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kHalf; ++i) {
      const Vec<T>* pair = rows + i / kSide * kHalf + i % kSide;
      mixed[i] = pick_blocks<0b10'00'10'00>(pair[0], pair[kSide]);
      mixed[i + kHalf] = pick_blocks<0b11'01'11'01>(pair[0], pair[kSide]);
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kLanes<T>; ++i) rows[i] = mixed[i];
  }
#endif
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
