#include "samebits/ops/indexing.h"

#include <algorithm>

#include "samebits/core/check.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/creation.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/logic.h"
#include "samebits/ops/views.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

using internal::checked_indices;

// A tensor without dimensions counts as a line of one element.
Tensor as_lines(const Tensor& tensor) { return tensor.dim() == 0 ? unsqueeze(tensor, 0) : tensor; }
Tensor reshaped_if_needed(const Tensor& tensor, const Shape& shape) {
  return tensor.shape() == shape ? tensor : reshape(tensor, shape);
}

// The corner of `tensor` that `index` covers. Along `free_axis`, if there is one, it keeps its size.
Tensor covered_part(std::string_view op, std::string_view what, Tensor tensor, const Tensor& index,
                    std::int64_t free_axis) {
  const Shape shape = tensor.shape();
  SAMEBITS_CHECK(tensor.dim() == index.dim(), "{}: expected an index with as many dimensions as the {} {}, got {}", op,
                 what, to_string(shape), to_string(index.shape()));
  for (std::int64_t axis = 0; axis < index.dim(); ++axis) {
    if (axis == free_axis || index.size(axis) == shape[axis]) continue;
    SAMEBITS_CHECK(index.size(axis) < shape[axis],
                   "{}: expected an index no larger than the {} {} in dimension {}, got {}", op, what, to_string(shape),
                   axis, to_string(index.shape()));
    tensor = narrow(tensor, axis, 0, index.size(axis));
  }
  return tensor;
}

Tensor scatter_into(std::string_view op, const Tensor& input, std::int64_t dim, const Tensor& index,
                    const Operand& source, bool accumulate) {
  const std::int64_t axis = wrap_dim(op, dim, input.dim());
  if (source.is_tensor()) internal::check_same_dtype(op, "a source", source.tensor(), input);
  if (index.numel() == 0) return clone(input);
  const Tensor whole = as_lines(input);
  const Tensor positions = as_lines(checked_indices(op, "index", index, whole.size(axis)));
  const Tensor values =
      source.is_tensor()
          ? covered_part(op, "source", as_lines(source.tensor()), positions, -1)
          : expand(to(internal::as_fill_value(op, source, input.dtype()), input.dtype()), positions.shape());
  const Tensor part = covered_part(op, "input", whole, positions, axis);
  const Tensor result = internal::put(part, axis, positions, values, accumulate);
  if (part.is_same(whole)) return reshaped_if_needed(result, input.shape());
  return internal::embed(whole, result, {part.shape(), contiguous_strides(whole.shape()), 0});
}

Tensor index_vector(std::string_view op, const Tensor& index, std::int64_t size) {
  SAMEBITS_CHECK_AS(IndexError, index.dim() <= 1, "{}: expected a vector of indices, got shape {}", op,
                    to_string(index.shape()));
  return checked_indices(op, "index", index, size);
}

}  // namespace

Tensor gather(const Tensor& input, std::int64_t dim, const Tensor& index) {
  const std::int64_t axis = wrap_dim("gather", dim, input.dim());
  const Tensor part = covered_part("gather", "input", as_lines(input), as_lines(index), axis);
  const Tensor positions = as_lines(checked_indices("gather", "index", index, part.size(axis)));
  return reshaped_if_needed(internal::take(part, axis, positions), index.shape());
}

Tensor take_along_dim(const Tensor& input, const Tensor& indices, std::optional<std::int64_t> dim) {
  if (!dim) return gather(flatten(input), 0, flatten(indices));
  SAMEBITS_CHECK(input.dim() == indices.dim(), "take_along_dim: expected indices with as many dimensions as {}, got {}",
                 to_string(input.shape()), to_string(indices.shape()));
  if (input.dim() == 0) return gather(input, *dim, indices);
  const std::int64_t axis = wrap_dim("take_along_dim", *dim, input.dim());
  Shape lines = input.shape();
  lines[axis] = 1;
  const Shape index_shape = internal::broadcast_shape("take_along_dim", lines, indices.shape());
  lines = index_shape;
  lines[axis] = input.size(axis);
  // The gradient of an input that broadcasts is a sum of sums.
  const Tensor source = lines == input.shape() ? input : widened(input);
  return to(gather(expand(source, lines), axis, expand(indices, index_shape)), input.dtype());
}

Tensor scatter(const Tensor& input, std::int64_t dim, const Tensor& index, const Operand& source) {
  return scatter_into("scatter", input, dim, index, source, false);
}

