#include "samebits/ops/indexing/indexing.h"

#include <algorithm>

#include "samebits/core/check.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

using internal::checked_indices;

struct Lookup {
  std::int64_t padding_row;  // or -1
};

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

Tensor index_vector(std::string_view op, const Tensor& index, std::int64_t size) {
  SAMEBITS_CHECK_AS(IndexError, index.dim() <= 1, "{}: expected a vector of indices, got shape {}", op,
                    to_string(index.shape()));
  return checked_indices(op, "index", index, size);
}

}  // namespace

Tensor internal::scatter_into(std::string_view op, const Tensor& input, std::int64_t dim, const Tensor& index,
                              const Operand& source, graph::Op combiner) {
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
  const Tensor result = internal::put(part, axis, positions, values, combiner);
  if (part.is_same(whole)) return reshaped_if_needed(result, input.shape());
  return internal::embed(whole, result, {part.shape(), contiguous_strides(whole.shape()), 0});
}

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
  return internal::scatter_into("scatter", input, dim, index, source, graph::Op::Scatter);
}

Tensor scatter_add(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& source) {
  return internal::scatter_into("scatter_add", input, dim, index, source, graph::Op::Add);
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
  if (!alpha.equals(1))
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
  return run_op("embedding", {indices, weight}, Lookup{padding},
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

namespace samebits::table {
namespace {

// Gather and the scatters take the input, the index, and perhaps a source.
std::int64_t indexed_dim(C c) { return c.attributes<internal::Along>().dim; }
Tensor gather_gradient(C c) {
  return internal::put(zeros(c.shape(0), c.grad().dtype()), indexed_dim(c), c.input(1), c.grad(), true);
}
Tensor scattered_gradient(C c) { return internal::take(c.grad(), indexed_dim(c), c.input(1)); }
Tensor overwritten_gradient(C c) {
  return internal::put(c.grad(), indexed_dim(c), c.input(1), zeros(c.shape(1), c.grad().dtype()), false);
}

// For indices that have been checked.
Tensor embedding_backward(T g, T indices, const Shape& table_shape, std::int64_t padding_row) {
  const Tensor index = internal::spread_index(indices, table_shape, 0);
  Tensor rows = reshape(g, index.shape());
  if (padding_row >= 0) rows = where(eq(reshape(indices, {index.size(0), 1}), padding_row), 0, rows);
  return internal::put(zeros(table_shape, g.dtype()), 0, index, rows, true);
}

Tensor dense_embedding_backward(T g, T given, std::int64_t rows, std::int64_t padding_row, bool scales_by_frequency) {
  const Tensor indices = flatten(checked_indices("embedding", "index", given, rows));
  Tensor shares = reshape(g, {indices.numel(), g.size(-1)});
  if (scales_by_frequency) {
    const Tensor uses = internal::put(zeros({rows}, g.dtype()), 0, indices, ones(indices.shape(), g.dtype()), true);
    shares = shares / unsqueeze(internal::take(uses, 0, indices), 1);
  }
  return embedding_backward(shares, indices, {rows, g.size(-1)}, padding_row);
}

// An undefined index stands for a whole dimension.
Tensor put_in_place(T self, const std::vector<Tensor>& indices, T values, bool accumulate) {
  std::vector<Index> key;
  key.reserve(indices.size());
  for (T index : indices) key.push_back(index.defined() ? Index(index) : Index(Slice{}));
  return index_put_(self, key, values, accumulate);
}

Tensor put_in_copy(T input, const std::vector<Tensor>& indices, T values, bool accumulate) {
  return put_in_place(clone(input), indices, values, accumulate);
}

// One tensor of positions for each dimension.
std::vector<Tensor> nonzero_by_dim(T input) { return unbind(nonzero(as_lines(input)), 1); }

}  // namespace

void declare_indexing(Table& ops) {
  ops.add(kFunctionAndMethod, "gather(input, dim, index)", gather)
      .doc("Reads each line along `dim` at the positions in `index`.", "", "a `scatter_add` into zeros")
      .derivative({{{kSecond, gather_gradient}}})
      .traced("input index src")
      .moves_only()
      .aten("gather", kExact);
  ops.add(kFunctionAndMethod, "take_along_dim(input, indices, dim=None)", take_along_dim)
      .doc("`gather`, with broadcasting.");
  ops.add(kEveryForm, "scatter(input, dim, index, src)", scatter)
      .define(kEveryForm, "scatter(input, dim, index, *, value)", scatter)
      .doc("Writes to the positions in `index` along `dim`. Of repeated ones the last wins.")
      .derivative({{{kSecond, overwritten_gradient}, {}, {kSecond, scattered_gradient}}})
      .traced("input index src")
      .moves_only();
  ops.add(kEveryForm, "scatter_add(input, dim, index, src)", scatter_add)
      .doc("Adds to the positions in `index` along `dim`, one at a time in index order.")
      .derivative({{kPassedOn, {}, {kSecond, scattered_gradient}}})
      .traced("input index src")
      .aten("scatter_add", kPlainForFloats);
  ops.add(kFunctionAndMethod, "index_select(input, dim, index)", index_select)
      .doc("The slices at a vector of indices.");
  ops.add(kEveryForm, "index_add(input, dim, index, source, *, alpha=1)", index_add)
      .doc("Adds `source * alpha` to the slices at a vector of indices, in index order.")
      .aten("index_add", kPlainForFloats);
  ops.add(kFunctionAndMethod, "index_put(input, indices, values, accumulate=False)", put_in_copy)
      .define(kMethod, "index_put_(self, indices, values, accumulate=False)", put_in_place)
      .doc("`input[indices] = values`. Of repeated indices the last wins, or all are added in order.");
  ops.add(kFunctionAndMethod, "masked_select(input, mask)", masked_select).doc("The elements where the mask holds.");
  ops.add(kFunctionAndMethod, "nonzero(input)", nonzero)
      .define(kFunctionAndMethod, "nonzero(input, *, as_tuple)",
              [](T input, bool as_tuple) { return as_tuple ? Value(nonzero_by_dim(input)) : Value(nonzero(input)); })
      .define(kFunction, "where(condition)", nonzero_by_dim)
      .doc("The positions of the elements that are not 0, in row-major order.");

  const auto table_gradient = [](C c) {
    return embedding_backward(c.grad(), c.input(0), c.shape(1), c.attributes<Lookup>().padding_row);
  };
  ops.add(kFunctional, "embedding(input, weight, padding_idx=None)", embedding)
      .doc("Looks up rows of a table. The row at `padding_idx` gets no gradient.", "", "added to zeros in index order")
      .derivative({{{}, {kFirst, table_gradient}}})
      .traced()
      .moves_only()
      .aten("embedding", kExactMove, [](T weight, T indices) { return embedding(indices, weight); })
      .aten("embedding_dense_backward", kPlain, dense_embedding_backward);
  ops.add(kFunctional, "one_hot(tensor, num_classes=-1)", one_hot).doc("A row of zeros with a 1 for each class index.");
}

}  // namespace samebits::table
