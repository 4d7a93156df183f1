#include "samebits/backend/cpu/kernels/conv/conv_tile.h"

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "samebits/backend/cpu/simd/pair_step.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// Each row takes a general register.
constexpr std::int64_t kMostRows = 8;

constexpr std::int64_t most_rows(std::int64_t vectors) {
  return std::min(kMostRows, (std::int64_t{kVectorRegisters} - 1) / vectors - 1);
}

template <class T, bool kInPairs>
SAMEBITS_INLINE Vec<T> take_chain_step(Vec<T> left, Vec<T> right, Vec<T> sum) {
#if defined(SAMEBITS_ISA_AVX512)
  if constexpr (kInPairs) return PairStep::take(left, right, sum);
#endif
  return fma(left, right, sum);
}

// Applies `change(sum, place, vector)` to each of a tile's sums.
template <class T, int kRows, int kVectors, class Change>
SAMEBITS_INLINE void for_each_sum(Vec<T> (&sums)[kRows][kVectors], T* result, const RowPlace* rows,
                                  const Change& change) {
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    T* const row = result + rows[r].result;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) change(sums[r][v], row + v * kVectorWidth<T>, v);
  }
}

template <class T, bool kInPairs, int kRows, int kVectors>
void run_placed_tile(const PanelProduct<T>& product, const RowPlace* rows) {
  Vec<T> sums[kRows][kVectors];
  const T* left[kRows];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    left[r] = product.left + rows[r].left;
    asm("" : "+r"(left[r]));  // a pointer for each row, and one index for all
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[r][v] = zero<T>();
  }
  const T* const panel = product.panel;
#pragma GCC unroll 1
  for (const ChainStep& step : product.steps) {
    const std::int64_t at = step.left;
    const T* const right = panel + step.right;
    Vec<T> row[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) row[v] = load(right + v * kVectorWidth<T>);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Vec<T> factor = splat(left[r][at]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[r][v] = take_chain_step<T, kInPairs>(factor, row[v], sums[r][v]);
    }
  }
  T* const result = product.result;
  if (const T* const bias = product.bias; bias != nullptr) {
    const bool fresh = product.fresh;
    for_each_sum(sums, result, rows, [=](Vec<T> sum, T* place, int v) {
      store(((fresh ? zero<T>() : load(place)) + sum) + load(bias + v * kVectorWidth<T>), place);
    });
  } else if (product.fresh) {
    for_each_sum(sums, result, rows, [](Vec<T> sum, T* place, int /*vector*/) { store(zero<T>() + sum, place); });
  } else {
    for_each_sum(sums, result, rows, [](Vec<T> sum, T* place, int /*vector*/) { store(load(place) + sum, place); });
  }
}

template <class T, bool kInPairs, int... kIndex>
constexpr auto row_tile_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  constexpr auto kRowsOf = [](int index) {
    return std::min<int>(index % kMostRows + 1, most_rows(index / kMostRows + 1));
  };
  return std::array{&run_placed_tile<T, kInPairs, kRowsOf(kIndex), kIndex / kMostRows + 1>...};
}

}  // namespace

template <class T>
void multiply_rows(const PanelProduct<T>& product, std::span<const RowPlace> rows, Prefetcher& ahead) {
  constexpr auto kShapes = std::make_integer_sequence<int, kMostRows * kTileVectors>();
  static constexpr auto kTiles = row_tile_table<T, false>(kShapes);
  static constexpr auto kPairTiles = row_tile_table<T, (kHasPairStep && std::is_same_v<T, float>)>(kShapes);
  if (product.steps.empty() && !product.fresh && product.bias == nullptr) return;
  const std::int64_t vectors = ceil_div(product.channels, kVectorWidth<T>);
  const std::int64_t most = most_rows(vectors);
  const auto* const tiles = (product.in_pairs ? kPairTiles : kTiles).data() + (vectors - 1) * kMostRows;
  while (!rows.empty()) {
    // The last two tiles share their rows evenly: too few chains cannot hide the latency of an fma.
    const std::int64_t left = std::ssize(rows);
    const std::int64_t count = left <= most ? left : std::min(most, ceil_div(left, 2));
    ahead.advance();
    tiles[count - 1](product, rows.data());
    rows = rows.subspan(count);
  }
}

template <class T>
void multiply_padding(const PanelProduct<T>& product, std::span<const RowPlace> rows) {
  for (std::int64_t column = 0; column < product.channels; column += kVectorWidth<T>) {
    Vec<T> sum = zero<T>();
    for (const ChainStep& step : product.steps) sum = sum + load(product.panel + step.right + column) * T{0};
    for (const RowPlace& row : rows) {
      T* const place = product.result + row.result + column;
      store(load(place) + sum, place);
    }
  }
}

template void multiply_rows(const PanelProduct<float>&, std::span<const RowPlace>, Prefetcher&);
template void multiply_rows(const PanelProduct<double>&, std::span<const RowPlace>, Prefetcher&);
template void multiply_padding(const PanelProduct<float>&, std::span<const RowPlace>);
template void multiply_padding(const PanelProduct<double>&, std::span<const RowPlace>);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
