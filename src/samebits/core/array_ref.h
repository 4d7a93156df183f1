#pragma once

#include <cstddef>
#include <cstdint>

#include "samebits/core/dtype.h"
#include "samebits/core/shape.h"

namespace samebits {

// Borrowed strided memory. Strides count elements and may be zero (broadcast) or negative (flipped).
struct ArrayRef {
  std::byte* data = nullptr;
  DType dtype = DType::Float32;
  ShapeView shape;
  ShapeView strides;

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

// The offset of the element at row-major position `index`, which must exist.
inline std::int64_t offset_of(std::int64_t index, ShapeView shape, ShapeView strides) {
  std::int64_t offset = 0;
  for (std::size_t d = shape.size(); d-- > 1;) {
    offset += index % shape[d] * strides[d];
    index /= shape[d];
  }
  return shape.empty() ? 0 : offset + index * strides[0];
}

// Calls `visit(offset)` for each element in row-major order.
template <class Visit>
void for_each_offset(ShapeView shape, ShapeView strides, const Visit& visit) {
  Shape position(shape.size(), 0);
  std::int64_t offset = 0;
  for (std::int64_t left = numel(shape); left > 0; --left) {
    visit(offset);
    for (std::size_t d = shape.size(); d-- > 0;) {
      offset += strides[d];
      if (++position[d] < shape[d]) break;
      offset -= strides[d] * shape[d];
      position[d] = 0;
    }
  }
}

}  // namespace samebits
