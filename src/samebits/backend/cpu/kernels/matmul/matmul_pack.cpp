#include "samebits/backend/cpu/kernels/matmul/matmul_pack.h"

#include <algorithm>
#include <cstring>

#include "samebits/core/half.h"
#include "samebits/graph/op.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// Copies runs of fewer than 2 * kPiece elements as two overlapping pieces.
template <std::int64_t kPiece, class T>
SAMEBITS_INLINE void copy_short_runs(Matrix<T> from, std::int64_t rows, std::int64_t columns, Rows<T> to) {
  if (columns >= kPiece) {
    for (std::int64_t r = 0; r < rows; ++r) {
      const T* run = from.at(r, 0);
      std::memcpy(to.at(r), run, kPiece * sizeof(T));
      std::memcpy(to.at(r, columns - kPiece), run + columns - kPiece, kPiece * sizeof(T));
    }
  } else if constexpr (kPiece > 1) {
    copy_short_runs<kPiece / 2>(from, rows, columns, to);
  }
}

template <class T>
void copy_runs(Matrix<T> from, std::int64_t rows, std::int64_t columns, Rows<T> to) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  if constexpr (kWidth > 1) {
    if (columns < kWidth) return copy_short_runs<kWidth / 2>(from, rows, columns, to);
  }
  const std::int64_t last = columns - kWidth;
  for (std::int64_t r = 0; r < rows; ++r) {
    const T* run = from.at(r, 0);
    T* target = to.at(r);
    for (std::int64_t c = 0; c < last; c += kWidth) store(load(run + c), target + c);
    store(load(run + last), target + last);
  }
}

// For a matrix whose columns are runs. Writes whole vectors.
template <class T>
void pack_transposing(Matrix<T> from, std::int64_t rows, std::int64_t columns, Rows<T> to) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  for (std::int64_t c = 0; c < columns; c += kWidth) {
    const std::int64_t runs = std::min(kWidth, columns - c);
    for (std::int64_t next = 0; next < rows; next += kWidth) {
      // The last square steps back over the one before, rather than being partial.
      const std::int64_t length = std::min(kWidth, rows);
      const std::int64_t r = std::min(next, rows - length);
      Vec<T> square[kWidth];
      load_transposed(from.at(r, c), from.column_stride, runs, length, square);
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < kWidth; ++i) {
        if (i < length) store(square[i], to.at(r + i, c));
      }
    }
  }
}

template <class T>
bool needs_transposing(Matrix<T> from) {
  return from.column_stride != 1 && from.row_stride == 1;
}

}  // namespace

template <class T>
void copy_matrix(Matrix<T> from, std::int64_t rows, std::int64_t columns, Rows<T> to) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  if (columns == 0) return;
  if (from.column_stride == 1) return copy_runs(from, rows, columns, to);
  if (needs_transposing(from) && columns >= kWidth && rows > 1) {
    const std::int64_t last = columns - kWidth;
    pack_transposing(from, rows, round_up(last, kWidth), to);
    return pack_transposing(from.from(0, last), rows, kWidth, to.from(0, last));
  }
  for (std::int64_t r = 0; r < rows; ++r) {
    for (std::int64_t c = 0; c < columns; ++c) *to.at(r, c) = *from.at(r, c);
  }
}

template <class T>
void pack_matrix(Matrix<T> from, std::int64_t rows, std::int64_t columns, Rows<T> to) {
  if (needs_transposing(from)) return pack_transposing(from, rows, columns, to);
  clear_last_vectors(rows, columns, to);
  copy_matrix(from, rows, columns, to);
}

template <Half Stored>
void copy_matrix(Matrix<Stored> from, std::int64_t rows, std::int64_t columns, Rows<float> to) {
  for (std::int64_t r = 0; r < rows; ++r) {
    const Stored* run = from.at(r, 0);
    float* target = to.at(r);
    if (from.column_stride == 1) {
      for (std::int64_t c = 0; c < columns; ++c) target[c] = half::widen(run[c]);
    } else {
      for (std::int64_t c = 0; c < columns; ++c) target[c] = half::widen(run[c * from.column_stride]);
    }
  }
}

