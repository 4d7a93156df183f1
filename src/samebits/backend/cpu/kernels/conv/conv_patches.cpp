#include "samebits/backend/cpu/kernels/conv/conv_patches.h"

#include <algorithm>

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
namespace {

// Clears the positions outside the rectangle `rows` x `columns` of a plane that is `width` wide.
template <class T>
void clear_border(IndexRange rows, IndexRange columns, std::int64_t width, std::int64_t channels, IndexRange positions,
                  Rows<T> to) {
  const auto place = [&](std::int64_t row) {
    return std::clamp<std::int64_t>(row * width - positions.first, 0, positions.count);
  };
  const std::int64_t top = place(rows.first);
  const std::int64_t bottom = place(rows.end());
  clear_matrix(channels, top, to);
  clear_matrix(channels, positions.count - bottom, to.from(0, bottom));
  // The columns to the right of one row and those to the left of the next are consecutive.
  for (std::int64_t column = columns.end(); column < width + columns.first; ++column) {
    const std::int64_t first = (column + width - positions.first % width) % width;
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      T* row = to.at(channel);
      for (std::int64_t i = first; i < bottom; i += width) row[i] = T{0};
    }
  }
}

}  // namespace

// Along one axis and for one tap: position `first + i * step` reads at `offset + i * stride`, for each i below `count`.
template <class T>
struct Patches<T>::AxisReads {
  std::int64_t first;
  std::int64_t step;
  std::int64_t count;
  std::int64_t offset;
  std::int64_t stride;
};

template <class T>
typename Patches<T>::AxisReads Patches<T>::reads(std::size_t axis, std::int64_t tap) const {
  const std::int64_t origin = tap * window_.dilation[axis] - window_.padding[axis];
  const std::int64_t step = window_.stride[axis];
  const std::int64_t size = images_.shape[2 + axis];
  const std::int64_t stride = images_.strides[2 + axis];
  if (backwards_) {
    const IndexRange outputs = steps_within(origin, step, size, 0, plane_[axis]);
    return {origin + outputs.first * step, step, outputs.count, outputs.first * stride, stride};
  }
  const IndexRange outputs = steps_within(origin, step, plane_[axis], 0, size);
  return {outputs.first, 1, outputs.count, (origin + outputs.first * step) * stride, step * stride};
}

template <class T>
void Patches<T>::gather(std::int64_t image, IndexRange channels, std::int64_t tap, IndexRange positions,
                        Rows<T> to) const {
  const AxisReads rows = reads(0, tap / window_.size[1]);
  const AxisReads columns = reads(1, tap % window_.size[1]);
  const bool empty = rows.count == 0 || columns.count == 0;
  const bool spread = rows.step != 1 || columns.step != 1;
  if (empty || spread) clear_matrix(channels.count, positions.count, to);
  if (empty) return;

  const std::int64_t width = plane_[1];
  const T* corner = images_.as<const T>() + image * images_.strides[0] + channels.first * images_.strides[1] +
                    rows.offset + columns.offset;
  // Copies the run of `count` reads that starts at row i of the rectangle, as far as it lies among the positions.
  const auto copy_run = [&](std::int64_t i, std::int64_t count) {
    const std::int64_t origin = (rows.first + i * rows.step) * width + columns.first - positions.first;
    const IndexRange run = steps_within(origin, columns.step, count, 0, positions.count);
    if (run.count == 0) return;
    const Matrix<T> from{corner + i * rows.stride + run.first * columns.stride, images_.strides[1], columns.stride};
    const Rows<T> target = to.from(0, origin + run.first * columns.step);
    if (columns.step == 1) return copy_matrix(from, channels.count, run.count, target);
    for (std::int64_t channel = 0; channel < channels.count; ++channel) {
      for (std::int64_t j = 0; j < run.count; ++j) *target.at(channel, j * columns.step) = *from.at(channel, j);
    }
  };

  if (!spread && rows.stride == width * columns.stride) {
    // Both planes are equally wide, so all rows are one run. What it brings along between them is cleared below.
    copy_run(0, (rows.count - 1) * width + columns.count);
  } else {
    const IndexRange touched =
        steps_within(rows.first, rows.step, rows.count, positions.first / width, ceil_div(positions.end(), width));
    for (std::int64_t i = touched.first; i < touched.end(); ++i) copy_run(i, columns.count);
  }
  if (!spread)
    clear_border({rows.first, rows.count}, {columns.first, columns.count}, width, channels.count, positions, to);
}

template <class T>
Lookahead Patches<T>::lookahead(std::int64_t image, IndexRange channels, IndexRange positions) const {
  const ShapeView strides = images_.strides;
  if (strides[3] != 1 || strides[2] != images_.shape[3]) return {};
  const std::int64_t area = images_.shape[2] * images_.shape[3];
  const double ratio = static_cast<double>(area) / static_cast<double>(this->positions());
  const auto place = [&](std::int64_t position, std::int64_t rows) {
    return std::clamp<std::int64_t>(
        static_cast<std::int64_t>(static_cast<double>(position) * ratio) + rows * strides[2], 0, area);
  };
  const std::int64_t first = place(positions.first, -window_.padding[0]);
  const std::int64_t end = place(positions.end(), window_.extent(0) - 1 - window_.padding[0]);
  return {Matrix<T>{images_.as<const T>() + image * strides[0], strides[1], 1}.from(channels.first, first),
          channels.count, end - first};
}

template class Patches<float>;
template class Patches<double>;

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
