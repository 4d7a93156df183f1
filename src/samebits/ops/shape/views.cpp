#include "samebits/ops/shape/views.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits {
namespace {

using internal::ResultShape;

struct Split {
  Shape sizes;
  std::int64_t dim;
  std::string text(const Tensor& /*result*/) const { return tracing::format_arguments("sizes={}, dim={}", sizes, dim); }
};

const Layout& layout_of(const Tensor& tensor) { return tensor.impl().layout; }

// `shape` with its -1 filled in, so that it has `count` elements.
Shape resolve_shape(std::string_view op, Shape shape, std::int64_t count) {
  const Shape given = shape;
  std::int64_t* unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown != shape.end()) *unknown = 1;
  SAMEBITS_CHECK(std::all_of(shape.begin(), shape.end(), [](std::int64_t size) { return size >= 0; }),
                 "{}: expected sizes of at least 0 and at most one -1, got {}", op, to_string(given));
  check_shape(op, shape);
  const std::int64_t known = numel(shape);
  const bool fits = unknown == shape.end() ? known == count : known > 0 && count % known == 0;
  SAMEBITS_CHECK(fits, "{}: shape {} is invalid for {} elements", op, to_string(given), count);
  if (unknown != shape.end()) *unknown = count / known;
  return shape;
}

// The same elements in the same order, in a view if there can be one.
Tensor in_shape(const Tensor& input, const Shape& shape) {
  if (auto layout = layout_of(input).reshaped(shape)) return run_view("view", input, std::move(*layout), ResultShape{});
  return run_op("reshape", {input}, ResultShape{}, [&] { return wrap(node_of(input), Layout::contiguous(shape)); });
}

// A view of some of the elements. Autograd gets the same cut of a contiguous tensor, where their gradient goes.
template <class Cut>
Tensor subview(std::string_view op, const Tensor& input, const Cut& cut) {
  if (!is_recorded({&input, 1})) return run_view(op, input, cut(layout_of(input)));
  return run_view(op, input, cut(layout_of(input)), internal::Placement{cut(Layout::contiguous(input.shape()))});
}

Layout sliced(Layout layout, std::int64_t axis, std::int64_t start, std::int64_t length, std::int64_t step = 1) {
  layout.offset += start * layout.strides[axis];
  layout.shape[axis] = length;
  if (length > 1) layout.strides[axis] *= step;
  return layout;
}

Layout without_axis(Layout layout, std::int64_t axis) {
  layout.shape.erase_at(axis);
  layout.strides.erase_at(axis);
  return layout;
}

std::int64_t existing_axis(std::string_view op, const Tensor& input, std::int64_t dim) {
  SAMEBITS_CHECK_AS(IndexError, input.dim() > 0, "{}: expected at least one dimension, got a tensor with none", op);
  return wrap_dim(op, dim, input.dim());
}

Shape identity_order(std::int64_t rank) {
  Shape order(static_cast<std::size_t>(rank), 0);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// A handle takes hundreds of bytes, so an expanded tensor must not be cut into more than memory holds.
void check_piece_count(std::string_view op, std::int64_t count) {
  SAMEBITS_CHECK_AS(OutOfMemoryError, static_cast<std::size_t>(count) <= memory_limit() / (4 * sizeof(TensorImpl)),
                    "{}: out of memory: {} pieces are too many", op, count);
}

}  // namespace

Tensor view(const Tensor& input, const Shape& shape) {
  auto layout = layout_of(input).reshaped(resolve_shape("view", shape, input.numel()));
  if (!layout) {
    fail("view: shape {} is not compatible with sizes {} and strides {}; use reshape, which may copy", to_string(shape),
         to_string(input.shape()), to_string(input.strides()));
  }
  return run_view("view", input, std::move(*layout), ResultShape{});
}

Tensor reshape(const Tensor& input, const Shape& shape) {
  return in_shape(input, resolve_shape("reshape", shape, input.numel()));
}

