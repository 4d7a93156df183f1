#include "samebits/backend/cpu/kernels/conv/conv_tile.h"

#include <algorithm>
#include <array>
#include <utility>

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// Each row takes a general register.
constexpr std::int64_t kMostRows = 8;

constexpr std::int64_t most_rows(std::int64_t vectors) {
  return std::min(kMostRows, (std::int64_t{kVectorRegisters} - 1) / vectors - 1);
}

SAMEBITS_INLINE void fetch_lines(FetchList& fetches, std::int64_t steps) {
  constexpr std::int64_t kMostAtOnce = 32;
  if (fetches.next == fetches.end) return;
  Lookahead& range = *fetches.next;
  for (std::int64_t due = std::min(steps * fetches.lines_per_16_steps, 16 * kMostAtOnce); due > 0; due -= 16) {
    if (range.done()) {
      ++fetches.next;
      return;
    }
    range.step();
  }
}

template <class T, int kRows, int kVectors>
void run_placed_tile(const PanelProduct<T>& product, const RowPlace* rows, FetchList& fetches) {
  constexpr std::int64_t kWidth = kVectors * kVectorWidth<T>;
  Vec<T> sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[r][v] = zero<T>();
  }
  for (const Stretch& stretch : product.stretches) {
    // Each stretch reads its rows anew, which leaves the compiler fewer pointers to spill.
    asm volatile("" ::: "memory");
    fetch_lines(fetches, stretch.steps);
    const T* left[kRows];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) left[r] = product.left + (rows[r].left + stretch.a_offset);
    const std::int64_t step = product.left_step;
    const T* right = product.panel + stretch.b_row * kWidth;
    const T* const end = right + stretch.steps * kWidth;
    std::int64_t at = 0;
#pragma GCC unroll 1
    do {
      Vec<T> row[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) row[v] = load(right + v * kVectorWidth<T>);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        const Vec<T> factor = splat(left[r][at]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) sums[r][v] = fma(factor, row[v], sums[r][v]);
      }
      at += step;
      asm("" : "+r"(at));  // one index for all rows, and one copy of the loop
      right += kWidth;
    } while (right != end);
  }
  alignas(64) static constexpr T kZeros[kWidth] = {};
  T* const result = product.result;
  const bool fresh = product.fresh;
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    T* const row = result + rows[r].result;
    const T* const before = fresh ? kZeros : row;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v)
      store(load(before + v * kVectorWidth<T>) + sums[r][v], row + v * kVectorWidth<T>);
  }
}

template <class T, int... kIndex>
constexpr auto row_tile_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  constexpr auto kRowsOf = [](int index) {
    return std::min<int>(index % kMostRows + 1, most_rows(index / kMostRows + 1));
  };
  return std::array{&run_placed_tile<T, kRowsOf(kIndex), kIndex / kMostRows + 1>...};
}

}  // namespace

template <class T>
void multiply_rows(const PanelProduct<T>& product, std::span<const RowPlace> rows, FetchList& fetches) {
  static constexpr auto kTiles = row_tile_table<T>(std::make_integer_sequence<int, kMostRows * kTileVectors>());
  if (product.stretches.empty() && !product.fresh) return;
  const std::int64_t vectors = product.width / kVectorWidth<T>;
  const std::int64_t most = most_rows(vectors);
  while (!rows.empty()) {
    // The last two tiles share their rows evenly: too few chains cannot hide the latency of an fma.
    const std::int64_t left = std::ssize(rows);
    const std::int64_t count = left <= most ? left : std::min(most, ceil_div(left, 2));
    kTiles[(vectors - 1) * kMostRows + count - 1](product, rows.data(), fetches);
    rows = rows.subspan(count);
  }
}

template <class T>
void multiply_padding(PanelProduct<T> product, std::span<const RowPlace> rows) {
  for (std::int64_t column = 0; column < product.width; column += kVectorWidth<T>) {
    Vec<T> sum = zero<T>();
    for (const Stretch& stretch : product.stretches) {
      for (std::int64_t k = stretch.b_row; k < stretch.b_row + stretch.steps; ++k) {
        sum = sum + load(product.panel + k * product.width + column) * T{0};
      }
    }
    for (const RowPlace& row : rows) {
      T* const place = product.result + row.result + column;
      store(load(place) + sum, place);
    }
  }
}

template void multiply_rows(const PanelProduct<float>&, std::span<const RowPlace>, FetchList&);
template void multiply_rows(const PanelProduct<double>&, std::span<const RowPlace>, FetchList&);
template void multiply_padding(PanelProduct<float>, std::span<const RowPlace>);
template void multiply_padding(PanelProduct<double>, std::span<const RowPlace>);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
