#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "samebits/backend/cpu/kernels/matmul/matmul_chains.h"
#include "samebits/graph/op.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

template <class Stored>
constexpr std::int64_t kStepsPerVector = sizeof(Vec<Computed<Stored>>) / sizeof(Stored);

// What a tile asks for while it reads step k of column c: the element of `b` at first + k * per_step + c * per_column.
struct Ahead {
  std::int64_t first;
  std::int64_t per_step;
  std::int64_t per_column;
  Reuse reuse;
};

// For the chunk that starts at step `k`. Memory delivers one run faster than many side by side, so the next tile's
// columns are asked for as one if they touch and fit in the cache.
template <class Stored>
Ahead ahead_of(Matrix<Stored> b, std::int64_t k, std::int64_t depth, std::int64_t strips, Reuse reuse) {
  const std::int64_t width = strips * kVectorWidth<Computed<Stored>>;
  constexpr std::int64_t kMostAhead = (256 << 10) / sizeof(Stored);
  const std::int64_t next_tile = width * b.column_stride - k;
  if (b.column_stride == depth && width * depth <= kMostAhead)
    return {next_tile + width * k, width, kStepsPerVector<Stored>, reuse};
  return {k + graph::kMatmulChunk < depth ? graph::kMatmulChunk : next_tile, 1, b.column_stride, Reuse::Likely};
}

// A vector of the elements that start at `run`. Each lane of bfloat16 holds two, and is not yet a number.
template <class Stored>
SAMEBITS_INLINE Vec<Computed<Stored>> load_lanes(const Stored* run) {
  Vec<Computed<Stored>> lanes = zero<Computed<Stored>>();
  std::memcpy(static_cast<void*>(&lanes), run, sizeof(lanes));
  return lanes;
}

// Takes the steps that one vector of each of a strip's columns holds.
template <bool kIsDense, bool kIsAheadARun, class Stored, class T, int kRows>
SAMEBITS_INLINE void take_square(Matrix<T> a, Matrix<Stored> b, const Stored* origin, std::int64_t wanted,
                                 std::int64_t per_column, Reuse reuse, Chains<T, kRows, 1>& chains) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  Vec<T> square[kWidth];
  const Stored* run = b.data;
  // Without these, the compiler keeps an address for each run and shares factors between squares, and spills them.
  asm volatile("" : "+r"(a.data), "+r"(wanted));
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < kWidth; ++i, run += b.column_stride) {
    asm("" : "+r"(run));
    square[i] = load_lanes(run);
    prefetch(origin, wanted, reuse);
    wanted += kIsAheadARun ? kStepsPerVector<Stored> : per_column;
    if constexpr (!kIsAheadARun) asm("" : "+r"(wanted));
  }
  transpose(square);
  constexpr std::int64_t kPerLane = kStepsPerVector<Stored> / kWidth;
  const T* factors = a.data;
#pragma GCC unroll 32
  for (std::int64_t i = 0; i < kStepsPerVector<Stored>; ++i, factors += a.column_stride) {
    Vec<T> row = square[i / kPerLane];
    if constexpr (kPerLane == 2)
      row = from_bits(i % 2 == 0 ? shift_left<16>(to_bits(row)) : to_bits(row) & 0xffff0000U);
    if constexpr (!kIsDense) asm("" : "+r"(factors));
    chains.step(factors, a.row_stride, &row);
  }
}

// For kStrips vectors' worth of columns, or fewer than one. With kIsDense, a's columns lie end to end. With
// kIsAheadARun, what a square asks for is consecutive.
template <class Stored, int kRows, bool kIsDense, int kStrips = 1, bool kIsAheadARun = false,
          class T = Computed<Stored>>