Tensor contiguous(const Tensor& input) {
  if (!input.is_contiguous()) return run_op("contiguous", {input}, [&] { return wrap(node_of(input)); });
  // The tape gets its node either way, or the layout would decide how the input's gradient is grouped.
  return is_recorded({&input, 1}) ? run_view("contiguous", input, layout_of(input)) : input;
}

Tensor flatten(const Tensor& input, std::int64_t start_dim, std::int64_t end_dim) {
  const std::int64_t first = wrap_dim("flatten", start_dim, input.dim());
  const std::int64_t last = wrap_dim("flatten", end_dim, input.dim());
  SAMEBITS_CHECK(first <= last, "flatten: expected start_dim at most end_dim, got {} and {}", start_dim, end_dim);
  if (input.dim() == 0) return in_shape(input, {1});
  if (first == last) return input;
  Shape shape = input.shape();
  for (std::int64_t d = first; d < last; ++d) {
    shape[first + 1] *= shape[first];
    shape.erase_at(first);
  }
  return in_shape(input, shape);
}

Tensor unflatten(const Tensor& input, std::int64_t dim, const Shape& sizes) {
  const std::int64_t axis = existing_axis("unflatten", input, dim);
  SAMEBITS_CHECK(!sizes.empty(), "unflatten: expected at least one size");
  const Shape parts = resolve_shape("unflatten", sizes, input.size(axis));
  Shape shape(input.shape().begin(), input.shape().begin() + axis);
  shape.append(parts.begin(), parts.end());
  shape.append(input.shape().begin() + axis + 1, input.shape().end());
  check_shape("unflatten", shape);
  return in_shape(input, shape);
}

Tensor squeeze(const Tensor& input) { return squeeze(input, identity_order(input.dim())); }

Tensor squeeze(const Tensor& input, const Shape& dims) {
  const Shape axes = internal::wrap_dims("squeeze", dims, input.dim());
  Layout layout = layout_of(input);
  for (std::int64_t axis = input.dim(); axis-- > 0;) {
    const bool listed = std::find(axes.begin(), axes.end(), axis) != axes.end();
    if (listed && layout.shape[axis] == 1) layout = without_axis(std::move(layout), axis);
  }
  return run_view("view", input, std::move(layout), ResultShape{});
}

Tensor unsqueeze(const Tensor& input, std::int64_t dim) {
  const std::int64_t axis = wrap_dim("unsqueeze", dim, input.dim() + 1);
  Layout layout = layout_of(input);
  layout.strides.insert_at(axis, axis < input.dim() ? layout.shape[axis] * layout.strides[axis] : 1);
  layout.shape.insert_at(axis, 1);
  check_shape("unsqueeze", layout.shape);
  return run_view("view", input, std::move(layout), ResultShape{});
}

Tensor permute(const Tensor& input, const Shape& dims) {
  SAMEBITS_CHECK(dims.size() == input.shape().size(), "permute: expected {} dimensions for shape {}, got {}",
                 input.dim(), to_string(input.shape()), to_string(dims));
  const Shape order = internal::wrap_dims("permute", dims, input.dim());
  return run_view("permute", input, layout_of(input).permuted(order), internal::OverDims{order});
}

Tensor transpose(const Tensor& input, std::int64_t dim0, std::int64_t dim1) {
  const std::int64_t a = wrap_dim("transpose", dim0, input.dim());
  const std::int64_t b = wrap_dim("transpose", dim1, input.dim());
  Shape order = identity_order(input.dim());
  if (a != b) std::swap(order[a], order[b]);
  return permute(input, order);
}

Tensor t(const Tensor& input) {
  SAMEBITS_CHECK(input.dim() <= 2, "t: expected at most 2 dimensions, got shape {}", to_string(input.shape()));
  return transpose(input, 0, -1);
}

