#include "samebits/backend/cpu/kernels/matmul/matmul_thin.h"

#include <algorithm>

#include "samebits/backend/cpu/kernels/matmul/matmul_chains.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_pairs.h"
#include "samebits/core/convert.h"
#include "samebits/core/thread_pool.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::kMatmulChunk;

// Beyond this many rows the fmas take longer than the reading.
constexpr std::int64_t kMaxThinRows = kVectorRegisters > 16 ? 12 : 8;
// Two vectors of this many rows of the right operand fill half the registers.
constexpr int kSweepSteps = kVectorRegisters / 4;
// Threads share a row in pieces of this many columns.
template <class T>
constexpr std::int64_t kPiece = 256 / sizeof(T);
// So many pieces of chains stay in a second-level cache. The gap after them keeps prefetchers off the next worker's.
constexpr std::int64_t kMaxPieces = 256;
template <class T>
constexpr std::int64_t kChainScratch = (kMaxPieces + 64) * kPiece<T>;

// The chains live in memory, so that the right operand is read along its rows. They lie in the order of their use:
// two vectors of each row, and then the next two.
template <class T>
constexpr std::int64_t kPair = 2 * kVectorWidth<T>;

// Takes kSteps steps of a pair of each row. `steps` holds those pairs of the right operand.
template <int kSteps, class T>
SAMEBITS_INLINE void advance_rows(const T* factors, const Vec<T>* steps, std::int64_t rows, T* sums) {
#pragma GCC unroll 1
  for (std::int64_t r = 0; r < rows; ++r, factors += kSteps, sums += kPair<T>) {
    Chains<T, 1, 2> chains(Join::Resume, {sums, 0});
#pragma GCC unroll 8
    for (int i = 0; i < kSteps; ++i) chains.step(factors + i, 0, steps + 2 * i);
    store(chains.sums[0], sums);
    store(chains.sums[1], sums + kVectorWidth<T>);
  }
}

// Takes kSteps steps of all the chains. With `fetches_ahead` it asks for the rows of `b` that a later call reads, one
// after the other, as memory delivers them faster than side by side.
template <int kSteps, class T>
void sweep(Matrix<T> a, Matrix<T> b, std::int64_t rows, std::int64_t columns, bool fetches_ahead, T* chains) {
  constexpr std::int64_t kWidth = kVectorWidth<T>;
  constexpr std::int64_t kLine = 64 / sizeof(T);
  T factors[kMaxThinRows * kSteps];
  for (std::int64_t r = 0; r < rows; ++r) {
    for (int i = 0; i < kSteps; ++i) factors[r * kSteps + i] = *a.at(r, i);
  }
  std::int64_t ahead_row = kSweepSteps;
  std::int64_t ahead_column = 0;
  T last[kSteps * kPair<T>];
  const std::int64_t whole = columns - columns % kPair<T>;
  if (whole < columns) {
    clear_matrix(kSteps, kPair<T>, Rows<T>{last, kPair<T>});
    copy_matrix(b.from(0, whole), kSteps, columns - whole, Rows<T>{last, kPair<T>});
  }
  for (std::int64_t c = 0; c < columns; c += kPair<T>) {
    const T* run = c < whole ? b.data + c : last;
    const std::int64_t stride = c < whole ? b.row_stride : kPair<T>;
    const std::int64_t ahead = ahead_row * b.row_stride + ahead_column;
    Vec<T> steps[2 * kSteps];
#pragma GCC unroll 8
    for (int i = 0; i < kSteps; ++i, run += stride) {
      asm("" : "+r"(run));  // or the compiler keeps an address for each run, and spills them
      steps[2 * i] = load(run);
      steps[2 * i + 1] = load(run + kWidth);
      if (!fetches_ahead) continue;
      for (std::int64_t line = 0; line < kPair<T>; line += kLine) prefetch(b.data, ahead + i * kPair<T> + line);
    }
    for (ahead_column += kSteps * kPair<T>; ahead_column >= columns; ahead_column -= columns) ++ahead_row;
    advance_rows<kSteps>(factors, steps, rows, chains + c * rows);
  }
}

