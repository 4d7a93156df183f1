#include "samebits/core/shape.h"

#include <algorithm>

#include "samebits/core/check.h"

namespace samebits {

void check_shape(std::string_view op, ShapeView shape) {
  // Leaves room for eight bytes an element and for sums of offsets.
  constexpr std::int64_t kMaxElements = std::int64_t{1} << 58;
  SAMEBITS_CHECK(shape.size() <= kMaxRank, "{}: a tensor has at most {} dimensions, got {}", op, kMaxRank,
                 shape.size());
  std::int64_t span = 1;
  for (const std::int64_t size : shape) {
    SAMEBITS_CHECK(size >= 0, "{}: sizes must not be negative, got {}", op, to_string(shape));
    const bool overflows = __builtin_mul_overflow(span, std::max<std::int64_t>(size, 1), &span);
    SAMEBITS_CHECK(!overflows && span <= kMaxElements, "{}: the size of shape {} overflows: at most 2^58 elements", op,
                   to_string(shape));
  }
}

Shape contiguous_strides(ShapeView shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t d = shape.size(); d > 1; --d) {
    strides[d - 2] = strides[d - 1] * std::max<std::int64_t>(shape[d - 1], 1);
  }
  return strides;
}

bool is_contiguous(ShapeView shape, ShapeView strides) {
  bool in_order = true;
  std::int64_t expected = 1;
  for (std::size_t d = shape.size(); d-- > 0;) {
    in_order = in_order && (shape[d] == 1 || strides[d] == expected);
    expected *= shape[d];
  }
  return in_order || expected == 0;
}

std::optional<Shape> broadcast_shapes(ShapeView a, ShapeView b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape result(a.begin(), a.end());
  const std::size_t lead = a.size() - b.size();
  for (std::size_t d = 0; d < b.size(); ++d) {
    std::int64_t& size = result[lead + d];
    if (size == 1) {
      size = b[d];
    } else if (b[d] != 1 && b[d] != size) {
      return std::nullopt;
    }
  }
  return result;
}

Shape broadcast_strides(ShapeView shape, ShapeView strides, ShapeView target) {
  Shape result(target.size(), 0);
  const std::size_t lead = target.size() - shape.size();
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == target[lead + d]) result[lead + d] = strides[d];
  }
  return result;
}

std::int64_t wrap_dim(std::string_view op, std::int64_t dim, std::int64_t rank) {
  rank = std::max<std::int64_t>(rank, 1);
  SAMEBITS_CHECK_AS(IndexError, dim >= -rank && dim < rank, "{}: dimension {} is out of range, expected {} to {}", op,
                    dim, -rank, rank - 1);
  return dim < 0 ? dim + rank : dim;
}

void collapse_dims(Shape& shape, Shape& strides) {
  std::size_t kept = 0;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) continue;
    if (kept > 0 && strides[kept - 1] == strides[d] * shape[d]) {
      shape[kept - 1] *= shape[d];
    } else {
      shape[kept++] = shape[d];
    }
    strides[kept - 1] = strides[d];
  }
  shape.resize(kept);
  strides.resize(kept);
}

std::string to_string(ShapeView shape) {
  std::string text = "[";
  for (const std::int64_t size : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(size);
  }
  return text + "]";
}

}  // namespace samebits
