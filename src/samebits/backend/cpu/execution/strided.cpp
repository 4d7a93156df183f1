#include "samebits/backend/cpu/execution/strided.h"

#include <cstring>

#include "samebits/backend/cpu/execution/parallel.h"

namespace samebits::cpu {
namespace {

// Below this many bytes a loop beats a call to memcpy.
constexpr std::int64_t kShortRunBytes = 32;
constexpr std::int64_t kLargestWindow = 16;

template <class T>
struct Matrix {
  T* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  T* at(std::int64_t row, std::int64_t column) const { return data + row * row_stride + column * column_stride; }
  Matrix from(std::int64_t row, std::int64_t column) const { return {at(row, column), row_stride, column_stride}; }
};

template <class T>
void copy_plainly(Matrix<const T> from, Matrix<T> to, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) *to.at(row, column) = *from.at(row, column);
  }
}

// Four by four elements, whose columns are consecutive in `from` and whose rows are in `to`.
template <class T>
void transpose_square(Matrix<const T> from, Matrix<T> to) {
  if constexpr (sizeof(T) == 4) {
    // Every supported processor has 16-byte vectors, and wider ones would only wait for memory.
    using Four [[gnu::vector_size(16)]] = std::uint32_t;
    Four lines[4];
    for (int i = 0; i < 4; ++i) std::memcpy(&lines[i], from.at(0, i), sizeof(Four));
    for (int round = 0; round < 2; ++round) {
      const Four a = lines[0];
      const Four b = lines[1];
      lines[0] = __builtin_shufflevector(a, lines[2], 0, 4, 1, 5);
      lines[1] = __builtin_shufflevector(a, lines[2], 2, 6, 3, 7);
      lines[2] = __builtin_shufflevector(b, lines[3], 0, 4, 1, 5);
      lines[3] = __builtin_shufflevector(b, lines[3], 2, 6, 3, 7);
    }
    for (int i = 0; i < 4; ++i) std::memcpy(to.at(i, 0), &lines[i], sizeof(Four));
  } else {
    copy_plainly(from, to, 4, 4);
  }
}

// Works through bands of rows, so that each cache line of `from` is used up while it is at hand.
template <class T>
void transpose(Matrix<const T> from, Matrix<T> to, std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t kBand = 16;
  const std::int64_t square_rows = rows / 4 * 4;
  const std::int64_t square_columns = columns / 4 * 4;
  for (std::int64_t top = 0; top < square_rows; top += kBand) {
    const std::int64_t bottom = std::min(top + kBand, square_rows);
    for (std::int64_t left = 0; left < square_columns; left += kBand) {
      const std::int64_t right = std::min(left + kBand, square_columns);
      for (std::int64_t column = right; column < std::min(right + kBand, columns); ++column) {
        __builtin_prefetch(from.at(top, column));
      }
      for (std::int64_t row = top; row < bottom; row += 4) {
        for (std::int64_t column = left; column < right; column += 4) {
          transpose_square(from.from(row, column), to.from(row, column));
        }
      }
    }
  }
  copy_plainly(from.from(0, square_columns), to.from(0, square_columns), square_rows, columns - square_columns);
  copy_plainly(from.from(square_rows, 0), to.from(square_rows, 0), rows - square_rows, columns);
}

template <class T>
void copy_matrix(Matrix<const T> from, Matrix<T> to, std::int64_t rows, std::int64_t columns) {
  const std::int64_t run_bytes = columns * std::int64_t{sizeof(T)};
  const bool long_runs = to.column_stride == 1 && run_bytes >= kShortRunBytes;
  if (long_runs && from.column_stride == 1) {
    for (std::int64_t row = 0; row < rows; ++row) std::memcpy(to.at(row, 0), from.at(row, 0), run_bytes);
  } else if (long_runs && from.column_stride == 0) {
    for (std::int64_t row = 0; row < rows; ++row) std::fill_n(to.at(row, 0), columns, T{*from.at(row, 0)});
  } else if (to.column_stride == 1 && from.row_stride == 1) {
    transpose(from, to, rows, columns);
  } else {
    copy_plainly(from, to, rows, columns);
  }
}

template <class T, std::size_t N>
Matrix<T> matrix_of(const Block<N>& block, std::size_t array, std::byte* data) {
  return {reinterpret_cast<T*>(data) + block.offset[array], block.row_stride[array], block.column_stride[array]};
}

void read_blocks(const ArrayRef& from, std::int64_t begin, std::int64_t count, std::byte* to) {
  const Walk<1> walk(from.shape, {from.strides});
  visit_width(from.dtype, [&]<class T>(T) {
    walk.for_each_block(begin, begin + count, [&](const Block<1>& block) {
      const Matrix<T> target{reinterpret_cast<T*>(to) + (block.position - begin), block.columns, 1};
      copy_matrix(matrix_of<const T>(block, 0, from.data), target, block.rows, block.columns);
    });
  });
}

// For arrays whose last two dimensions are tiny, as a pooling window is. Reads `count` whole windows from `first` on.
template <class T>
void read_windows(const ArrayRef& from, std::int64_t first, std::int64_t count, T* to) {
  const std::size_t outer = from.shape.size() - 2;
  std::array<std::int64_t, kLargestWindow> taps;
  const std::int64_t area = numel(from.shape.last(2));
  for (std::int64_t i = 0; i < area; ++i) taps[i] = offset_of(i, from.shape.last(2), from.strides.last(2));
  const Walk<1> walk(from.shape.first(outer), {from.strides});
  walk.for_each_block(first, first + count, [&](const Block<1>& block) {
    const Matrix<const T> corners = matrix_of<const T>(block, 0, from.data);
    for (std::int64_t i = 0; i < area; ++i) {
      const Matrix<T> target{to + (block.position - first) * area + i, block.columns * area, area};
      copy_plainly<T>({corners.data + taps[i], corners.row_stride, corners.column_stride}, target, block.rows,
                      block.columns);
    }
  });
}

}  // namespace

void read_elements(const ArrayRef& from, std::int64_t begin, std::int64_t count, std::byte* to) {
  const std::int64_t area = from.shape.size() > 2 ? numel(from.shape.last(2)) : 0;
  if (area == 0 || area > kLargestWindow || count < 4 * area) return read_blocks(from, begin, count, to);
  const std::int64_t first = ceil_div(begin, area);
  const std::int64_t windows = (begin + count) / area - first;
  const std::int64_t head = first * area - begin;
  const std::int64_t done = head + windows * area;
  read_blocks(from, begin, head, to);
  visit_width(from.dtype, [&]<class T>(T) { read_windows(from, first, windows, reinterpret_cast<T*>(to) + head); });
  read_blocks(from, begin + done, count - done, to + done * width_of(from.dtype));
}

void copy_array(const ArrayRef& from, std::byte* to, ShapeView to_strides, int threads) {
  const Walk<2> walk(from.shape, {from.strides, to_strides});
  for_each_range(
      numel(from.shape), grain_for(2 * kMemoryCost), threads, [&](std::int64_t begin, std::int64_t end, int) {
        visit_width(from.dtype, [&]<class T>(T) {
          walk.for_each_block(begin, end, [&](const Block<2>& block) {
            copy_matrix(matrix_of<const T>(block, 0, from.data), matrix_of<T>(block, 1, to), block.rows, block.columns);
          });
        });
      });
}

}  // namespace samebits::cpu
