#include "samebits/backend/cpu/linalg/loops.h"

#include <algorithm>

#include "samebits/backend/cpu/kernels/matmul/matmul_pack.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using linalg::View;

// The lanes and the tree of the contract's sum, with each product fused into its lane.
template <class T>
SAMEBITS_INLINE T dot_of_block(const T* x, const T* y, std::int64_t count) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  constexpr std::int64_t kVectors = graph::kSumLanes / kWidth;
  Vec<T> sums[kVectors];
#pragma GCC unroll 8
  for (std::int64_t v = 0; v < kVectors; ++v) sums[v] = zero<T>();
  for (; count >= graph::kSumLanes; count -= graph::kSumLanes, x += graph::kSumLanes, y += graph::kSumLanes) {
#pragma GCC unroll 8
    for (std::int64_t v = 0; v < kVectors; ++v) sums[v] = fma(load(x + v * kWidth), load(y + v * kWidth), sums[v]);
  }
#pragma GCC unroll 8
  for (std::int64_t v = 0; v < kVectors; ++v) {
    const std::int64_t at = v * kWidth;
    if (count >= at + kWidth) {
      sums[v] = fma(load(x + at), load(y + at), sums[v]);
    } else if (count > at) {
      sums[v] = fma(load_partial(x + at, count - at), load_partial(y + at, count - at), sums[v]);
    }
  }
#pragma GCC unroll 5
  for (std::int64_t half = kVectors / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (std::int64_t v = 0; v < half; ++v) sums[v] = sums[v] + sums[v + half];
  }
  T lanes[kWidth];
  store(sums[0], lanes);
#pragma GCC unroll 4
  for (std::int64_t half = kWidth / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < half; ++i) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

// The total starts at +0, which hides that a partial vector may have changed the sign of a zero.
template <class T>
T dot_product(const T* x, const T* y, std::int64_t count) {
  double total = 0;
  for (std::int64_t i = 0; i < count; i += graph::kSumBlock) {
    total += dot_of_block(x + i, y + i, std::min(graph::kSumBlock, count - i));
  }
  return static_cast<T>(total);
}

template <std::int64_t kVectors, class T>
SAMEBITS_INLINE std::int64_t subtract_in_whole_vectors(std::int64_t row, T* y, const View<T>& a, const T* x,
                                                       std::int64_t x_stride) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  for (; row + kVectors * kWidth <= a.rows; row += kVectors * kWidth) {
    Vec<T> sums[kVectors];
#pragma GCC unroll 4
    for (std::int64_t v = 0; v < kVectors; ++v) sums[v] = load(y + row + v * kWidth);
    for (std::int64_t j = 0; j < a.columns; ++j) {
      const T* column = a.data + j * a.column_stride + row;
      const Vec<T> factor = splat(x[j * x_stride]);
#pragma GCC unroll 4
      for (std::int64_t v = 0; v < kVectors; ++v) sums[v] = fnma(load(column + v * kWidth), factor, sums[v]);
    }
#pragma GCC unroll 4
    for (std::int64_t v = 0; v < kVectors; ++v) store(sums[v], y + row + v * kWidth);
  }
  return row;
}

template <class T>
void subtract_columns(T* y, const View<T>& columns, const T* x, std::int64_t x_stride) {
  const View<T> a = columns;  // a copy, which no store can change
  const std::int64_t row =
      subtract_in_whole_vectors<1>(subtract_in_whole_vectors<4>(0, y, a, x, x_stride), y, a, x, x_stride);
  const std::int64_t left = a.rows - row;
  if (left == 0) return;
  Vec<T> sum = load_partial(y + row, left);
  for (std::int64_t j = 0; j < a.columns; ++j) {
    sum = fnma(load_partial(a.data + j * a.column_stride + row, left), splat(x[j * x_stride]), sum);
  }
  store_partial(sum, y + row, left);
}

template <class T>
void subtract_multiple(T* y, const T* x, T factor, std::int64_t count) {
  std::int64_t i = 0;
#pragma GCC unroll 2
  for (; i + kVectorWidth<T> <= count; i += kVectorWidth<T>)
    store(fnma(load(x + i), splat(factor), load(y + i)), y + i);
  for (; i < count; ++i) y[i] = fnma(x[i], factor, y[i]);
}

template <class T>
void divide_all(T* x, T divisor, std::int64_t count) {
  std::int64_t i = 0;
  for (; i + kVectorWidth<T> <= count; i += kVectorWidth<T>) store(load(x + i) / divisor, x + i);
  for (; i < count; ++i) x[i] /= divisor;
}

template <class T>
void copy_view(const View<T>& from, const View<T>& to) {
  if (to.is_empty()) return;
  const Matrix<T> source{from.data, from.row_stride, from.column_stride};
  if (to.column_stride == 1 && (to.row_stride != 1 || to.rows == 1)) {
    copy_matrix(source, to.rows, to.columns, Rows<T>{to.data, to.row_stride});
  } else {
    copy_matrix(source.transposed(), to.columns, to.rows, Rows<T>{to.data, to.column_stride});
  }
}

