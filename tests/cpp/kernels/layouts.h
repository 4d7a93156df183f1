#pragma once

// Random operands of one shape in every kind of memory layout.

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "support/graphs.h"

namespace samebits::testing {

inline const std::vector<int> kThreadCounts{1, 2, 3, 7};
inline constexpr DType kAllTypes[] = {DType::Bool,  DType::UInt8,   DType::Int32,
                                      DType::Int64, DType::Float32, DType::Float64};

enum class Layout { Contiguous, Sliced, Flipped, Transposed, Broadcast };
inline constexpr Layout kLayouts[] = {Layout::Contiguous, Layout::Sliced, Layout::Flipped, Layout::Transposed,
                                      Layout::Broadcast};

// A view of `shape` into what `make_storage` gives for the shape it is asked for.
template <class MakeStorage>
graph::NodePtr lay_out(const Shape& shape, Layout layout, std::mt19937_64& random, const MakeStorage& make_storage) {
  Shape stored = shape;
  if (layout == Layout::Transposed) std::reverse(stored.begin(), stored.end());
  for (std::int64_t& size : stored) {
    if (layout == Layout::Sliced) ++size;
    if (layout == Layout::Broadcast && random() % 2 == 0) size = 1;
  }
  if (layout == Layout::Broadcast) return graph::broadcast_to(make_storage(stored), shape);
  Shape strides = contiguous_strides(stored);
  std::int64_t offset = layout == Layout::Sliced && !shape.empty() ? 1 : 0;
  if (layout == Layout::Transposed) std::reverse(strides.begin(), strides.end());
  if (layout == Layout::Flipped) {
    offset = numel(shape) - 1;
    for (std::int64_t& stride : strides) stride = -stride;
  }
  return graph::view(make_storage(stored), shape, strides, offset);
}

class LayoutTest : public ::testing::Test {
 protected:
  graph::NodePtr input(const Shape& shape, DType dtype = DType::Float32, Layout layout = Layout::Contiguous,
                       double special_share = 0) {
    return lay_out(shape, layout, random_,
                   [&](const Shape& stored) { return random_input(stored, dtype, random_, special_share); });
  }
  graph::NodePtr indices(const Shape& shape, std::int64_t limit, Layout layout) {
    return lay_out(shape, layout, random_, [&](const Shape& stored) { return random_indices(stored, limit, random_); });
  }
  template <class T, std::size_t kCount>
  T any_of(const T (&choices)[kCount]) {
    return choices[random_() % kCount];
  }
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }
  Shape small_shape(std::int64_t rank, std::int64_t largest) {
    Shape shape;
    for (std::int64_t d = 0; d < rank; ++d) shape.push_back(1 + below(largest));
    return shape;
  }

  std::mt19937_64 random_{1};
};

}  // namespace samebits::testing
