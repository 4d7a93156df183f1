// Cuts a convolution's planes into blocks, and finds what each position reads in the source.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "samebits/backend/cpu/kernels/conv/driver/conv_shape.h"

namespace samebits::cpu {

// Forwards, positions are a convolution's outputs and the source is its input. Backwards it is the other way round.
struct PlaneAxis {
  PlaneAxis(const ImageSum& sum, std::size_t axis, std::int64_t most)
      : size(sum.result.shape[2 + axis]),
        source_size(sum.source.shape[2 + axis]),
        step(sum.backwards ? 1 : sum.window.stride[axis]),
        phases(sum.backwards ? sum.window.stride[axis] : 1),
        origin(sum.backwards ? sum.window.padding[axis] : -sum.window.padding[axis]),
        taps(sum.window.size[axis]),
        tap_step(sum.backwards ? -sum.window.dilation[axis] : sum.window.dilation[axis]),
        reach((taps - 1) * tap_step),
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
  IndexRange source_rows;  // with the padding
  IndexRange source_columns;

  std::int64_t area() const { return rows.count * columns.count; }
};

struct PlaneBlocks {
  // For planes of at least one position, in blocks of about `most`.
  PlaneBlocks(const ImageSum& sum, std::int64_t most)
      : columns(sum, 1, most), rows(sum, 0, most * columns.phases / columns.block_size) {}

  std::int64_t count() const { return rows.blocks * columns.blocks; }
  std::int64_t block_area() const { return rows.block_size * columns.block_size; }

  PlaneBlock at(std::int64_t index) const {
    const IndexRange block_rows = rows.block(index / columns.blocks);
    const IndexRange block_columns = columns.block(index % columns.blocks);
    return {block_rows, block_columns, rows.span(block_rows), columns.span(block_columns)};
  }

  // What the block reads of the source, without the padding.
  Box source_box(const PlaneBlock& block, IndexRange images, IndexRange channels) const {
    return {images, channels, block.source_rows.within(rows.source_size),
            block.source_columns.within(columns.source_size)};
  }

  PlaneAxis columns;
  PlaneAxis rows;
};

}  // namespace samebits::cpu