// Writes `part` in whole vectors and past the caches. Where cores share no cache, overwriting a line that another has
// read takes ten times as long.
template <class T>
void compute_part(Matrix<T> a, Matrix<T> b, ProductSize size, bool fetches_ahead, T* chains, Rows<T> part) {
  const auto [rows, columns, depth] = size;
  std::fill_n(chains, rows * round_up(columns, kPair<T>), T{0});
  std::int64_t k = 0;
  for (; k + kSweepSteps <= depth; k += kSweepSteps)
    sweep<kSweepSteps>(a.from(0, k), b.from(k, 0), rows, columns, fetches_ahead, chains);
  for (; k < depth; ++k) sweep<1>(a.from(0, k), b.from(k, 0), rows, columns, fetches_ahead, chains);
  for (std::int64_t r = 0; r < rows; ++r) {
    for (std::int64_t c = 0; c < columns; c += kVectorWidth<T>) {
      const std::int64_t within = c % kPair<T>;
      store_uncached(load(chains + (c - within) * rows + r * kPair<T> + within), part.at(r, c));
    }
  }
  finish_uncached_stores();
}

}  // namespace

template <class Stored>
bool ThinProduct<Stored>::suits(ProductSize size, Matrix<Stored> b) {
  if (size.columns < 2 * kPiece<T> || size.depth < kMatmulChunk / 4 || std::is_same_v<Stored, Float16>) return false;
  if (b.column_stride != 1) return b.row_stride == 1 && size.rows <= kMostTransposingRows;
  // Chains in registers are faster while `b` stays in the second-level caches.
  constexpr std::int64_t kCached = (1 << 20) / sizeof(T);
  return !Half<Stored> && size.rows <= kMaxThinRows && size.depth * size.columns > kCached;
}

template <class Stored>
ThinProduct<Stored>::ThinProduct(ProductSize size, Matrix<Stored> a, Matrix<Stored> b, int threads)
    : size_(size), a_(a), b_(b), threads_(threads_for_product<T>(1, size, threads)) {}

template <class Stored>
std::int64_t ThinProduct<Stored>::workspace_bytes() const {
  if (b_.column_stride != 1) return size_.rows * size_.depth * std::int64_t{sizeof(T)} + most_column_tasks();
  return (parts_size() + threads_ * kChainScratch<T>)*std::int64_t{sizeof(T)};
}

template <class Stored>
void ThinProduct<Stored>::run(T* result, const Launch& launch, Reuse reuse) const {
  if (b_.column_stride != 1) return run_by_columns({result, size_.columns}, launch, reuse);
  T* parts = reinterpret_cast<T*>(launch.workspace);
  compute_chunks(parts);
  add_chunks(parts, {result, size_.columns}, launch.epilogue);
}

// Pairs of bfloat16 come first, and leave to the fmas the tasks whose bits they could change.
template <class Stored>
void ThinProduct<Stored>::run_by_columns(Rows<T> result, const Launch& launch, Reuse reuse) const {
  T* const left = reinterpret_cast<T*>(launch.workspace);
  const std::int64_t width = round_up(ceil_div(size_.columns, most_column_tasks()), 2 * kVectorWidth<T>);
  const std::int64_t tasks = ceil_div(size_.columns, width);
  const auto columns_of = [&](std::int64_t task) { return std::min(width, size_.columns - task * width); };
  const auto finish = [&](std::int64_t task, int worker) {
    if (launch.epilogue != nullptr)
      (*launch.epilogue)(region_of(task * width, columns_of(task), size_.rows, result.stride), worker);
  };
  bool* is_left = nullptr;
  if constexpr (std::is_same_v<Stored, BFloat16>) {
    if (PairRows::suits(a_, b_, size_)) {
      is_left = reinterpret_cast<bool*>(left + size_.rows * size_.depth);
      std::fill_n(is_left, tasks, false);
      const PairRows pairs(a_, size_.rows, size_.depth, left);
      run_tasks(threads_, tasks, [&](std::int64_t task, int worker) {
        if (pairs.try_columns(b_.at(0, task * width), columns_of(task), result.from(0, task * width), reuse))
          return finish(task, worker);
        is_left[task] = true;
      });
      if (std::find(is_left, is_left + tasks, true) == is_left + tasks) return;
    }
  }
  widen_left(left);
  run_tasks(threads_, tasks, [&](std::int64_t task, int worker) {
    if (is_left != nullptr && !is_left[task]) return;
    if constexpr (!std::is_same_v<Stored, Float16>) {
      multiply_columns_transposing(left, b_.from(0, task * width), {size_.rows, columns_of(task), size_.depth},
                                   result.from(0, task * width), reuse);
    }
    finish(task, worker);
  });
}

