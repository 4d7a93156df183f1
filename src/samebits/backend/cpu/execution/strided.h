#pragma once

// Walking and copying strided arrays. Nothing here allocates.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "samebits/core/array_ref.h"

namespace samebits::cpu {

// The same rectangle in each of N arrays: `rows` x `columns` positions from the row-major `position` on.
template <std::size_t N>
struct Block {
  std::int64_t position;
  std::int64_t rows;
  std::int64_t columns;
  std::array<std::int64_t, N> offset;
  std::array<std::int64_t, N> row_stride;
  std::array<std::int64_t, N> column_stride;
};

// One shape that N arrays share, with the dimensions merged that step as one in all of them.
template <std::size_t N>
class Walk {
 public:
  Walk(ShapeView shape, const std::array<ShapeView, N>& strides) {
    for (std::size_t d = shape.size(); d-- > 0;) {
      if (shape[d] == 1) continue;
      bool merges = rank_ > 0;
      for (std::size_t i = 0; merges && i < N; ++i) {
        merges = strides[i][d] == dims_[rank_ - 1].stride[i] * dims_[rank_ - 1].size;
      }
      if (merges) {
        dims_[rank_ - 1].size *= shape[d];
        continue;
      }
      dims_[rank_].size = shape[d];
      for (std::size_t i = 0; i < N; ++i) dims_[rank_].stride[i] = strides[i][d];
      ++rank_;
    }
    while (rank_ < 2) dims_[rank_++] = {1, {}};
  }

  // Calls `visit(block)` on blocks that cover the positions [begin, end), in order.
  template <class Visit>
  void for_each_block(std::int64_t begin, std::int64_t end, const Visit& visit) const {
    if (begin >= end) return;
    Block<N> block{begin, 0, 0, {}, dims_[1].stride, dims_[0].stride};
    std::array<std::int64_t, kMaxRank> index;
    const auto move = [&](std::size_t d, std::int64_t steps) {
      index[d] += steps;
      for (std::size_t i = 0; i < N; ++i) block.offset[i] += steps * dims_[d].stride[i];
    };
    index[0] = index[1] = 0;
    for (std::size_t d = 0; d < rank_; ++d) {
      index[d] = 0;
      if (begin == 0) continue;
      move(d, begin % dims_[d].size);
      begin /= dims_[d].size;
    }
    const std::int64_t width = dims_[0].size;
    while (block.position < end) {
      const std::int64_t left = end - block.position;
      const bool whole_rows = index[0] == 0 && left >= width;
      block.columns = std::min(width - index[0], left);
      block.rows = whole_rows ? dims_[1].size - index[1] : 1;
      if (block.rows * block.columns > left) block.rows = left / width;
      visit(block);
      block.position += block.rows * block.columns;
      move(0, -index[0]);
      move(1, block.rows);
      for (std::size_t d = 1; d + 1 < rank_ && index[d] == dims_[d].size; ++d) {
        move(d, -index[d]);
        move(d + 1, 1);
      }
    }
  }

 private:
  struct Dim {
    std::int64_t size;
    std::array<std::int64_t, N> stride;
  };

  std::array<Dim, kMaxRank> dims_;  // innermost first
  std::size_t rank_ = 0;
};

// Sizes or strides that can be edited without allocating.
class LocalShape {
 public:
  explicit LocalShape(ShapeView values) : size_(values.size()) {
    std::copy(values.begin(), values.end(), values_.begin());
  }
  std::int64_t& operator[](std::size_t d) { return values_[d]; }
  ShapeView view() const { return {values_.data(), size_}; }

 private:
  std::array<std::int64_t, kMaxRank> values_;
  std::size_t size_;
};

inline std::int64_t width_of(DType dtype) { return static_cast<std::int64_t>(size_of(dtype)); }

// Calls `visitor` with a zero of the unsigned type as wide as `dtype`, for code that only moves elements.
template <class Visitor>
void visit_width(DType dtype, const Visitor& visitor) {
  switch (size_of(dtype)) {
    case 1:
      return visitor(std::uint8_t{});
    case 2:
      return visitor(std::uint16_t{});
    case 4:
      return visitor(std::uint32_t{});
    default:
      return visitor(std::uint64_t{});
  }
}

// Writes the elements [begin, begin + count) of `from`, in row-major order, to consecutive memory.
void read_elements(const ArrayRef& from, std::int64_t begin, std::int64_t count, std::byte* to);

// Copies all of `from` to an array of the same shape.
void copy_array(const ArrayRef& from, std::byte* to, ShapeView to_strides, int threads);

}  // namespace samebits::cpu
