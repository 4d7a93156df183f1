// Cuts a convolution's planes into blocks, and locates what each position reads in a padded copy of the source.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "samebits/backend/cpu/kernels/conv/conv_patches.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Forwards and backwards are as for Patches.
struct PlaneAxis {
  PlaneAxis(const graph::Window& window, bool backwards, std::size_t axis, const ArrayRef& positions,
            const ArrayRef& source, std::int64_t most)
      : size(positions.shape[2 + axis]),
        source_size(source.shape[2 + axis]),
        step(backwards ? 1 : window.stride[axis]),
        phases(backwards ? window.stride[axis] : 1),
        origin(backwards ? window.padding[axis] : -window.padding[axis]),
        taps(window.size[axis]),
        tap_step(backwards ? -window.dilation[axis] : window.dilation[axis]),
        reach((window.size[axis] - 1) * tap_step),
        block_size(ceil_div(size, ceil_div(size, most))),
        blocks(ceil_div(size, block_size)) {}

  IndexRange block(std::int64_t index) const {
    return {index * block_size, std::min(block_size, size - index * block_size)};
  }

  // Where a position reads through a tap. That may be outside the source; if it is between two elements, nowhere.
  std::optional<std::int64_t> source(std::int64_t position, std::int64_t tap) const {
    const std::int64_t place = position * step + origin + tap * tap_step;
    if (phases == 1) return place;
    return place % phases == 0 ? std::optional(place / phases) : std::nullopt;
  }

  std::optional<std::int64_t> source_inside(std::int64_t position, std::int64_t tap) const {
    const std::int64_t place = source(position, tap).value_or(-1);
    return place >= 0 && place < source_size ? std::optional(place) : std::nullopt;
  }

  // Calls `visit(first, count)` on runs of positions, `phases` apart, that find the source through the same taps.
  template <class Visit>
  void for_each_alike(IndexRange positions, const Visit& visit) const {
    for (std::int64_t phase = 0; phase < std::min(phases, positions.count); ++phase) {
      for (std::int64_t first = positions.first + phase, count = 0; first < positions.end(); first += count * phases) {
        count = ceil_div(positions.end() - first, phases);
        for (std::int64_t tap = 0; tap < taps; ++tap) {
          const std::int64_t place = source(first, tap).value_or(source_size);
          if (place < source_size) count = std::min(count, ceil_div((place < 0 ? 0 : source_size) - place, step));
        }
        visit(first, count);
      }
    }
  }

  // Covers all that the positions read.
  IndexRange span(IndexRange positions) const {
    const std::int64_t lowest = positions.first * step + origin + std::min<std::int64_t>(reach, 0);
    return {lowest / phases - (lowest % phases < 0 ? 1 : 0), span_size(positions.count)};
  }
  std::int64_t span_size(std::int64_t count) const {
    return ceil_div((count - 1) * step + std::abs(reach), phases) + 1;
  }
  std::int64_t most_read() const { return std::min(span_size(block_size), source_size); }
  IndexRange inside(IndexRange span) const {
    const std::int64_t first = std::clamp<std::int64_t>(span.first, 0, source_size);
    return {first, std::clamp(span.end(), first, source_size) - first};
  }

  std::int64_t size;
  std::int64_t source_size;
  std::int64_t step;    // in the source, between neighbours of one phase
  std::int64_t phases;  // positions this far apart read through the same taps
  std::int64_t origin;
  std::int64_t taps;
  std::int64_t tap_step;
  std::int64_t reach;
  std::int64_t block_size;
  std::int64_t blocks;
};

struct PlaneBlock {
  IndexRange rows;
  IndexRange columns;
  IndexRange source_rows;     // those inside the source
  IndexRange source_columns;  // with the padding

  std::int64_t area() const { return rows.count * columns.count; }
};

// A block's copy of the source has the rows it reads, padded on either side, and then one row of zeros. Forwards, a
// block is whole rows or part of one, so the blocks take the positions in row-major order.
struct PlaneBlocks {
  // For planes of at least one position, in blocks of about `most`.
  PlaneBlocks(const graph::Window& window, bool backwards, const ArrayRef& positions, const ArrayRef& source,
              std::int64_t most)
      : columns(window, backwards, 1, positions, source, most),
        rows(window, backwards, 0, positions, source, most * columns.phases / columns.block_size),
        width(columns.span_size(columns.block_size)) {}

  std::int64_t count() const { return rows.blocks * columns.blocks; }
  std::int64_t block_area() const { return rows.block_size * columns.block_size; }
  std::int64_t copy_area() const { return (rows.most_read() + 1) * width; }

  PlaneBlock at(std::int64_t index) const {
    const IndexRange block_rows = rows.block(index / columns.blocks);
    const IndexRange block_columns = columns.block(index % columns.blocks);
    return {block_rows, block_columns, rows.inside(rows.span(block_rows)), columns.span(block_columns)};
  }

  // Offsets in the copy. Where a row or a column has none, the read is of zeros.
  std::int64_t zeros_offset(const PlaneBlock& block) const { return block.source_rows.count * width; }
  std::optional<std::int64_t> row_offset(const PlaneBlock& block, std::int64_t row, std::int64_t tap) const {
    const std::optional<std::int64_t> source = rows.source_inside(block.rows.first + row, tap);
    return source ? std::optional((*source - block.source_rows.first) * width) : std::nullopt;
  }
  std::optional<std::int64_t> column_offset(const PlaneBlock& block, std::int64_t column, std::int64_t tap) const {
    const std::optional<std::int64_t> source = columns.source(block.columns.first + column, tap);
    return source ? std::optional(*source - block.source_columns.first) : std::nullopt;
  }

  // Calls `copy(run, length, offset)` for each source row of the block, where `run` is [channel, column].
  template <class T, class Copy>
  void for_each_source_row(const PlaneBlock& block, const ArrayRef& source, std::int64_t image, std::int64_t channel,
                           const Copy& copy) const {
    const IndexRange inside = columns.inside(block.source_columns);
    for (std::int64_t r = 0; r < block.source_rows.count && inside.count > 0; ++r) {
      copy(row_of<T>(source, image, block.source_rows.first + r).from(channel, inside.first), inside.count,
           r * width + inside.first - block.source_columns.first);
    }
  }

  // [channel, column]
  template <class T>
  static Matrix<T> row_of(const ArrayRef& images, std::int64_t image, std::int64_t row) {
    return {images.as<const T>() + image * images.strides[0] + row * images.strides[2], images.strides[1],
            images.strides[3]};
  }

  // Of the block's first element in a plane of the contiguous result.
  std::int64_t position_of(const PlaneBlock& block, std::int64_t plane) const {
    return (plane * rows.size + block.rows.first) * columns.size + block.columns.first;
  }

  // Moves `sums`, which is [position, channel], into `planes` of the result, and reports them.
  template <class T>
  void finish(const PlaneBlock& block, Matrix<T> sums, IndexRange planes, T* result, const Epilogue* epilogue,
              int worker) const {
    const std::int64_t area = rows.size * columns.size;
    const std::int64_t runs = columns.blocks == 1 ? 1 : block.rows.count;
    const std::int64_t length = block.area() / runs;
    for (std::int64_t run = 0; run < runs; ++run) {
      const std::int64_t begin = position_of(block, planes.first) + run * columns.size;
      copy_matrix(sums.from(run * length, 0).transposed(), planes.count, length, Rows<T>{result + begin, area});
      if (epilogue != nullptr) (*epilogue)(region_of(begin, length, planes.count, area), worker);
    }
  }

  PlaneAxis columns;
  PlaneAxis rows;
  std::int64_t width;  // of the copy
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