// With its columns end to end.
template <class Stored>
void ThinProduct<Stored>::widen_left(T* left) const {
  if (size_.rows == 1) return copy_matrix(a_, 1, size_.depth, Rows<T>{left, size_.depth});
  for (std::int64_t r = 0; r < size_.rows; ++r) {
    const Matrix<Stored> row = a_.from(r, 0);
    for (std::int64_t k = 0; k < size_.depth; ++k) left[k * size_.rows + r] = convert<T>(*row.at(0, k));
  }
}

// Each thread gets whole chunks, which are runs of memory, and then an equal share of the chunks that are left over.
template <class Stored>
void ThinProduct<Stored>::compute_chunks(T* parts) const {
  const std::int64_t pieces = ceil_div(size_.columns, kPiece<T>);
  const std::int64_t each = size_.depth / kMatmulChunk / threads_;
  const std::int64_t shared = each * threads_ * pieces;
  const std::int64_t left = chunks() * pieces - shared;
  run_tasks(threads_, (each + 1) * threads_, [&](std::int64_t task, int worker) {
    T* scratch = parts + parts_size() + worker * kChainScratch<T>;
    const std::int64_t share = task / (each + 1);
    if (const std::int64_t chunk = task - share; task % (each + 1) < each) {
      compute_pieces(chunk * pieces, (chunk + 1) * pieces, parts, scratch);
    } else {
      compute_pieces(shared + left * share / threads_, shared + left * (share + 1) / threads_, parts, scratch);
    }
  });
}

// Pieces are numbered through all the chunks.
template <class Stored>
void ThinProduct<Stored>::compute_pieces(std::int64_t begin, std::int64_t end, T* parts, T* scratch) const {
  const std::int64_t pieces = ceil_div(size_.columns, kPiece<T>);
  // A smaller operand may be in the last cache, where the processor's own prefetcher does better alone.
  constexpr std::int64_t kNeverCached = (24 << 20) / sizeof(T);
  [[maybe_unused]] const bool fetches_ahead = size_.depth * size_.columns > kNeverCached;
  while (begin < end) {
    const std::int64_t chunk = begin / pieces;
    const std::int64_t count = std::min({end - begin, pieces - begin % pieces, kMaxPieces / size_.rows});
    const std::int64_t column = begin % pieces * kPiece<T>;
    const std::int64_t k = chunk * kMatmulChunk;
    [[maybe_unused]] const ProductSize size{size_.rows, std::min(count * kPiece<T>, size_.columns - column),
                                            std::min(kMatmulChunk, size_.depth - k)};
    if constexpr (!Half<Stored>) {
      compute_part(a_.from(0, k), b_.from(k, column), size, fetches_ahead, scratch,
                   Rows<T>{parts, part_stride()}.from(chunk * size_.rows, column));
    }
    begin += count;
  }
}

template <class Stored>
void ThinProduct<Stored>::add_chunks(const T* parts, Rows<T> result, const Epilogue* epilogue) const {
  constexpr std::int64_t kAddsPerTask = 32768;
  const std::int64_t width = round_up(ceil_div(kAddsPerTask, chunks() * size_.rows), kPiece<T>);
  run_tasks(threads_, ceil_div(size_.columns, width), [&](std::int64_t task, int worker) {
    const std::int64_t column = task * width;
    const std::int64_t length = std::min(width, size_.columns - column);
    for (std::int64_t r = 0; r < size_.rows; ++r) {
      add_in_order(parts + r * part_stride() + column, chunks(), size_.rows * part_stride(), length, /*fresh=*/true,
                   result.at(r, column));
    }
    if (epilogue != nullptr) (*epilogue)(region_of(column, length, size_.rows, result.stride), worker);
  });
}

template class ThinProduct<Float16>;
template class ThinProduct<BFloat16>;
template class ThinProduct<float>;
template class ThinProduct<double>;

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
