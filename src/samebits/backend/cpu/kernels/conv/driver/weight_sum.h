#pragma once

// The sum of a ConvWeightGrad runs over the positions of all images in turn. This cuts a run of them into pieces that
// can be copied, and lays out a padded copy of the input that they read.

#include <algorithm>
#include <cstdint>

#include "samebits/backend/cpu/kernels/conv/driver/conv_shape.h"

namespace samebits::cpu {

struct WeightSum {
  // A window of one element that reads every position has no use for rows, and so its planes become one row.
  explicit WeightSum(const KernelCall& call);

  std::int64_t positions() const { return gradient.shape[0] * gradient.area(); }
  bool has_padding() const { return window.padding != graph::Window::Pair{0, 0}; }

  // Calls `visit(box, done)` on boxes of the gradient that hold the positions in order, `done` of which came before.
  template <class Visit>
  void for_each_box(IndexRange run, IndexRange channels, const Visit& visit) const {
    const std::int64_t height = gradient.shape[2];
    const std::int64_t width = gradient.shape[3];
    for (std::int64_t done = 0; done < run.count;) {
      const std::int64_t row = (run.first + done) / width;
      const std::int64_t column = run.first + done - row * width;
      const std::int64_t left = run.count - done;
      Box box{{row / height, 1}, channels, {row % height, 1}, {column, std::min(width - column, left)}};
      if (box.columns.count == width) box.rows.count = std::min(height - box.rows.first, left / width);
      if (box.columns.count == width && box.rows.count == height) box.images.count = left / gradient.area();
      visit(box, done);
      done += box.images.count * box.rows.count * box.columns.count;
    }
  }

  graph::Window window;
  Images gradient;
  Images input;
  Images result;
  std::int64_t taps;
};

// Positions that follow each other in one row of the gradient.
struct Segment {
  std::int64_t done;  // positions of the run that come before them
  std::int64_t row;   // in their plane
  IndexRange columns;
  std::int64_t corner;  // the offset of the first one's window, in the copy or in the input
};

// A copy is one tall image, with the padding as zeros, in which pieces of the input lie below each other.
class PaddedCopy {
 public:
  // For runs of at most `longest` positions.
  PaddedCopy(const WeightSum& sum, std::int64_t longest);

  std::int64_t height() const { return height_; }
  std::int64_t width() const { return width_; }

  // Calls `visit(box, top)` on the pieces that a run reads. A box may reach beyond the input into the padding, and
  // goes to the rows of the copy from `top` on. Returns the number of rows used.
  template <class Visit>
  std::int64_t for_each_piece(IndexRange run, IndexRange channels, const Visit& visit) const {
    const graph::Window& window = sum_.window;
    return for_each_block(run, [&](std::int64_t image, IndexRange rows, std::int64_t column, std::int64_t top) {
      visit(Box{{image, 1},
                channels,
                {rows.first * window.stride[0] - window.padding[0], rows_read(rows.count)},
                {column * window.stride[1] - window.padding[1], width_}},
            top);
    });
  }

  // Lists the run's segments with their corners in a copy of these strides, and returns their end.
  Segment* list_segments(IndexRange run, const PerAxis& strides, Segment* next) const;
  // The same with the corners in the input itself.
  Segment* list_segments_in_place(IndexRange run, Segment* next) const;

 private:
  std::int64_t rows_read(std::int64_t rows) const { return (rows - 1) * sum_.window.stride[0] + sum_.window.extent(0); }

  // A piece serves `rows` of one image from `column` on: whole rows, unless they are longer than a run.
  template <class Visit>
  std::int64_t for_each_block(IndexRange run, const Visit& visit) const {
    const std::int64_t height = sum_.gradient.shape[2];
    const std::int64_t width = sum_.gradient.shape[3];
    const std::int64_t end = (run.end() - 1) / width + 1;
    std::int64_t top = 0;
    for (std::int64_t row = run.first / width, count = 0; row < end; row += count, top += rows_read(count)) {
      count = has_long_rows_ ? 1 : std::min(end - row, height - row % height);
      const std::int64_t column = has_long_rows_ ? std::max<std::int64_t>(run.first - row * width, 0) : 0;
      visit(row / height, IndexRange{row % height, count}, column, top);
    }
    return top;
  }

  template <class CornerOf>
  Segment* list_segments_by(IndexRange run, Segment* next, const CornerOf& corner_of) const;

  const WeightSum& sum_;
  bool has_long_rows_;
  std::int64_t height_;
  std::int64_t width_;
};

}  // namespace samebits::cpu
