#include "samebits/backend/cpu/survey.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "samebits/backend/cpu/simd/simd.h"

#define XXH_INLINE_ALL
#if defined(SAMEBITS_ISA_AVX512)
#define XXH_VECTOR XXH_AVX512
#elif defined(SAMEBITS_ISA_AVX2)
#define XXH_VECTOR XXH_AVX2
#endif

SAMEBITS_BEGIN_KERNELS
// Inside the macros, to be built for this target. All its functions are static, and its own includes came above.
#include <xxhash.h>

namespace samebits::cpu::SAMEBITS_ISA {
namespace {

std::array<std::uint64_t, 2> hash_of_bytes(const std::byte* data, std::size_t bytes) {
  const XXH128_hash_t hash = XXH3_128bits(data, bytes);
  return {hash.high64, hash.low64};
}

// The same on every target, so that the sum is.
constexpr std::size_t kSpreadLanes = 32;
// Keeps the sum of the largest values finite.
constexpr double kSpreadScale = 0x1p-16;

template <class T>
struct SpreadLanes {
  T low[kSpreadLanes];
  T high[kSpreadLanes];
  T sum[kSpreadLanes];
  T skipped[kSpreadLanes];
  T nans[kSpreadLanes];
};

// Unless kCareful, the answer holds only if its sum is finite.
template <bool kCareful, class T>
void spread_by_lane(const T* values, std::size_t count, SpreadLanes<T>& lanes) {
  constexpr std::size_t kVectors = kSpreadLanes / kLanes<T>;
  const Vec<T> infinity = splat(std::numeric_limits<T>::infinity());
  Vec<T> low[kVectors];
  Vec<T> high[kVectors];
  Vec<T> sum[kVectors];
  Vec<T> skipped[kVectors];
  Vec<T> nans[kVectors];
  for (std::size_t v = 0; v < kVectors; ++v) {
    low[v] = infinity;
    high[v] = -infinity;
    sum[v] = skipped[v] = nans[v] = zero<T>();
  }
  for (std::size_t i = 0; i < count; i += kSpreadLanes) {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectors; ++v) {
      const Vec<T> x = load(values + i + v * kLanes<T>);
      if constexpr (kCareful) {
        const auto finite = abs(x) < infinity;
        low[v] = lesser(select(finite, x, infinity), low[v]);
        high[v] = greater(select(finite, x, -infinity), high[v]);
        sum[v] = sum[v] + select(finite, x, zero<T>()) * static_cast<T>(kSpreadScale);
        skipped[v] = skipped[v] + select(finite, zero<T>(), splat(T{1}));
        nans[v] = select(is_nan(x), splat(T{1}), nans[v]);
      } else {
        low[v] = lesser(x, low[v]);
        high[v] = greater(x, high[v]);
        sum[v] = sum[v] + x;
      }
    }
  }
  for (std::size_t v = 0; v < kVectors; ++v) {
    store(low[v], lanes.low + v * kLanes<T>);
    store(high[v], lanes.high + v * kLanes<T>);
    store(sum[v], lanes.sum + v * kLanes<T>);
    store(skipped[v], lanes.skipped + v * kLanes<T>);
    store(nans[v], lanes.nans + v * kLanes<T>);
  }
  for (std::size_t half = kSpreadLanes / 2; half > 0; half /= 2) {
    for (std::size_t j = 0; j < half; ++j) {
      lanes.low[j] = lesser(lanes.low[j], lanes.low[j + half]);
      lanes.high[j] = greater(lanes.high[j], lanes.high[j + half]);
      lanes.sum[j] += lanes.sum[j + half];
      if constexpr (kCareful) {
        lanes.skipped[j] += lanes.skipped[j + half];
        lanes.nans[j] += lanes.nans[j + half];
      }
    }
  }
}

template <class T>
Spread spread_of(const T* values, std::size_t count) {
  const std::size_t whole = count - count % kSpreadLanes;
  Spread spread;
  if (whole > 0) {
    SpreadLanes<T> lanes;
    spread_by_lane<false>(values, whole, lanes);
    const bool careful = !std::isfinite(lanes.sum[0]);
    if (careful) spread_by_lane<true>(values, whole, lanes);
    spread = {lanes.low[0], lanes.high[0], careful ? lanes.sum[0] / kSpreadScale : lanes.sum[0],
              static_cast<std::uint64_t>(lanes.skipped[0]), lanes.nans[0] > 0};
  }
  for (std::size_t i = whole; i < count; ++i) {
    const double x = values[i];
    if (std::isfinite(x)) {
      spread.min = std::min(spread.min, x);
      spread.max = std::max(spread.max, x);
      spread.sum += x;
    } else {
      ++spread.not_finite;
      spread.has_nan |= std::isnan(x);
    }
  }
  return spread;
}

constexpr auto kSquare = static_cast<std::int64_t>(kLanes<float>);

void transpose_whole_squares(const float* from, std::int64_t stride, std::int64_t rows, std::int64_t columns,
                             float* to) {
  for (std::int64_t c = 0; c + kSquare <= columns; c += kSquare) {
    for (std::int64_t r = 0; r + kSquare <= rows; r += kSquare) {
      Vec<float> square[kSquare];
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < kSquare; ++i) square[i] = load(from + (c + i) * stride + r);
      transpose(square);
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < kSquare; ++i) store(square[i], to + (r + i) * columns + c);
    }
  }
}

}  // namespace

Surveyor surveyor() { return {hash_of_bytes, spread_of<float>, spread_of<double>, transpose_whole_squares, kSquare}; }

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