// The column that the next rotation needs stays in registers.
void rotate_strip(double* strip, const linalg::Rotation* rotations, std::int64_t count) {
  constexpr std::int64_t kWidth = kVectorWidth<double>;
  constexpr std::int64_t kVectors = std::min<std::int64_t>(linalg::kStripRows / kWidth, 8);
  for (std::int64_t row = 0; row < linalg::kStripRows; row += kVectors * kWidth) {
    double* column = strip + row;
    Vec<double> x[kVectors];
#pragma GCC unroll 8
    for (std::int64_t v = 0; v < kVectors; ++v) x[v] = load(column + v * kWidth);
    for (std::int64_t i = 0; i < count; ++i, column += linalg::kStripRows) {
      const Vec<double> c = splat(rotations[i].c);
      const Vec<double> s = splat(rotations[i].s);
#pragma GCC unroll 8
      for (std::int64_t v = 0; v < kVectors; ++v) {
        const Vec<double> y = load(column + linalg::kStripRows + v * kWidth);
        store(fma(c, x[v], s * y), column + v * kWidth);
        x[v] = fnma(s, x[v], c * y);
      }
    }
#pragma GCC unroll 8
    for (std::int64_t v = 0; v < kVectors; ++v) store(x[v], column + v * kWidth);
  }
}

// For kVectors vectors' worth of the strip's columns.
template <std::int64_t kVectors, bool kSubtracts, bool kProjects>
void reflect_columns(const View<double> strip, const linalg::StripPass pass, double* projections) {
  constexpr std::int64_t kWidth = kVectorWidth<double>;
  Vec<double> factors[kVectors];
  Vec<double> totals[kVectors];
#pragma GCC unroll 4
  for (std::int64_t v = 0; v < kVectors; ++v) {
    factors[v] = load(projections + v * kWidth);
    totals[v] = zero<double>();
  }
  double* row = strip.at(pass.first_row, 0);
  for (std::int64_t i = pass.first_row; i < strip.rows;) {
    Vec<double> chains[kVectors];
#pragma GCC unroll 4
    for (std::int64_t v = 0; v < kVectors; ++v) chains[v] = zero<double>();
    const std::int64_t end = std::min(strip.rows, round_up(i + 1, graph::kMatmulChunk));
    for (; i < end; ++i, row += strip.row_stride) {
      const Vec<double> weight = splat(kSubtracts ? pass.subtracted[i] : 0.0) * pass.tau;
      const Vec<double> next = splat(kProjects ? pass.projected[i] : 0.0);
#pragma GCC unroll 4
      for (std::int64_t v = 0; v < kVectors; ++v) {
        Vec<double> x = load(row + v * kWidth);
        if constexpr (kSubtracts) store(x = x - weight * factors[v], row + v * kWidth);
        if constexpr (kProjects) chains[v] = fma(next, x, chains[v]);
      }
    }
#pragma GCC unroll 4
    for (std::int64_t v = 0; v < kVectors; ++v) totals[v] = totals[v] + chains[v];
  }
#pragma GCC unroll 4
  for (std::int64_t v = 0; v < kVectors; ++v) store(totals[v], projections + v * kWidth);
}

template <std::int64_t kStripWidth>
void reflect_strip_of(const View<double>& strip, const linalg::StripPass& pass, double* projections) {
  constexpr std::int64_t kVectors = std::min<std::int64_t>(kStripWidth / kVectorWidth<double>, 4);
  for (std::int64_t j = 0; j < kStripWidth; j += kVectors * kVectorWidth<double>) {
    if (pass.subtracted == nullptr) {
      reflect_columns<kVectors, false, true>(strip.from(0, j), pass, projections + j);
    } else if (pass.projected == nullptr) {
      reflect_columns<kVectors, true, false>(strip.from(0, j), pass, projections + j);
    } else {
      reflect_columns<kVectors, true, true>(strip.from(0, j), pass, projections + j);
    }
  }
}

void reflect_strip(const View<double>& strip, const linalg::StripPass& pass, double* projections) {
  if (strip.columns == linalg::kWideStrip) return reflect_strip_of<linalg::kWideStrip>(strip, pass, projections);
  reflect_strip_of<linalg::kNarrowStrip>(strip, pass, projections);
}

template <class T>
linalg::Loops<T> loops_of() {
  return {dot_product<T>, subtract_columns<T>, subtract_multiple<T>,
          divide_all<T>,  copy_view<T>,        matmul_kernel(graph::Op::Matmul, dtype_of<T>())};
}

}  // namespace

linalg::LoopSet linalg_loops() { return {loops_of<float>(), loops_of<double>(), rotate_strip, reflect_strip}; }

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