Tensor movedim(const Tensor& input, const Shape& source, const Shape& destination) {
  SAMEBITS_CHECK(source.size() == destination.size(),
                 "movedim: expected as many destinations as sources, got {} for {}", to_string(destination),
                 to_string(source));
  const Shape from = internal::wrap_dims("movedim", source, input.dim());
  const Shape to = internal::wrap_dims("movedim", destination, input.dim());
  Shape order(input.shape().size(), -1);
  for (std::size_t i = 0; i < from.size() && !order.empty(); ++i) order[to[i]] = from[i];
  for (std::int64_t axis = 0; axis < input.dim(); ++axis) {
    if (std::find(from.begin(), from.end(), axis) == from.end()) *std::find(order.begin(), order.end(), -1) = axis;
  }
  return permute(input, order);
}

Tensor expand(const Tensor& input, const Shape& shape) {
  const Shape& own = input.shape();
  SAMEBITS_CHECK(shape.size() >= own.size(), "expand: expected at least {} sizes for shape {}, got {}", own.size(),
                 to_string(own), to_string(shape));
  Shape target = shape;
  for (std::size_t d = 0; d < own.size(); ++d) {
    std::int64_t& size = target[shape.size() - own.size() + d];
    if (size == -1) size = own[d];
    SAMEBITS_CHECK(own[d] == 1 || own[d] == size, "expand: cannot expand shape {} to {}: only sizes of 1 can change",
                   to_string(own), to_string(shape));
  }
  check_shape("expand", target);
  return run_view("expand", input, layout_of(input).broadcast_to(target), ResultShape{});
}

std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors) {
  Shape shape;
  for (const Tensor& tensor : tensors) shape = internal::broadcast_shape("broadcast_tensors", shape, tensor.shape());
  std::vector<Tensor> results;
  results.reserve(tensors.size());
  for (const Tensor& tensor : tensors) results.push_back(expand(tensor, shape));
  return results;
}

Tensor slice(const Tensor& input, std::int64_t dim, std::optional<std::int64_t> start, std::optional<std::int64_t> stop,
             std::int64_t step) {
  const std::int64_t axis = existing_axis("slice", input, dim);
  SAMEBITS_CHECK_AS(ValueError, step > 0, "slice: expected a step greater than 0, got {}; flip reverses", step);
  const std::int64_t size = input.size(axis);
  const auto bound = [&](std::int64_t at) { return std::clamp<std::int64_t>(at < 0 ? at + size : at, 0, size); };
  const std::int64_t first = bound(start.value_or(0));
  const std::int64_t span = bound(stop.value_or(size)) - first;
  const std::int64_t length = span > 0 ? (span - 1) / step + 1 : 0;
  tracing::arguments("dim={}, start={}, length={}, step={}", axis, first, length, step);
  return subview("slice", input, [&](const Layout& layout) { return sliced(layout, axis, first, length, step); });
}

Tensor narrow(const Tensor& input, std::int64_t dim, std::int64_t start, std::int64_t length) {
  const std::int64_t size = input.size(existing_axis("narrow", input, dim));
  SAMEBITS_CHECK_AS(IndexError, start >= -size && start <= size, "narrow: start {} is out of range, expected {} to {}",
                    start, -size, size);
  if (start < 0) start += size;
  SAMEBITS_CHECK(length >= 0 && length <= size - start, "narrow: expected a length from 0 to {} at start {}, got {}",
                 size - start, start, length);
  return slice(input, dim, start, start + length);
}

Tensor select(const Tensor& input, std::int64_t dim, std::int64_t index) {
  const std::int64_t axis = existing_axis("select", input, dim);
  const std::int64_t size = input.size(axis);
  SAMEBITS_CHECK_AS(IndexError, index >= -size && index < size,
                    "select: index {} is out of range for dimension {} of size {}", index, axis, size);
  tracing::arguments("dim={}, index={}", axis, index < 0 ? index + size : index);
  return subview("select", input, [&](const Layout& layout) {
    return without_axis(sliced(layout, axis, index < 0 ? index + size : index, 1), axis);
  });
}

