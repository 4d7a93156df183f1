#pragma once

// Differentiable building blocks that move elements and check nothing: their callers have.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "samebits/tensor/layout.h"
#include "samebits/tensor/tape.h"

namespace samebits::internal {

// A layout as an op's attributes, and back.
OpAttrs to_attrs(const Layout& layout);
Layout to_layout(const OpAttrs& attrs);

// The elements that `layout`, which must not overlap itself, picks from the source's row-major ones.
Tensor extract(const Tensor& source, const Layout& layout);
// `base` with `value` in those places.
Tensor embed(const Tensor& base, const Tensor& value, const Layout& layout);

// The graph's Gather, Scatter and ScatterAdd, with `axis` non-negative.
Tensor take(const Tensor& input, std::int64_t axis, const Tensor& index);
Tensor put(const Tensor& input, std::int64_t axis, const Tensor& index, const Tensor& source, bool accumulate);
// A vector of indices along `axis`, expanded over the other dimensions of `shape`.
Tensor spread_index(const Tensor& index, Shape shape, std::int64_t axis);
Tensor take_slices(const Tensor& input, std::int64_t axis, const Tensor& index);

// Evaluates an int32 or int64 tensor.
std::vector<std::int64_t> read_integers(std::string_view op, const Tensor& index);
// Returns `index` as int64, or throws IndexError if a value other than `ignored` is outside [0, size).
Tensor checked_indices(std::string_view op, std::string_view what, const Tensor& index, std::int64_t size,
                       std::optional<std::int64_t> ignored = {});

}  // namespace samebits::internal
