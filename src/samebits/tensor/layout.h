#pragma once

#include <cstdint>
#include <optional>

#include "samebits/core/shape.h"

namespace samebits {

// Where a tensor's elements lie among its storage's, as in PyTorch.
struct Layout {
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;

  static Layout contiguous(const Shape& shape) { return {shape, contiguous_strides(shape), 0}; }

  bool is_contiguous() const { return samebits::is_contiguous(shape, strides); }
  // Whether expansion made several elements one.
  bool overlaps_itself() const;
  Layout permuted(const Shape& order) const;
  Layout broadcast_to(const Shape& target) const { return {target, broadcast_strides(shape, strides, target), offset}; }
  // The same elements in `target`, which has as many, if strides can express that.
  std::optional<Layout> reshaped(const Shape& target) const;
  // Of complex numbers, where their parts lie among real ones: it has a last dimension of 2.
  Layout as_pairs() const;
  // The dimensions from the largest stride to the smallest. Those of size 1 keep their places.
  Shape memory_order() const;
};

Shape inverse_permutation(const Shape& order);

}  // namespace samebits