Tensor diagonal(const Tensor& input, std::int64_t offset, std::int64_t dim1, std::int64_t dim2) {
  const Shape axes = internal::wrap_dims("diagonal", {dim1, dim2}, input.dim());
  const std::int64_t rows = input.size(axes[0]);
  const std::int64_t columns = input.size(axes[1]);
  offset = std::clamp(offset, -rows, columns);
  const std::int64_t row = std::max<std::int64_t>(-offset, 0);
  const std::int64_t column = std::max<std::int64_t>(offset, 0);
  tracing::arguments("offset={}, dim1={}, dim2={}", offset, axes[0], axes[1]);
  return subview("diagonal", input, [&](Layout layout) {
    layout.offset += row * layout.strides[axes[0]] + column * layout.strides[axes[1]];
    layout.shape.push_back(std::min(rows - row, columns - column));
    layout.strides.push_back(layout.strides[axes[0]] + layout.strides[axes[1]]);
    return without_axis(without_axis(std::move(layout), std::max(axes[0], axes[1])), std::min(axes[0], axes[1]));
  });
}

std::vector<Tensor> split_with_sizes(const Tensor& input, const Shape& sizes, std::int64_t dim) {
  const std::int64_t axis = existing_axis("split", input, dim);
  const std::int64_t total = input.size(axis);
  std::vector<Layout> layouts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > total - start) break;
    layouts.push_back(sliced(layout_of(input), axis, start, size));
    start += size;
  }
  SAMEBITS_CHECK(layouts.size() == sizes.size() && start == total,
                 "split: expected sizes of at least 0 that add up to {}, the size of dimension {}, got {}", total, axis,
                 to_string(sizes));
  return run_views("split", input, std::move(layouts), Split{sizes, axis});
}

std::vector<Tensor> split(const Tensor& input, std::int64_t split_size, std::int64_t dim) {
  const std::int64_t total = input.size(existing_axis("split", input, dim));
  SAMEBITS_CHECK(split_size > 0 || (split_size == 0 && total == 0), "split: expected a size greater than 0, got {}",
                 split_size);
  if (split_size >= total) return split_with_sizes(input, {total}, dim);
  check_piece_count("split", total / split_size);
  Shape sizes(static_cast<std::size_t>(total / split_size), split_size);
  if (total % split_size != 0) sizes.push_back(total % split_size);
  return split_with_sizes(input, sizes, dim);
}

std::vector<Tensor> chunk(const Tensor& input, std::int64_t chunks, std::int64_t dim) {
  const std::int64_t total = input.size(existing_axis("chunk", input, dim));
  SAMEBITS_CHECK(chunks > 0, "chunk: expected a number of chunks greater than 0, got {}", chunks);
  if (total > 0) return split(input, (total - 1) / chunks + 1, dim);
  check_piece_count("chunk", chunks);
  return split_with_sizes(input, Shape(static_cast<std::size_t>(chunks), 0), dim);
}

std::vector<Tensor> unbind(const Tensor& input, std::int64_t dim) {
  const std::int64_t axis = existing_axis("unbind", input, dim);
  check_piece_count("unbind", input.size(axis));
  std::vector<Layout> layouts;
  for (std::int64_t i = 0; i < input.size(axis); ++i) {
    layouts.push_back(without_axis(sliced(layout_of(input), axis, i, 1), axis));
  }
  return run_views("unbind", input, std::move(layouts), internal::Along{axis});
}

}  // namespace samebits

