#pragma once

// Batches of images as the convolution and pooling kernels see them: in any layout, and in the type that they are
// stored in. A convolution's weight counts as one image for each output channel.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "samebits/backend/cpu/kernel.h"

namespace samebits::cpu {

struct IndexRange {
  std::int64_t first;
  std::int64_t count;

  std::int64_t end() const { return first + count; }
  // The part that lies in [0, size).
  IndexRange within(std::int64_t size) const {
    const std::int64_t begin = std::clamp<std::int64_t>(first, 0, size);
    return {begin, std::clamp(end(), begin, size) - begin};
  }
};

// One of `parts` ranges that cover [0, size) and differ in length by 1 at most.
inline IndexRange even_part(std::int64_t size, std::int64_t parts, std::int64_t part) {
  const std::int64_t first = size * part / parts;
  return {first, size * (part + 1) / parts - first};
}

// The i in [0, count) for which origin + i * step lies in [begin, end).
inline IndexRange steps_within(std::int64_t origin, std::int64_t step, std::int64_t count, std::int64_t begin,
                               std::int64_t end) {
  const auto steps_to = [&](std::int64_t place) {
    const std::int64_t distance = std::max<std::int64_t>(place - origin, 0);
    return std::min(count, step == 1 ? distance : ceil_div(distance, step));
  };
  const std::int64_t first = steps_to(begin);
  return {first, steps_to(end) - first};
}

// Something for each of the image, the channel, the row and the column.
using PerAxis = std::array<std::int64_t, 4>;

struct Box {
  IndexRange images;
  IndexRange channels;
  IndexRange rows;
  IndexRange columns;

  PerAxis shape() const { return {images.count, channels.count, rows.count, columns.count}; }
};

struct Images {
  explicit Images(const ArrayRef& array);
  // The result of a call that slides a window. The plan may have asked for it with its channels last.
  static Images result_of(const KernelCall& call);

  bool has_channels_last() const { return strides[1] == 1 && shape[1] > 1; }
  // Whether the elements fill one run of memory that starts at `data`, in whatever order.
  bool is_dense() const;
  std::int64_t area() const { return shape[2] * shape[3]; }
  // The part of a box that is not padding.
  Box inside(const Box& box) const {
    return {box.images, box.channels, box.rows.within(shape[2]), box.columns.within(shape[3])};
  }
  // Of the box's first element.
  std::int64_t offset_of(const Box& box) const {
    return box.images.first * strides[0] + box.channels.first * strides[1] + box.rows.first * strides[2] +
           box.columns.first * strides[3];
  }

  // For a result: tells the epilogue, if there is one, that the box is finished.
  void report(const Box& box, const Epilogue* epilogue, int worker) const;

  std::byte* data;
  DType dtype;
  PerAxis shape;
  PerAxis strides;
};

// Memory that a kernel will need next. Its inner loops ask for a few lines at a time, while they have other work.
class Prefetcher {
 public:
  // Ignores a box that does not consist of runs, and any that it has no room for.
  void add(const Images& images, const Box& box);
  // Sets the pace, so that all is fetched in somewhat fewer calls of `advance` than this.
  void spread_over(std::int64_t calls);

  [[gnu::always_inline]] void advance() {
    for (std::int64_t due = pace_; due > 0 && next_ < count_;) {
      Runs& runs = ranges_[next_];
      const std::intptr_t stop = std::min(runs.end, runs.line + due * kLine);
      std::intptr_t line = runs.line;
      for (; line < stop; line += kLine, --due) {
        __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      }
      runs.line = line;
      if (line < runs.end) return;
      runs.end += runs.stride;
      runs.line = (runs.end - runs.length) & -kLine;
      if (--runs.left == 0) ++next_;
    }
  }

 private:
  static constexpr std::intptr_t kLine = 64;
  // In bytes. The present run goes on from `line` to `end`.
  struct Runs {
    std::intptr_t line;
    std::intptr_t end;
    std::int64_t length;
    std::int64_t stride;
    std::int64_t left;
  };

  std::array<Runs, 32> ranges_;
  std::size_t count_ = 0;
  std::size_t next_ = 0;
  std::int64_t lines_ = 0;
  std::int64_t pace_ = 0;
};

}  // namespace samebits::cpu
