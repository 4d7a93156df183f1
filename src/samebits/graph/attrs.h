#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "samebits/core/shape.h"

namespace samebits::graph {

// Integers that are part of a graph's identity: a change compiles a new plan.
using Attrs = Shape;

// Words that a plan reads at run time: a scalar's bits, a view's offset, or a draw's key and number.
using Args = std::array<std::uint64_t, 2>;

// A sliding window over the last two dimensions; each pair is (rows, columns). Pooling has one group.
struct Window {
  using Pair = std::array<std::int64_t, 2>;
  Pair size{1, 1};
  Pair stride{1, 1};
  Pair padding{0, 0};
  Pair dilation{1, 1};
  std::int64_t groups = 1;

  static Window from(ShapeView a) { return {{a[0], a[1]}, {a[2], a[3]}, {a[4], a[5]}, {a[6], a[7]}, a[8]}; }
  Attrs attrs() const {
    return {size[0], size[1], stride[0], stride[1], padding[0], padding[1], dilation[0], dilation[1], groups};
  }
  // The distance from a window's first element to just past its last.
  std::int64_t extent(std::size_t axis) const { return (size[axis] - 1) * dilation[axis] + 1; }
};

// Which optional operands an attention node has, and where they stand.
//
//   query [B, H, L, D], key [B, H, S, D], value [B, H, S, Dv], scale []
//   mask [B, H, L, S], bool or the query's dtype              if has_mask
//   kept [B, H, L, S] of bool, then its scale 1 / (1 - p) []  if has_dropout
//   the result's gradient [B, H, L, Dv]                       for the gradient nodes
struct AttentionOptions {
  bool causal = false;  // key j is masked for query i when j > i
  bool has_mask = false;
  bool has_dropout = false;

  static constexpr std::size_t kQuery = 0, kKey = 1, kValue = 2, kScale = 3, kMask = 4;
  std::size_t kept() const { return has_mask ? 5 : 4; }
  std::size_t kept_scale() const { return kept() + 1; }
  std::size_t gradient() const { return has_dropout ? kept() + 2 : kept(); }

  static AttentionOptions from(ShapeView a) { return {a[0] != 0, a[1] != 0, a[2] != 0}; }
  Attrs attrs() const { return {causal ? 1 : 0, has_mask ? 1 : 0, has_dropout ? 1 : 0}; }
};

}  // namespace samebits::graph
