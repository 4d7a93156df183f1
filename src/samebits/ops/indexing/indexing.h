#pragma once

// Reading and writing by index. Every index tensor is evaluated and checked at the call, so a bad one throws
// IndexError there and changes nothing.

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "samebits/tensor/tensor.h"

namespace samebits {

struct Slice {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};
// One entry between Python's brackets. A tensor holds integers or a mask; Python's True is a mask without dimensions.
using Index = std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Tensor>;

// input[indices]: a view unless an entry is a tensor.
Tensor index(const Tensor& input, const std::vector<Index>& indices);
// self[indices] = value. Of repeated indices the last wins, or with `accumulate` all are added in order.
const Tensor& index_put_(const Tensor& self, const std::vector<Index>& indices, const Operand& value,
                         bool accumulate = false);

Tensor gather(const Tensor& input, std::int64_t dim, const Tensor& index);
Tensor take_along_dim(const Tensor& input, const Tensor& indices, std::optional<std::int64_t> dim = {});
Tensor scatter(const Tensor& input, std::int64_t dim, const Tensor& index, const Operand& source);
Tensor scatter_add(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& source);
Tensor index_select(const Tensor& input, std::int64_t dim, const Tensor& index);
Tensor index_add(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& source, Scalar alpha = 1);

Tensor masked_select(const Tensor& input, const Tensor& mask);
// [count, input.dim()] of int64, in row-major order.
Tensor nonzero(const Tensor& input);

// The row at `padding_idx` gets no gradient.
Tensor embedding(const Tensor& input, const Tensor& weight, std::optional<std::int64_t> padding_idx = {});
// -1 classes means one more than the largest value.
Tensor one_hot(const Tensor& input, std::int64_t num_classes = -1);

}  // namespace samebits
