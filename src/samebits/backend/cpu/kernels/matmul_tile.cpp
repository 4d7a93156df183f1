#include "samebits/backend/cpu/kernels/matmul_tile.h"

#include <algorithm>
#include <array>
#include <utility>

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// The chains of kRows x kVectors whole vectors of a result, in registers.
template <class T, int kRows, int kVectors>
struct Chains {
  SAMEBITS_INLINE Chains(Join join, const Rows<T>& result) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) sums[i] = zero<T>();
    if (join == Join::Resume) each(result, [](Vec<T>& sum, T* place) { sum = load(place); });
  }

  SAMEBITS_INLINE void step(const T* a, std::int64_t a_stride, const Vec<T>* b) {
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      const Vec<T> factor = splat(a[r * a_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[r * kVectors + v] = fma(factor, b[v], sums[r * kVectors + v]);
    }
  }

  // Takes the step for a's first column and b's first row, and moves both on.
  SAMEBITS_INLINE void advance(Matrix<T>& a, Panels<T>& b) {
    Vec<T> row[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) row[v] = load(b.data + v * kVectorWidth<T>);
    step(a.data, a.row_stride, row);
    a.data += a.column_stride;
    b.data += b.row_stride;
  }

  SAMEBITS_INLINE void finish(Join join, const Rows<T>& result) {
    if (join == Join::Add) {
      each(result, [](Vec<T>& sum, T* place) { store(load(place) + sum, place); });
    } else {
      each(result, [](Vec<T>& sum, T* place) { store(zero<T>() + sum, place); });
    }
  }

  template <class Visit>
  SAMEBITS_INLINE void each(Rows<T> result, const Visit& visit) {
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r, result.data += result.stride) {
      // Hides the pointer's origin, or the compiler works out every address beforehand and spills them all.
      asm volatile("" : "+r"(result.data));
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) visit(sums[r * kVectors + v], result.data + v * kVectorWidth<T>);
    }
  }

  Vec<T> sums[kRows * kVectors];
};

template <class T>
struct TileProduct {
  Matrix<T> a;
  Panels<T> b;
  std::span<const Stretch> stretches;
  Join join;
  Lookahead* ahead;
};

template <class T, int kRows, int kVectors>
void run_tile(const TileProduct<T>& tile, Rows<T> result) {
  // Lines are asked for no faster than memory can deliver them.
  constexpr std::int64_t kFloatFmasPerLine = 384;
  constexpr std::int64_t kStepsPerLine = ceil_div(kFloatFmasPerLine, kVectorWidth<float> * kRows * kVectors);
  Chains<T, kRows, kVectors> chains(tile.join, result);
  for (const Stretch& stretch : tile.stretches) {
    Matrix<T> a = tile.a;
    a.data += stretch.a_offset;
    Panels<T> b = tile.b.below(stretch.b_row);
    std::int64_t left = stretch.steps;
    for (; left >= kStepsPerLine && !tile.ahead->done(); left -= kStepsPerLine) {
      tile.ahead->step();
#pragma GCC unroll 1
      for (std::int64_t i = 0; i < kStepsPerLine; ++i) chains.advance(a, b);
    }
    for (; left > 0; --left) chains.advance(a, b);
  }
  chains.finish(tile.join, result);
}

// For at most a vector's worth of columns.
template <class T, int kRows>
void run_transposing_tile(Matrix<T> a, Matrix<T> b, ProductSize size, Join join, Rows<T> result) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  Chains<T, kRows, 1> chains(join, result);
  for (std::int64_t k = 0; k < size.depth; k += kWidth) {
    const std::int64_t length = std::min(kWidth, size.depth - k);
    Vec<T> square[kWidth];
    load_transposed(b.data + k, b.column_stride, size.columns, length, square);
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < kWidth; ++i) {
      if (i < length) chains.step(a.at(0, k + i), a.row_stride, square + i);
    }
  }
  chains.finish(join, result);
}

template <class T, int... kIndex>
constexpr auto tile_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&run_tile<T, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
}
template <class T, int... kIndex>
constexpr auto transposing_tile_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&run_transposing_tile<T, kIndex + 1>...};
}