template <Half Stored>
void pack_matrix(Matrix<Stored> from, std::int64_t rows, std::int64_t columns, Rows<float> to) {
  if (!needs_transposing(from)) {
    clear_last_vectors(rows, columns, to);
    return copy_matrix(from, rows, columns, to);
  }
  // A few columns at a time are widened along their runs, and transposed from the first-level cache.
  constexpr std::int64_t kWidth = kVectorWidth<float>;
  alignas(64) float memory[kWidth * graph::kMatmulChunk];
  const Rows<float> strip{memory, graph::kMatmulChunk};
  for (std::int64_t c = 0; c < columns; c += kWidth) {
    const std::int64_t count = std::min(kWidth, columns - c);
    copy_matrix(from.from(0, c).transposed(), count, rows, strip);
    pack_transposing(strip.matrix().transposed(), rows, count, to.from(0, c));
  }
}

template <class T>
void clear_matrix(std::int64_t rows, std::int64_t columns, Rows<T> to) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  if (columns < kWidth) {
    for (std::int64_t c = 0; c < columns; ++c) {
      for (std::int64_t r = 0; r < rows; ++r) *to.at(r, c) = T{0};
    }
    return;
  }
  for (std::int64_t r = 0; r < rows; ++r) {
    for (std::int64_t c = 0; c < columns; c += kWidth) store(zero<T>(), to.at(r, std::min(c, columns - kWidth)));
  }
}

template <class T>
bool all_finite(Matrix<T> values, std::int64_t rows, std::int64_t columns) {
  Mask<T> found = first_lanes<T>(0);
  for (std::int64_t r = 0; r < rows; ++r) {
    for (std::int64_t c = 0; c < columns; c += kVectorWidth<T>) {
      const std::int64_t left = columns - c;
      found = found ||
              is_nan((left >= kVectorWidth<T> ? load(values.at(r, c)) : load_partial(values.at(r, c), left)) * T{0});
    }
  }
  return !any(found);
}

template <class Stored, class T>
Panels<T> pack_panels(Matrix<Stored> from, std::int64_t rows, std::int64_t columns, T* to) {
  const std::int64_t width = std::min(kPanelWidth<T>, round_up(columns, kVectorWidth<T>));
  // Either way the source is read as a few long runs at a time.
  const std::int64_t band = needs_transposing(from) || columns <= width ? rows : 16;
  for (std::int64_t r = 0; r < rows; r += band) {
    for (std::int64_t c = 0; c < columns; c += width) {
      pack_matrix(from.from(r, c), std::min(band, rows - r), std::min(width, columns - c),
                  Rows<T>{to + c * rows + r * width, width});
    }
  }
  return {to, width, rows * width};
}

#define SAMEBITS_INSTANTIATE(T)                                              \
  template void copy_matrix(Matrix<T>, std::int64_t, std::int64_t, Rows<T>); \
  template void pack_matrix(Matrix<T>, std::int64_t, std::int64_t, Rows<T>); \
  template void clear_matrix(std::int64_t, std::int64_t, Rows<T>);           \
  template bool all_finite(Matrix<T>, std::int64_t, std::int64_t);           \
  template Panels<T> pack_panels(Matrix<T>, std::int64_t, std::int64_t, T*);
SAMEBITS_INSTANTIATE(float)
SAMEBITS_INSTANTIATE(double)
#undef SAMEBITS_INSTANTIATE

#define SAMEBITS_INSTANTIATE(Stored)                                                  \
  template void copy_matrix(Matrix<Stored>, std::int64_t, std::int64_t, Rows<float>); \
  template void pack_matrix(Matrix<Stored>, std::int64_t, std::int64_t, Rows<float>); \
  template Panels<float> pack_panels(Matrix<Stored>, std::int64_t, std::int64_t, float*);
SAMEBITS_INSTANTIATE(Float16)
SAMEBITS_INSTANTIATE(BFloat16)
#undef SAMEBITS_INSTANTIATE

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