void run_transposing_tile(Matrix<T> a, Matrix<Stored> b, ProductSize size, Join join, Rows<T> result,
                          const Ahead& ahead) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  constexpr std::int64_t kSteps = kStepsPerVector<Stored>;
  if constexpr (kIsDense) a = {a.data, 1, kRows};
  Chains<T, kRows, 1> first(join, result);
  Chains<T, kRows, 1> second(join, result.from(0, (kStrips - 1) * kWidth));
  std::int64_t k = 0;
  for (; size.columns >= kWidth && k + kSteps <= size.depth; k += kSteps) {
    const std::int64_t wanted = ahead.first + k * ahead.per_step;
    take_square<kIsDense, kIsAheadARun>(a.from(0, k), b.from(k, 0), b.data, wanted, ahead.per_column, ahead.reuse,
                                        first);
    if constexpr (kStrips == 2) {
      take_square<kIsDense, kIsAheadARun>(a.from(0, k), b.from(k, kWidth), b.data, wanted + kWidth * ahead.per_column,
                                          ahead.per_column, ahead.reuse, second);
    }
  }
  for (; k < size.depth; k += kWidth) {
    const std::int64_t length = std::min(kWidth, size.depth - k);
    T square[kWidth * kStrips * kWidth];
    pack_matrix(b.from(k, 0), length, size.columns, Rows<T>{square, kStrips * kWidth});
#pragma GCC unroll 1
    for (std::int64_t i = 0; i < length; ++i) {
      const Vec<T> rows[] = {load(square + i * kStrips * kWidth), load(square + ((i + 1) * kStrips - 1) * kWidth)};
      first.step(a.at(0, k + i), a.row_stride, rows);
      if constexpr (kStrips == 2) second.step(a.at(0, k + i), a.row_stride, rows + 1);
    }
  }
  first.finish(join, result);
  if constexpr (kStrips == 2) second.finish(join, result.from(0, kWidth));
}

template <class Stored, bool kIsDense, int... kIndex>
constexpr auto transposing_tile_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&run_transposing_tile<Stored, kIndex + 1, kIsDense>...};
}

template <int kMostRows, bool kIsDense, class T, class Stored>
void run_transposing_tiles(Matrix<T> a, Matrix<Stored> b, ProductSize size, Join join, Rows<T> result, Reuse reuse) {
  using graph::kMatmulChunk;
  static constexpr auto kTiles = transposing_tile_table<Stored, kIsDense>(std::make_integer_sequence<int, kMostRows>());
  size.rows = std::min<std::int64_t>(size.rows, kMostRows);  // as it is already, which GCC 16 cannot tell
  for (std::int64_t c = 0, columns = 0; c < size.columns; c += columns) {
    // One chain would wait for each of its fmas.
    const std::int64_t strips = kIsDense && size.rows == 1 && size.columns - c >= 2 * kVectorWidth<T> ? 2 : 1;
    columns = std::min(strips * kVectorWidth<T>, size.columns - c);
    in_whole_vectors(size.rows, columns, join, result.from(0, c), [&](Rows<T> target) {
      std::int64_t k = 0;
      do {
        const std::int64_t depth = std::min(kMatmulChunk, size.depth - k);
        const Ahead ahead = ahead_of(b, k, size.depth, strips, reuse);
        const auto wide = ahead.per_column == kStepsPerVector<Stored> ? run_transposing_tile<Stored, 1, true, 2, true>
                                                                      : run_transposing_tile<Stored, 1, true, 2>;
        const auto tile = strips == 2 ? wide : kTiles[size.rows - 1];
        tile(a.from(0, k), b.from(k, c), {size.rows, columns, depth}, k == 0 ? join : Join::Add, target, ahead);
        k += depth;
      } while (k < size.depth);
    });
  }
}

}  // namespace

template <class T>
void multiply_transposing(Matrix<T> a, Matrix<T> b, ProductSize size, Join join, Rows<T> result) {
  run_transposing_tiles<kFewRows, false>(a, b, size, join, result, Reuse::Likely);
}

template <class T, class Stored>
void multiply_columns_transposing(const T* a, Matrix<Stored> b, ProductSize size, Rows<T> result, Reuse reuse) {
  run_transposing_tiles<kMostTransposingRows, true>(Matrix<T>{a, 1, size.rows}, b, size, Join::Fresh, result, reuse);
}

template void multiply_columns_transposing(const float*, Matrix<BFloat16>, ProductSize, Rows<float>, Reuse);
template void multiply_columns_transposing(const float*, Matrix<float>, ProductSize, Rows<float>, Reuse);
template void multiply_columns_transposing(const double*, Matrix<double>, ProductSize, Rows<double>, Reuse);
template void multiply_transposing(Matrix<float>, Matrix<float>, ProductSize, Join, Rows<float>);
template void multiply_transposing(Matrix<double>, Matrix<double>, ProductSize, Join, Rows<double>);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
