#include "samebits/backend/cpu/kernels/images/driver/images.h"

#include "samebits/backend/cpu/execution/strided.h"
#include "samebits/plan/kernel_extras.h"

namespace samebits::cpu {

Images::Images(const ArrayRef& array)
    : data(array.data),
      dtype(array.dtype),
      shape{array.shape[0], array.shape[1], array.shape[2], array.shape[3]},
      strides{array.strides[0], array.strides[1], array.strides[2], array.strides[3]} {}

Images Images::result_of(const KernelCall& call) {
  const ShapeView shape = plan::channels_last_shape(call.attrs);
  if (shape.empty()) return Images(call.output);
  const PerAxis strides{numel(shape.last(3)), 1, shape[3] * shape[1], shape[1]};
  return Images({call.output.data, call.output.dtype, shape, strides});
}

bool Images::is_dense() const {
  std::array<std::size_t, 4> order{0, 1, 2, 3};
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return strides[a] < strides[b]; });
  std::int64_t covered = 1;
  for (const std::size_t axis : order) {
    if (shape[axis] > 1 && strides[axis] != covered) return false;
    covered *= shape[axis];
  }
  return true;
}

void Images::report(const Box& box, const Epilogue* epilogue, int worker) const {
  if (epilogue == nullptr) return;
  const std::int64_t origin = offset_of(box);
  if (box.channels.count == shape[1] && box.rows.count == shape[2] && box.columns.count == shape[3]) {
    return (*epilogue)({origin, numel(box.shape())}, worker);
  }
  const std::int64_t rows = box.columns.count == shape[3] ? box.rows.count : 1;  // that are one run of positions
  const std::int64_t positions = rows * box.columns.count;
  Region region = has_channels_last() ? Region{0, box.channels.count, positions, shape[1]}
                                      : Region{0, positions, box.channels.count, area()};
  if (region.length == region.stride) region = {0, region.rows * region.length};
  for (std::int64_t image = 0; image < box.images.count; ++image) {
    for (std::int64_t row = 0; row < box.rows.count; row += rows) {
      region.begin = origin + image * strides[0] + row * strides[2];
      (*epilogue)(region, worker);
    }
  }
}

void Prefetcher::add(const Images& images, const Box& box) {
  const PerAxis& strides = images.strides;
  const bool rows_follow = box.rows.count == 1 || strides[2] == images.shape[3] * strides[3];
  const bool has_runs = images.has_channels_last() ? strides[3] >= 0 : strides[3] == 1 && strides[1] >= 0;
  if (!rows_follow || !has_runs || numel(box.shape()) == 0) return;

  const std::int64_t width = width_of(images.dtype);
  const std::int64_t positions = (box.rows.count - 1) * images.shape[3] + box.columns.count;
  Runs runs = images.has_channels_last() ? Runs{0, 0, box.channels.count * width, strides[3] * width, positions}
                                         : Runs{0, 0, positions * width, strides[1] * width, box.channels.count};
  std::int64_t repeats = box.images.count;
  if (runs.left == 1 || runs.stride < runs.length + kLine) {
    runs = {0, 0, (runs.left - 1) * runs.stride + runs.length, strides[0] * width, repeats};
    repeats = 1;
  }
  for (std::int64_t image = 0; image < repeats && count_ < ranges_.size(); ++image) {
    const std::intptr_t begin =
        reinterpret_cast<std::intptr_t>(images.data) + (images.offset_of(box) + image * strides[0]) * width;
    runs.line = begin & -kLine;
    runs.end = begin + runs.length;
    ranges_[count_++] = runs;
    lines_ += runs.left * (runs.length / kLine + 1);
  }
}

void Prefetcher::spread_over(std::int64_t calls) {
  // Asking for more at once than the processor can have under way would only stall the loop.
  constexpr std::int64_t kMostAtOnce = 64;
  pace_ = std::min(kMostAtOnce, ceil_div(lines_ + lines_ / 8, std::max<std::int64_t>(calls, 1)));
}

}  // namespace samebits::cpu