// Calls `run(rows)` on a tile of the result, or on a copy if the tile ends within a vector.
template <class T, class Run>
SAMEBITS_INLINE void in_whole_vectors(std::int64_t rows, std::int64_t columns, Join join, Rows<T> result,
                                      const Run& run) {
  if (columns % kVectorWidth<T> == 0) return run(result);
  alignas(64) T memory[kTileRows * kPanelWidth<T>];
  const Rows<T> copy{memory, kPanelWidth<T>};
  if (join != Join::Fresh) pack_matrix(result.matrix(), rows, columns, copy);
  run(copy);
  copy_matrix(copy.matrix(), rows, columns, result);
}

}  // namespace

template <class T>
void multiply_stretches(Matrix<T> a, Panels<T> b, std::span<const Stretch> stretches, ProductSize size, Join join,
                        Rows<T> result, std::span<Lookahead> ahead) {
  static constexpr auto kTiles = tile_table<T>(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  Lookahead nothing;
  TileProduct<T> tile{a, b, stretches, join, &nothing};
  for (std::int64_t c = 0; c < size.columns; c += kPanelWidth<T>, tile.b.data += b.panel_stride) {
    const std::int64_t columns = std::min(kPanelWidth<T>, size.columns - c);
    const std::int64_t vectors = ceil_div(columns, kVectorWidth<T>);
    for (std::int64_t r = 0, rows = 0; r < size.rows; r += rows) {
      // The last two tiles share their rows evenly: too few chains cannot hide the latency of an fma.
      const std::int64_t left = size.rows - r;
      rows = left <= kTileRows ? left : std::min(kTileRows, ceil_div(left, 2));
      tile.a.data = a.at(r, 0);
      for (; tile.ahead->done() && !ahead.empty(); ahead = ahead.subspan(1)) tile.ahead = ahead.data();
      const auto run = kTiles[(rows - 1) * kTileVectors + vectors - 1];
      in_whole_vectors(rows, columns, join, result.from(r, c), [&](Rows<T> target) { run(tile, target); });
    }
  }
}

template <class T>
void multiply_transposing(Matrix<T> a, Matrix<T> b, ProductSize size, Join join, Rows<T> result) {
  static constexpr auto kTiles = transposing_tile_table<T>(std::make_integer_sequence<int, kFewRows>());
  const auto run = kTiles[size.rows - 1];
  for (std::int64_t c = 0; c < size.columns; c += kVectorWidth<T>) {
    const std::int64_t columns = std::min(kVectorWidth<T>, size.columns - c);

    in_whole_vectors(size.rows, columns, join, result.from(0, c), [&](Rows<T> target) {
      run(a, b.from(0, c), {size.rows, columns, size.depth}, join, target);
    });
  }
}

template <class T>
void multiply_kept(Matrix<T> a, Matrix<std::uint8_t> keep, Panels<T> b, ProductSize size, Join join, Rows<T> result) {
  for (std::int64_t c = 0; c < size.columns; c += kVectorWidth<T>) {
    const T* column = b.data + c / kPanelWidth<T> * b.panel_stride + c % kPanelWidth<T>;
    for (std::int64_t r = 0; r < size.rows; ++r) {
      in_whole_vectors(1, std::min(kVectorWidth<T>, size.columns - c), join, result.from(r, c), [&](Rows<T> target) {
        Chains<T, 1, 1> chain(join, target);
        for (std::int64_t k = 0; k < size.depth; ++k) {
          const Vec<T> row = load(column + k * b.row_stride);
          if (*keep.at(r, k) != 0) chain.step(a.at(r, k), 0, &row);
        }
        chain.finish(join, target);
      });
    }
  }
}

#define SAMEBITS_INSTANTIATE(T)                                                                                \
  template void multiply_stretches(Matrix<T>, Panels<T>, std::span<const Stretch>, ProductSize, Join, Rows<T>, \
                                   std::span<Lookahead>);                                                      \
  template void multiply_transposing(Matrix<T>, Matrix<T>, ProductSize, Join, Rows<T>);                        \
  template void multiply_kept(Matrix<T>, Matrix<std::uint8_t>, Panels<T>, ProductSize, Join, Rows<T>);
SAMEBITS_INSTANTIATE(float)
SAMEBITS_INSTANTIATE(double)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
