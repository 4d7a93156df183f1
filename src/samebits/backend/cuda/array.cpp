#include "samebits/backend/cuda/array.h"

#include <algorithm>

namespace samebits::cuda {

Array Array::slice(std::size_t axis, std::int64_t begin, std::int64_t count) const {
  Array part = *this;
  part.address.offset += begin * strides[axis] * static_cast<std::int64_t>(size_of(dtype()));
  part.shape[axis] = count;
  return part;
}

Array Array::with_last(std::size_t axis) const {
  Array moved = *this;
  for (Shape* list : {&moved.shape, &moved.strides}) {
    std::rotate(list->begin() + axis, list->begin() + axis + 1, list->end());
  }
  return moved;
}

Array Array::leading(std::size_t count) const {
  return {address, Shape(shape.begin(), shape.begin() + count), Shape(strides.begin(), strides.begin() + count)};
}

}  // namespace samebits::cuda
