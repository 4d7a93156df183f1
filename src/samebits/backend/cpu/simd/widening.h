// Reading rows of elements as vectors of a wider type: the one they are computed in, or float64 for sums.
#pragma once

#include <type_traits>

#include "samebits/backend/cpu/kernels/reduce/fold.h"
#include "samebits/backend/cpu/simd/stored.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Reads kLanes<double> elements.
template <class T>
SAMEBITS_INLINE Vec<double> load_widened(const T* from) {
#if SAMEBITS_HIGHWAY
  if constexpr (std::is_same_v<T, float>) {
    return hn::PromoteTo(Tag<double>(), hn::LoadU(hn::Half<Tag<float>>(), from));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const hn::Half<Tag<std::uint32_t>> words;
    const auto halves = hn::LoadU(hn::Rebind<std::uint16_t, decltype(words)>(), &from->bits);
    return hn::PromoteTo(Tag<double>(),
                         hn::BitCast(hn::Half<Tag<float>>(), hn::ShiftLeft<16>(hn::PromoteTo(words, halves))));
  } else {
    return load(from);
  }
#else
  return load_stored(from);
#endif
}

template <class T>
SAMEBITS_INLINE Vec<double> read_widened(WholeVector<double> at, const T* row) {
  return load_widened(row + at.index);
}

template <class T>
SAMEBITS_INLINE Vec<double> read_widened(PartialVector<double> at, const T* row) {
#if SAMEBITS_HIGHWAY
  if constexpr (!std::is_same_v<T, double>) {
    return hn::PromoteTo(Tag<double>(), hn::LowerHalf(load_stored(row + at.index, at.count).raw));
  } else {
    return at.read(row);
  }
#else
  return load_stored(row + at.index, at.count);
#endif
}

template <class S>
SAMEBITS_INLINE auto read_stored(WholeVector<ComputedAs<S>> at, const S* row) {
  return load_stored(row + at.index);
}

template <class S>
SAMEBITS_INLINE auto read_stored(PartialVector<ComputedAs<S>> at, const S* row) {
  return load_stored(row + at.index, at.count);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
