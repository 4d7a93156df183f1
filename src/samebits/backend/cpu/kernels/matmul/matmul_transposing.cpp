#include <algorithm>
#include <array>
#include <utility>

#include "samebits/backend/cpu/kernels/matmul/matmul_chains.h"
#include "samebits/graph/op.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// What a tile asks for while it reads step k of column c: the element of `b` at first + k * per_step + c * per_column.
struct Ahead {
  std::int64_t first;
  std::int64_t per_step;
  std::int64_t per_column;
};

// For the chunk that starts at step `k`. Memory delivers one run faster than many side by side, so the next tile's
// columns are asked for as one if they touch and fit in the cache.
template <class T>
Ahead ahead_of(Matrix<T> b, std::int64_t k, std::int64_t depth) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  constexpr std::int64_t kMostAhead = (256 << 10) / sizeof(T);
  const std::int64_t next_tile = kWidth * b.column_stride - k;
  if (b.column_stride == depth && kWidth * depth <= kMostAhead) return {next_tile + kWidth * k, kWidth, kWidth};
  return {k + graph::kMatmulChunk < depth ? graph::kMatmulChunk : next_tile, 1, b.column_stride};
}

// For at most a vector's worth of columns.
template <class T, int kRows>
void run_transposing_tile(Matrix<T> a, Matrix<T> b, ProductSize size, Join join, Rows<T> result, const Ahead& ahead) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  Chains<T, kRows, 1> chains(join, result);
  std::int64_t k = 0;
  for (; size.columns == kWidth && k + kWidth <= size.depth; k += kWidth) {
    Vec<T> square[kWidth];
    const T* run = b.data + k;
    std::int64_t wanted = ahead.first + k * ahead.per_step;
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < kWidth; ++i, run += b.column_stride, wanted += ahead.per_column) {
      asm("" : "+r"(run), "+r"(wanted));  // or the compiler keeps an address for each run, and spills them
      square[i] = load(run);
      prefetch(b.data, wanted);
    }
    transpose(square);
    const T* factors = a.at(0, k);
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < kWidth; ++i, factors += a.column_stride) {
      asm("" : "+r"(factors));
      chains.step(factors, a.row_stride, square + i);
    }
  }
  for (; k < size.depth; k += kWidth) {
    const std::int64_t length = std::min(kWidth, size.depth - k);
    T square[kWidth * kWidth];
    pack_matrix(b.from(k, 0), length, size.columns, Rows<T>{square, kWidth});
    Matrix<T> left = a.from(0, k);
    Panels<T> right{square, kWidth};
#pragma GCC unroll 1
    for (std::int64_t i = 0; i < length; ++i) chains.advance(left, right);
  }
  chains.finish(join, result);
}

template <class T, int... kIndex>
constexpr auto transposing_tile_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&run_transposing_tile<T, kIndex + 1>...};
}

}  // namespace

template <class T>
void multiply_transposing(Matrix<T> a, Matrix<T> b, ProductSize size, Join join, Rows<T> result) {
  using graph::kMatmulChunk;
  static constexpr auto kTiles = transposing_tile_table<T>(std::make_integer_sequence<int, kFewRows>());
  for (std::int64_t c = 0; c < size.columns; c += kVectorWidth<T>) {
    const std::int64_t columns = std::min(kVectorWidth<T>, size.columns - c);
    in_whole_vectors(size.rows, columns, join, result.from(0, c), [&](Rows<T> target) {
      std::int64_t k = 0;
      do {
        const std::int64_t depth = std::min(kMatmulChunk, size.depth - k);
        const Ahead ahead = ahead_of(b, k, size.depth);
        kTiles[size.rows - 1](a.from(0, k), b.from(k, c), {size.rows, columns, depth}, k == 0 ? join : Join::Add,
                              target, ahead);
        k += depth;
      } while (k < size.depth);
    });
  }
}

template void multiply_transposing(Matrix<float>, Matrix<float>, ProductSize, Join, Rows<float>);
template void multiply_transposing(Matrix<double>, Matrix<double>, ProductSize, Join, Rows<double>);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