namespace samebits::table {
namespace {

// The pieces' gradients, with zeros for those that have none. `shape_of(i)` is piece i's shape.
template <class ShapeOf>
std::vector<Tensor> all_pieces(C c, const ShapeOf& shape_of) {
  std::vector<Tensor> pieces(c.grads().begin(), c.grads().end());
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (!pieces[i].defined()) pieces[i] = zeros(shape_of(i), c.dtype(0));
  }
  return pieces;
}

Tensor split_gradient(C c) {
  const auto& split = c.attributes<Split>();
  const auto shape_of = [&](std::size_t i) {
    Shape shape = c.shape(0);
    shape[split.dim] = split.sizes[i];
    return shape;
  };
  return cat(all_pieces(c, shape_of), split.dim);
}

Tensor unbind_gradient(C c) {
  const std::int64_t dim = c.attributes<internal::Along>().dim;
  Shape shape = c.shape(0);
  shape.erase_at(dim);
  return stack(all_pieces(c, [&](std::size_t) { return shape; }), dim);
}

template <Tensor (*kReshape)(T, const Shape&)>
Tensor with_shape_of(T self, T other) {
  return kReshape(self, other.shape());
}

// The function takes a sequence. The method also takes separate integers.
Op& define_with_list(Op& op, const std::string& name, const std::string& parameter,
                     Tensor (*function)(T, const Shape&)) {
  return op.define(kFunction, name + "(input, " + parameter + ")", function)
      .define(kMethod, name + "(self, *" + parameter + ")", function);
}

// Zeros of `shape`, with `gradient` in the part that `cut` takes.
Tensor in_zeros(T gradient, const Shape& shape, FunctionRef<Tensor(T)> cut) {
  const Tensor whole = wrap(graph::full(shape, 0, gradient.dtype()), Layout::contiguous(shape));
  const Layout place = cut(whole).impl().layout;
  return internal::embed(whole, expand(gradient, place.shape), place);
}

using OptionalIndex = std::optional<std::int64_t>;

void declare_reshapes(Table& ops) {
  const Rule reshaped_back{{{kNothing, [](C c) { return reshape(c.grad(), c.shape(0)); }}}};
  ops.add(kMethod, "view(self, *size)", view)
      .define(kMethod, "view_as(self, other)", with_shape_of<view>)
      .doc("The same elements in another shape, of which one size may be -1. It is an error if that needs a copy.")
      .derivative(reshaped_back)
      .traced("input", "view")
      .aten("view _unsafe_view", kExactMove, reshape)
      .aten("alias detach lift_fresh_copy", kExactMove, [](T x) { return x; });
  define_with_list(ops.add("reshape"), "reshape", "shape", reshape)
      .define(kMethod, "reshape_as(self, other)", with_shape_of<reshape>)
      .doc("`view`, or a copy if there can be none.")
      .derivative(reshaped_back)
      .traced("input", "view")
      .moves_only();
  ops.add(kMethod, "contiguous(self)", contiguous)
      .doc("The tensor itself if it is row-major, and otherwise a copy that is.")
      .derivative({{kPassedOn}})
      .moves_only();
  ops.add(kFunctionAndMethod, "flatten(input, start_dim=0, end_dim=-1)", flatten).doc("Merges a range of dimensions.");
  ops.add(kFunctionAndMethod, "unflatten(input, dim, sizes)", unflatten).doc("Splits one dimension into several.");
  Op& squeezing = ops.add(kFunctionAndMethod, "squeeze(input)", [](T input) { return squeeze(input); });
  define_with_list(squeezing, "squeeze", "dim", squeeze)
      .doc("Removes the dimensions of size 1, or those of them that are listed.")
      .aten("squeeze", kExactMove)
      .aten("squeeze.dim", kExactMove, [](T x, std::int64_t dim) { return squeeze(x, {dim}); })
      .aten("squeeze.dims", kExactMove, squeezing.signatures[1].function);
  ops.add(kFunctionAndMethod, "unsqueeze(input, dim)", unsqueeze)
      .doc("Inserts a dimension of size 1.")
      .aten("unsqueeze", kExactMove);
  define_with_list(ops.add(kMethod, "expand(self, *size)", expand), "broadcast_to", "size", expand)
      .define(kMethod, "expand_as(self, other)", with_shape_of<expand>)
      .doc("Repeats the dimensions of size 1, without a copy. A size of -1 stays as it is.")
      .derivative({{kPassedOn}})
      .traced()
      .aten("expand", kExactMove);
  ops.add(kFunction, "broadcast_tensors(*tensors: Tensor=())", broadcast_tensors)
      .doc("Expands the tensors to their common shape.");
}

void declare_permutations(Table& ops) {
  const auto permuted_back = [](C c) {
    return permute(c.grad(), inverse_permutation(c.attributes<internal::OverDims>().dims));
  };
  define_with_list(ops.add("permute"), "permute", "dims", permute)
      .doc("Reorders the dimensions.")
      .derivative({{{kNothing, permuted_back}}})
      .traced()
      .aten("permute", kExactMove);
  ops.add(kFunctionAndMethod, "transpose|swapdims(input, dim0, dim1)", transpose)
      .define(kFunctionAndMethod, "swapaxes(input, axis0, axis1)", transpose)
      .doc("Swaps two dimensions.")
      .aten("transpose.int", kExactMove);
  ops.add(kFunctionAndMethod, "t(input)", t).doc("Transposes a matrix.").aten("t", kExactMove);
  ops.add(kFunctionAndMethod, "movedim|moveaxis(input, source, destination)", movedim)
      .doc("Moves dimensions to other places, and keeps the order of the rest.");
}

void declare_parts(Table& ops) {
  const Rule placed_in_zeros{{{kNothing, internal::part_gradient}}};
  ops.add("slice")
      .derivative(placed_in_zeros)
      .aten("slice.Tensor", kExactMove, slice)
      .aten("slice_backward", kExact,
            [](T g, const Shape& shape, std::int64_t dim, OptionalIndex start, OptionalIndex stop, std::int64_t step) {
              return in_zeros(g, shape, [&](T whole) { return slice(whole, dim, start, stop, step); });
            });
  ops.add(kFunctionAndMethod, "narrow(input, dim, start, length)", narrow).doc("A range along one dimension.");
  ops.add(kFunctionAndMethod, "select(input, dim, index)", samebits::select)
      .doc("One position along a dimension, which is removed.")
      .derivative(placed_in_zeros)
      .aten("select.int", kExactMove)
      .aten("select_backward", kExact, [](T g, const Shape& shape, std::int64_t dim, std::int64_t index) {
        return in_zeros(g, shape, [&](T whole) { return select(whole, dim, index); });
      });
  ops.add(kFunctionAndMethod, "diagonal(input, offset=0, dim1=0, dim2=1)", diagonal)
      .doc("A diagonal of two dimensions, as a last dimension.")
      .derivative(placed_in_zeros);

  const auto split_unevenly = [](T input, const SizeList& sizes, std::int64_t dim) {
    return split_with_sizes(input, sizes, dim);
  };
  ops.add(kFunction, "split(tensor, split_size_or_sections, dim=0)", split)
      .define(kFunction, "split(tensor, split_size_or_sections, dim=0)", split_unevenly)
      .define(kMethod, "split(self, split_size, dim=0)", split)
      .define(kMethod, "split(self, split_size, dim=0)", split_unevenly)
      .define(kFunctionAndMethod, "split_with_sizes(input, split_sizes, dim=0)", split_with_sizes)
      .doc("Cuts a dimension into pieces of one size, or of the listed sizes.")
      .derivative({{{kNothing, split_gradient}}})
      .traced()
      .aten("split.Tensor", kExactMove)
      .aten("split_with_sizes", kExactMove, split_with_sizes);
  ops.add(kFunctionAndMethod, "chunk(input, chunks, dim=0)", chunk)
      .doc("Cuts a dimension into at most so many pieces.");
  ops.add(kFunctionAndMethod, "unbind(input, dim=0)", unbind)
      .doc("`select` for every position of a dimension.")
      .derivative({{{kNothing, unbind_gradient}}})
      .traced()
      .aten("unbind.int", kExactMove);
}

}  // namespace

void declare_views(Table& ops) {
  declare_reshapes(ops);
  declare_permutations(ops);
  declare_parts(ops);
}

}  // namespace samebits::table