Tensor scatter_add(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& source) {
  return scatter_into("scatter_add", input, dim, index, source, true);
}

Tensor index_select(const Tensor& input, std::int64_t dim, const Tensor& index) {
  const std::int64_t axis = wrap_dim("index_select", dim, input.dim());
  const Tensor lines = as_lines(input);
  const Tensor result = internal::take_slices(lines, axis, index_vector("index_select", index, lines.size(axis)));
  return input.dim() == 0 ? reshape(result, {}) : result;
}

Tensor index_add(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& source, Scalar alpha) {
  const std::int64_t axis = wrap_dim("index_add", dim, input.dim());
  internal::check_same_dtype("index_add", "a source", source, input);
  const Tensor lines = as_lines(input);
  const Tensor positions =
      internal::spread_index(index_vector("index_add", index, lines.size(axis)), lines.shape(), axis);
  Tensor values = as_lines(source);
  SAMEBITS_CHECK(values.shape() == positions.shape(), "index_add: expected a source of shape {}, got {}",
                 to_string(positions.shape()), to_string(source.shape()));
  if (alpha.to_double() != 1)
    values = widened(values) * internal::as_fill_value("index_add", alpha, compute_type(input.dtype()));
  return reshaped_if_needed(to(internal::put(lines, axis, positions, values, true), input.dtype()), input.shape());
}

Tensor masked_select(const Tensor& input, const Tensor& mask) {
  SAMEBITS_CHECK(mask.dtype() == DType::Bool, "masked_select: expected a mask of dtype bool, got {}",
                 to_string(mask.dtype()));
  const Shape shape = internal::broadcast_shape("masked_select", input.shape(), mask.shape());
  return index(expand(input, shape), {expand(mask, shape)});
}

Tensor nonzero(const Tensor& input) {
  const std::vector<std::uint8_t> flags = [&] {
    const tracing::Pause own_read;
    return to(input, DType::Bool).to_vector<std::uint8_t>();
  }();
  const Shape shape{std::count(flags.begin(), flags.end(), 1), input.dim()};
  check_fits_memory("nonzero", DType::Int64, shape);
  std::vector<std::int64_t> coordinates;
  coordinates.reserve(static_cast<std::size_t>(numel(shape)));
  const Shape& sizes = input.shape();
  Shape position(sizes.size(), 0);
  for (const std::uint8_t flag : flags) {
    if (flag != 0) coordinates.insert(coordinates.end(), position.begin(), position.end());
    for (std::size_t d = sizes.size(); d-- > 0 && ++position[d] == sizes[d];) position[d] = 0;
  }
  return tracing::derived("nonzero", {input}, tensor(coordinates, shape, input.device()));
}

Tensor embedding(const Tensor& input, const Tensor& weight, std::optional<std::int64_t> padding_idx) {
  SAMEBITS_CHECK(weight.dim() == 2, "embedding: expected a weight of 2 dimensions, got shape {}",
                 to_string(weight.shape()));
  const std::int64_t rows = weight.size(0);
  std::int64_t padding = -1;
  if (padding_idx) {
    SAMEBITS_CHECK_AS(IndexError, *padding_idx >= -rows && *padding_idx < rows,
                      "embedding: padding_idx {} is out of range for {} rows", *padding_idx, rows);
    padding = *padding_idx < 0 ? *padding_idx + rows : *padding_idx;
  }
  const Tensor indices = checked_indices("embedding", "index", input, rows);
  Shape shape = input.shape();
  shape.push_back(weight.size(1));
  return run_op("embedding", {indices, weight}, {{padding}},
                [&] { return reshape(internal::take_slices(weight, 0, indices), shape); });
}

Tensor one_hot(const Tensor& input, std::int64_t num_classes) {
  if (num_classes == -1) {
    const std::vector<std::int64_t> values = internal::read_integers("one_hot", input);
    SAMEBITS_CHECK(!values.empty(), "one_hot: expected num_classes, since the tensor is empty");
    num_classes = std::clamp<std::int64_t>(*std::max_element(values.begin(), values.end()), 0, INT64_MAX - 1) + 1;
  }
  SAMEBITS_CHECK(num_classes > 0, "one_hot: expected num_classes of at least 1, or -1, got {}", num_classes);
  check_fits_memory("one_hot", DType::Int64, {input.numel(), num_classes});
  const Tensor classes = checked_indices("one_hot", "class", input, num_classes);
  return to(eq(unsqueeze(classes, -1), arange(num_classes, {}, input.device())), DType::Int64);
}

}  // namespace samebits
