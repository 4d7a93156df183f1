#pragma once

// Differentiable building blocks that move elements and check nothing: their callers have.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "samebits/graph/op.h"
#include "samebits/tensor/derivative.h"
#include "samebits/tensor/layout.h"

namespace samebits::internal {

// The elements that `layout`, which must not overlap itself, picks from the source's row-major ones.
Tensor extract(const Tensor& source, const Layout& layout);
// `base` with `value` in those places.
Tensor embed(const Tensor& base, const Tensor& value, const Layout& layout);
// The derivative of an op that takes the part which its Placement names.
Tensor part_gradient(const autograd::Context& c);

// The graph's Gather and scatters, with `axis` non-negative.
Tensor take(const Tensor& input, std::int64_t axis, const Tensor& index);
Tensor put(const Tensor& input, std::int64_t axis, const Tensor& index, const Tensor& source, bool accumulate);
// `combiner` is Add, Mul, Maximum or Minimum, or Scatter to replace.
Tensor put(const Tensor& input, std::int64_t axis, const Tensor& index, const Tensor& source, graph::Op combiner);
// A vector of indices along `axis`, expanded over the other dimensions of `shape`.
Tensor spread_index(const Tensor& index, Shape shape, std::int64_t axis);
Tensor take_slices(const Tensor& input, std::int64_t axis, const Tensor& index);
// The scatter ops, which check their arguments.
Tensor scatter_into(std::string_view op, const Tensor& input, std::int64_t dim, const Tensor& index,
                    const Operand& source, graph::Op combiner);

// Evaluates an int32 or int64 tensor.
std::vector<std::int64_t> read_integers(std::string_view op, const Tensor& index);
// Returns `index` as int64, or throws IndexError if a value other than `ignored` is outside [0, size).
Tensor checked_indices(std::string_view op, std::string_view what, const Tensor& index, std::int64_t size,
                       std::optional<std::int64_t> ignored = {});

}  // namespace samebits::internal
