// Reading float32 or float64 elements as vectors of float64, for sums that are kept in the wider type.
#pragma once

#include <type_traits>

#include "samebits/backend/cpu/kernels/reduce/fold.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Reads kLanes<double> elements.
template <class T>
SAMEBITS_INLINE Vec<double> load_widened(const T* from) {
#if SAMEBITS_HIGHWAY
  if constexpr (std::is_same_v<T, float>) {
    return hn::PromoteTo(Tag<double>(), hn::LoadU(hn::Half<Tag<float>>(), from));
  } else {
    return load(from);
  }
#else
  return load(from);
#endif
}

template <class T>
SAMEBITS_INLINE Vec<double> read_widened(WholeVector<double> at, const T* row) {
  return load_widened(row + at.index);
}

template <class T>
SAMEBITS_INLINE Vec<double> read_widened(PartialVector<double> at, const T* row) {
  T lanes[kLanes<T>];
  store(load_partial(row + at.index, at.count), lanes);
  return load_widened(lanes);
}

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
