#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "samebits/core/inline_vector.h"

namespace samebits {

// A short list of integers: sizes, strides (in elements) or dimension numbers.
// Braces list the values: `Shape{2, 3}` is 2 x 3, while `Shape(2, 3)` is two threes.
using Shape = InlineVector<std::int64_t, 5>;
using ShapeView = std::span<const std::int64_t>;

inline constexpr std::size_t kMaxRank = 64;

// The product of the sizes, for a shape that check_shape has accepted.
inline std::int64_t numel(ShapeView shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  return count;
}

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return ceil_div(a, multiple) * multiple; }

// Refuses negative sizes, too many dimensions, and sizes whose product in bytes would overflow.
void check_shape(std::string_view op, ShapeView shape);

Shape contiguous_strides(ShapeView shape);

// Whether the elements lie in row-major order with no gaps. Strides of dimensions of size 1 do not count.
bool is_contiguous(ShapeView shape, ShapeView strides);

// The shape that both broadcast to, if there is one.
std::optional<Shape> broadcast_shapes(ShapeView a, ShapeView b);

// The strides that read an array of `shape` and `strides` as if it had the larger shape `target`.
Shape broadcast_strides(ShapeView shape, ShapeView strides, ShapeView target);

// Maps a dimension number in [-rank, rank) to [0, rank). A rank of 0 counts as 1, as in PyTorch.
std::int64_t wrap_dim(std::string_view op, std::int64_t dim, std::int64_t rank);

// Drops dimensions of size 1 and merges neighbours that step as one, keeping the order of the elements.
void collapse_dims(Shape& shape, Shape& strides);

// Such as "[2, 3]".
std::string to_string(ShapeView shape);

}  // namespace samebits
