// Matrix and vector products on one thread, in the orders that kernels.h gives.
#include <algorithm>
#include <memory>

#include "arrays/kernels.h"
#include "samebits/backend/cpu/simd/simd.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::arrays::SAMEBITS_ISA {
namespace {

namespace vectors = cpu::SAMEBITS_ISA;
using vectors::fma, vectors::load, vectors::splat, vectors::store, vectors::Vec;

template <class T>
constexpr auto kWidth = static_cast<Index>(vectors::kLanes<T>);
// A tile of c stays in registers for a whole chunk.
constexpr Index kTileRows = 6;
constexpr Index kTileVectors = vectors::kVectorRegisters / 8;
template <class T>
constexpr Index kTileColumns = kTileVectors* kWidth<T>;
// This much of b, for one chunk, stays in the second-level cache.
template <class T>
constexpr Index kPanelColumns = 1024 / sizeof(T);

// Copies a strip of b, `columns` wide, so that each row of a tile is adjacent to the next. The rest is filled with the
// first column, which raises no exception that the product itself would not.
template <class T>
void pack(Matrix<const T> b, Index depth, Index columns, T* to) {
  constexpr Index kColumns = kTileColumns<T>;
  Index k = 0;
  if (columns == kColumns && b.column_step == 1) {
    for (; k < depth; ++k) {
      for (Index j = 0; j < kColumns; j += kWidth<T>) store(load(&b.at(k, j)), to + k * kColumns + j);
    }
  } else if (columns == kColumns && b.row_step == 1) {
    for (; k + kWidth<T> <= depth; k += kWidth<T>) {
      for (Index j = 0; j < kColumns; j += kWidth<T>) {
        Vec<T> square[kWidth<T>];
        for (Index i = 0; i < kWidth<T>; ++i) square[i] = load(&b.at(k, j + i));
        vectors::transpose(square);
        for (Index i = 0; i < kWidth<T>; ++i) store(square[i], to + (k + i) * kColumns + j);
      }
    }
  }
  for (; k < depth; ++k) {
    for (Index j = 0; j < kColumns; j += kWidth<T>) store(splat(b.at(k, 0)), to + k * kColumns + j);
    for (Index j = 1; j < columns; ++j) to[k * kColumns + j] = b.at(k, j);
  }
}

// One chunk's chains for a tile. Rows beyond `rows` repeat the last. If `c` is given they join it, and else they are
// left in `chains`.
template <class T>
SAMEBITS_NOINLINE void multiply_tile(Matrix<const T> a, Index rows, const T* b, Index depth, T alpha, T* c,
                                     Index c_step, T* chains) {
  Vec<T> sums[kTileRows][kTileVectors];
  const T* starts[kTileRows];
#pragma GCC unroll 8
  for (Index i = 0; i < kTileRows; ++i) {
    starts[i] = &a.at(std::min(i, rows - 1), 0);
    if (c != nullptr) __builtin_prefetch(c + i * c_step);
#pragma GCC unroll 4
    for (Index j = 0; j < kTileVectors; ++j) sums[i][j] = vectors::zero<T>();
  }
  for (Index k = 0, offset = 0; k < depth; ++k, offset += a.column_step, b += kTileColumns<T>) {
    Vec<T> row[kTileVectors];
#pragma GCC unroll 4
    for (Index j = 0; j < kTileVectors; ++j) row[j] = load(b + j * kWidth<T>);
#pragma GCC unroll 8
    for (Index i = 0; i < kTileRows; ++i) {
      const Vec<T> factor = splat(starts[i][offset]);
#pragma GCC unroll 4
      for (Index j = 0; j < kTileVectors; ++j) sums[i][j] = fma(factor, row[j], sums[i][j]);
    }
  }
#pragma GCC unroll 8
  for (Index i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 4
    for (Index j = 0; j < kTileVectors; ++j) {
      if (c != nullptr) {
        T* const to = c + i * c_step + j * kWidth<T>;
        store(fma(splat(alpha), sums[i][j], load(to)), to);
      } else {
        store(sums[i][j], chains + i * kTileColumns<T> + j * kWidth<T>);
      }
    }
  }
}

// The tile of c at (row, column), for one chunk. `a` starts at that row and chunk.
template <class T>
SAMEBITS_INLINE void update_tile(const Product<T>& p, Index row, Index column, Matrix<const T> a, const T* b,
                                 Index depth) {
  const Index rows = std::min(kTileRows, p.rows - row);
  const Index columns = std::min(kTileColumns<T>, p.columns - column);
  const Index diagonal = p.diagonal + row - column;
  if ((p.part == Part::Upper && diagonal >= columns) || (p.part == Part::Lower && diagonal + rows <= 0)) return;
  const bool is_cut =
      (p.part == Part::Upper && diagonal + rows > 1) || (p.part == Part::Lower && diagonal + 1 < columns);
  const Matrix<T> c = p.c.from(row, column);
  T chains[kTileRows * kTileColumns<T>];
  if (rows == kTileRows && columns == kTileColumns<T> && !is_cut) {
    multiply_tile<T>(a, rows, b, depth, p.alpha, c.data, c.row_step, chains);
    return;
  }
  multiply_tile<T>(a, rows, b, depth, p.alpha, nullptr, 0, chains);
  for (Index i = 0; i < rows; ++i) {
    const Index first = p.part == Part::Upper ? std::max<Index>(diagonal + i, 0) : 0;
    const Index end = p.part == Part::Lower ? std::min(diagonal + i + 1, columns) : columns;
    T* const to = &c.at(i, 0);
    for (Index j = first; j < end; ++j) to[j] = fma(p.alpha, chains[i * kTileColumns<T> + j], to[j]);
  }
}

template <class T>
struct alignas(64) Workspace {
  static constexpr Index kRows = 8 * kTileRows;
  T b[Product<T>::kChunk * kPanelColumns<T>];
  T a[Product<T>::kChunk * kRows];
};

template <class T>
Workspace<T>& workspace() {
  thread_local std::unique_ptr<Workspace<T>> own;
  if (!own) own = std::make_unique_for_overwrite<Workspace<T>>();
  return *own;
}

// A block of a's rows. If its columns are far apart it is copied, or each step of a tile would miss the cache.
template <class T>
Matrix<const T> block_of(Matrix<const T> a, Index rows, Index depth, T* buffer) {
  if (a.row_step != 1 || a.column_step <= Workspace<T>::kRows) return a;
  for (Index k = 0; k < depth; ++k) {
    for (Index i = 0; i < rows; ++i) buffer[k * Workspace<T>::kRows + i] = a.data[k * a.column_step + i];
  }
  return {buffer, 1, Workspace<T>::kRows};
}

template <class T>
void multiply(const Product<T>& p) {
  Workspace<T>& space = workspace<T>();
  for (Index k = 0; k < p.depth; k += Product<T>::kChunk) {
    const Index depth = std::min(p.depth - k, Index{Product<T>::kChunk});
    for (Index panel = 0; panel < p.columns; panel += kPanelColumns<T>) {
      const Index columns = std::min(kPanelColumns<T>, p.columns - panel);
      for (Index j = 0; j < columns; j += kTileColumns<T>) {
        pack(p.b.from(k, panel + j), depth, std::min(kTileColumns<T>, columns - j), space.b + j * depth);
      }
      const Index first = p.part == Part::Lower ? std::max<Index>(panel - p.diagonal, 0) : 0;
      const Index end = p.part == Part::Upper ? std::min(panel + columns - p.diagonal, p.rows) : p.rows;
      for (Index top = first; top < end; top += Workspace<T>::kRows) {
        const Index rows = std::min(p.rows - top, Index{Workspace<T>::kRows});
        const Matrix<const T> a = block_of(p.a.from(top, k), rows, depth, space.a);
        for (Index i = 0; i < rows; i += kTileRows) {
          for (Index j = 0; j < columns; j += kTileColumns<T>) {
            update_tile(p, top + i, panel + j, a.from(i, 0), space.b + j * depth, depth);
          }
        }
      }
    }
  }
}

template <class T>
T dot(Index count, const T* x, Index x_step, const T* y, Index y_step) {
  constexpr Index kChains = 256 / sizeof(T);
  constexpr Index kVectors = kChains / kWidth<T>;
  T chains[kChains];
  Vec<T> sums[kVectors];
#pragma GCC unroll 16
  for (Index j = 0; j < kVectors; ++j) sums[j] = vectors::zero<T>();
  Index i = 0;
  if (x_step == 1 && y_step == 1) {
    for (; i + kChains <= count; i += kChains) {
#pragma GCC unroll 16
      for (Index j = 0; j < kVectors; ++j) {
        sums[j] = fma(load(x + i + j * kWidth<T>), load(y + i + j * kWidth<T>), sums[j]);
      }
    }
#pragma GCC unroll 16
    for (Index j = 0; j < kVectors; ++j) {
      const Index size = std::min(kWidth<T>, count - i);
      if (size == kWidth<T>) {
        sums[j] = fma(load(x + i), load(y + i), sums[j]);
      } else if (size > 0) {
        sums[j] = fma(vectors::load_partial(x + i, size), vectors::load_partial(y + i, size), sums[j]);
      }
      i += size;
    }
  } else {
    for (T& chain : chains) chain = 0;
    for (; i < count; ++i) {
      T& chain = chains[i & (kChains - 1)];
      chain = fma(x[i * x_step], y[i * y_step], chain);
    }
#pragma GCC unroll 16
    for (Index j = 0; j < kVectors; ++j) sums[j] = load(chains + j * kWidth<T>);
  }
#pragma GCC unroll 8
  for (Index half = kVectors / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (Index j = 0; j < half; ++j) sums[j] = sums[j] + sums[j + half];
  }
  store(sums[0], chains);
#pragma GCC unroll 4
  for (Index half = kWidth<T> / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (Index j = 0; j < half; ++j) chains[j] += chains[j + half];
  }
  return chains[0] + T{0};  // a lane of padding turns -0 into +0, so every other build must too
}

// A lane for each row. Loads run on past a row's end, so the last rows, where that would leave a, go one at a time.
template <class T>
void short_rows(Index rows, Index depth, T alpha, Matrix<const T> a, const T* x, Index x_step, T* y, Index y_step) {
  Index row = 0;
  for (; row + 2 * kWidth<T> <= rows; row += kWidth<T>) {
    Vec<T> sums = vectors::zero<T>();
    for (Index k = 0; k < depth; k += kWidth<T>) {
      Vec<T> square[kWidth<T>];
#pragma GCC unroll 16
      for (Index i = 0; i < kWidth<T>; ++i) square[i] = load(a.data + (row + i) * a.row_step + k);
      vectors::transpose(square);
#pragma GCC unroll 16
      for (Index i = 0; i < kWidth<T>; ++i) {
        if (k + i < depth) sums = fma(square[i], splat(x[(k + i) * x_step]), sums);
      }
    }
    if (y_step == 1) {
      store(fma(splat(alpha), sums, load(y + row)), y + row);
      continue;
    }
    T chains[kWidth<T>];
    store(sums, chains);
    for (Index i = 0; i < kWidth<T>; ++i) y[(row + i) * y_step] = fma(alpha, chains[i], y[(row + i) * y_step]);
  }
  for (; row < rows; ++row) {
    T chain = 0;
    for (Index k = 0; k < depth; ++k) chain = fma(a.at(row, k), x[k * x_step], chain);
    y[row * y_step] = fma(alpha, chain, y[row * y_step]);
  }
}

template <class T>
void short_columns(Index rows, Index depth, T alpha, Matrix<const T> a, const T* x, Index x_step, T* y, Index y_step) {
  constexpr Index kChains = 4;
  for (Index first = 0; first < depth; first += Product<T>::kChunk) {
    const Index end = std::min(first + Product<T>::kChunk, depth);
    for (Index row = 0; row < rows; row += kWidth<T>) {
      const Index size = std::min(kWidth<T>, rows - row);
      const auto is_used = vectors::first_lanes<T>(size);
      // Loads run on past a column's end, where that stays within a. Those lanes are zeros in both factors.
      const Index whole_until = size == kWidth<T> ? end : std::min(end, depth - kWidth<T>);
      Vec<T> sums[kChains] = {vectors::zero<T>(), vectors::zero<T>(), vectors::zero<T>(), vectors::zero<T>()};
      for (Index k = first; k < end; k += kChains) {
#pragma GCC unroll 4
        for (Index i = 0; i < kChains; ++i) {
          if (k + i >= end) continue;
          const T* const column = a.data + (k + i) * a.column_step + row;
          const Vec<T> terms = k + i < whole_until ? load(column) : vectors::load_partial(column, size);
          sums[i] = fma(vectors::select(is_used, terms, vectors::zero<T>()),
                        vectors::select(is_used, splat(x[(k + i) * x_step]), vectors::zero<T>()), sums[i]);
        }
      }
      T chains[kWidth<T>];
      store((sums[0] + sums[1]) + (sums[2] + sums[3]), chains);
      for (Index i = 0; i < size; ++i) y[(row + i) * y_step] = fma(alpha, chains[i], y[(row + i) * y_step]);
    }
  }
}

template <class T>
void add_multiple(Index count, T alpha, const T* x, Index x_step, T* y, Index y_step) {
  Index i = 0;
  if (x_step == 1 && y_step == 1) {
    for (; i + kWidth<T> <= count; i += kWidth<T>) store(fma(splat(alpha), load(x + i), load(y + i)), y + i);
  }
  for (; i < count; ++i) y[i * y_step] = fma(alpha, x[i * x_step], y[i * y_step]);
}

}  // namespace

template <class T>
const Products<T>& products() {
  static constexpr Products<T> kProducts{multiply<T>, dot<T>, short_rows<T>, short_columns<T>, add_multiple<T>};
  return kProducts;
}
template const Products<float>& products();
template const Products<double>& products();

}  // namespace samebits::arrays::SAMEBITS_ISA
SAMEBITS_END_KERNELS
