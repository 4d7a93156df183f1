#include "samebits/backend/cpu/kernels/matmul/matmul_chunked.h"

#include <algorithm>

#include "samebits/backend/cpu/kernels/reduce/fold.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

using graph::kChainChunk;

template <class T>
SAMEBITS_INLINE std::int64_t count_nonzero(Vec<T> values) {
#if SAMEBITS_HIGHWAY
  return static_cast<std::int64_t>(hn::CountTrue(Tag<T>(), (values != T{0}).raw));
#else
  return values != T{0} ? 1 : 0;
#endif
}

// These two carry each row's count on over `depth` steps. They set its entry of `ends` to the number of steps after
// which its chunk ends, or to 0 if it goes on. Counts and ends are small integers, kept as T to share the weights'
// lanes.

template <class T>
void find_ends_along_rows(Matrix<T> weights, std::int64_t rows, std::int64_t depth, T* counts, T* ends) {
  for (std::int64_t r = 0; r < rows; ++r) {
    const T* const row = weights.at(r, 0);
    auto count = static_cast<std::int64_t>(counts[r]);
    std::int64_t end = 0;
    for_each_vector<T>(depth, [&](auto at) {
      const std::int64_t found = count_nonzero<T>(at.read(row));
      if (count + found >= kChainChunk) {
        end = at.index;
        for (std::int64_t missing = kChainChunk - count; missing > 0; ++end) missing -= row[end] != T{0} ? 1 : 0;
        count -= kChainChunk;
      }
      count += found;
    });
    counts[r] = static_cast<T>(count);
    ends[r] = static_cast<T>(end);
  }
}

template <class T>
void find_ends_along_columns(Matrix<T> weights, std::int64_t rows, std::int64_t depth, T* counts, T* ends) {
  constexpr auto kFull = static_cast<T>(kChainChunk);
  for_each_vector<T>(rows, [&](auto at) {
    Vec<T> count = at.read(counts);
    Vec<T> end = splat(T{1});
    for (std::int64_t k = 0; k < depth; ++k) {
      count += select(at.read(weights.at(0, k)) != T{0}, T{1}, T{0});
      end += select(count < kFull, T{1}, T{0});
    }
    at.write(select(count < kFull, T{0}, end), ends);
    at.write(select(count < kFull, count, count - kFull), counts);
  });
}

// The rows to multiply together: all that share the first one's end, and at least a register tile.
template <class T>
std::int64_t group_size(const T* ends, std::int64_t rows) {
  std::int64_t alike = 1;
  while (alike < rows && ends[alike] == ends[0]) ++alike;
  return std::min(std::max(alike, kTileRows), rows);
}

}  // namespace

template <class T>
void ChunkedSums<T>::start() const {
  std::fill_n(chains_.data, rows_ * chains_.stride, T{0});
  if (!memory_.is_needed) return;
  std::fill_n(memory_.totals, rows_ * chains_.stride, T{0});
  std::fill_n(memory_.counts, rows_, T{0});
}

template <class T>
void ChunkedSums<T>::extend(std::int64_t first_row, std::int64_t rows, std::int64_t depth, Matrix<T> weights,
                            const Matrix<std::uint8_t>* keep, Panels<T> terms, std::span<Lookahead> ahead) const {
  const auto multiply = [&](std::int64_t row, std::int64_t count, std::int64_t step, std::int64_t end) {
    const ProductSize size{count, chains_.stride, end - step};
    const Rows<T> chains = chains_.from(first_row + row, 0);
    if (keep != nullptr) {
      multiply_kept(weights.from(row, step), keep->from(row, step), terms.below(step), size, Join::Resume, chains);
    } else {
      multiply_panels(weights.from(row, step), terms.below(step), size, Join::Resume, chains, ahead);
    }
  };
  if (!memory_.is_needed) return multiply(0, rows, 0, depth);

  constexpr std::int64_t kBand = 16 * kTileRows;
  const auto find_ends = weights.column_stride == 1 ? find_ends_along_rows<T> : find_ends_along_columns<T>;
  for (std::int64_t top = 0; top < rows; top += kBand) {
    const std::int64_t band = std::min(kBand, rows - top);
    T ends[kBand];
    find_ends(weights.from(top, 0), band, depth, memory_.counts + first_row + top, ends);
    for (std::int64_t row = 0, group = 0; row < band; row += group) {
      group = group_size(ends + row, band - row);
      // A chain may pause at any step, so the whole group pauses wherever one of its rows ends a chunk.
      for (std::int64_t step = 0, pause = 0; step < depth; step = pause) {
        pause = depth;
        for (std::int64_t r = row; r < row + group; ++r) {
          if (const auto end = static_cast<std::int64_t>(ends[r]); end > step) pause = std::min(pause, end);
        }
        multiply(top + row, group, step, pause);
        for (std::int64_t r = row; r < row + group; ++r) {
          if (ends[r] == static_cast<T>(pause)) end_chunk(first_row + top + r);
        }
      }
    }
  }
}

template <class T>
void ChunkedSums<T>::end_chunk(std::int64_t row) const {
  T* const chain = chains_.at(row);
  T* const total = memory_.totals + row * chains_.stride;
  for_each_vector<T>(chains_.stride, [&](auto at) {
    at.write(at.read(total) + at.read(chain), total);
    at.write(zero<T>(), chain);
  });
}

template <class T>
void ChunkedSums<T>::finish() const {
  if (!memory_.is_needed) return;
  for_each_vector<T>(rows_ * chains_.stride,
                     [&](auto at) { at.write(at.read(memory_.totals) + at.read(chains_.data), chains_.data); });
}

template class ChunkedSums<float>;
template class ChunkedSums<double>;

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
