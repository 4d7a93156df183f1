#include "samebits/backend/cpu/kernels/conv/driver/weight_sum.h"

namespace samebits::cpu {
namespace {

bool has_even_planes(const Images& images) {
  return images.shape[2] == 1 || images.strides[2] == images.shape[3] * images.strides[3];
}

}  // namespace

WeightSum::WeightSum(const KernelCall& call)
    : window(graph::Window::from(call.attrs)),
      gradient(call.inputs[0]),
      input(call.inputs[1]),
      result(Images::result_of(call)),
      taps(numel(window.size)) {
  const bool reads_every_position = taps == 1 && window.stride == graph::Window::Pair{1, 1} && !has_padding();
  if (!reads_every_position || !has_even_planes(gradient) || !has_even_planes(input)) return;
  for (Images* images : {&gradient, &input}) {
    images->shape = {images->shape[0], images->shape[1], 1, images->area()};
  }
}

PaddedCopy::PaddedCopy(const WeightSum& sum, std::int64_t longest)
    : sum_(sum), has_long_rows_(sum.gradient.shape[3] > longest) {
  const PerAxis& shape = sum.gradient.shape;
  const std::int64_t rows = std::min(shape[0] * shape[2], (longest + shape[3] - 2) / shape[3] + 1);
  const std::int64_t pieces = has_long_rows_ ? rows : std::min(shape[0], (rows + shape[2] - 2) / shape[2] + 1);
  const std::int64_t stride = sum.window.stride[0];
  const std::int64_t extent = sum.window.extent(0);
  height_ = std::max(rows_read(rows), (rows - pieces) * stride + pieces * extent);
  width_ = (std::min(shape[3], longest) - 1) * sum.window.stride[1] + sum.window.extent(1);
}

template <class CornerOf>
Segment* PaddedCopy::list_segments_by(IndexRange run, Segment* next, const CornerOf& corner_of) const {
  const std::int64_t width = sum_.gradient.shape[3];
  std::int64_t done = 0;
  std::int64_t column = run.first % width;
  for_each_block(run, [&](std::int64_t image, IndexRange rows, std::int64_t first_column, std::int64_t top) {
    for (std::int64_t i = 0; i < rows.count; ++i, column = 0) {
      const IndexRange columns{column, std::min(width - column, run.count - done)};
      const std::int64_t corner = corner_of(image, rows.first + i, column, top + i * sum_.window.stride[0],
                                            (column - first_column) * sum_.window.stride[1]);
      *next++ = {done, rows.first + i, columns, corner};
      done += columns.count;
    }
  });
  return next;
}

Segment* PaddedCopy::list_segments(IndexRange run, const PerAxis& strides, Segment* next) const {
  return list_segments_by(run, next,
                          [&](std::int64_t /*image*/, std::int64_t /*row*/, std::int64_t /*column*/, std::int64_t top,
                              std::int64_t left) { return top * strides[2] + left * strides[3]; });
}

Segment* PaddedCopy::list_segments_in_place(IndexRange run, Segment* next) const {
  const PerAxis& strides = sum_.input.strides;
  const graph::Window& window = sum_.window;
  return list_segments_by(
      run, next,
      [&](std::int64_t image, std::int64_t row, std::int64_t column, std::int64_t /*top*/, std::int64_t /*left*/) {
        return image * strides[0] + (row * window.stride[0] - window.padding[0]) * strides[2] +
               (column * window.stride[1] - window.padding[1]) * strides[3];
      });
}

}  // namespace samebits::cpu
