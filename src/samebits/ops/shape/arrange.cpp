#include "samebits/ops/shape/arrange.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits {
namespace {

// No tensor has a dimension this long, and sums of a few such sizes do not overflow.
constexpr std::int64_t kHugeSize = std::int64_t{1} << 59;

// PyTorch lets a vector of no elements join anything.
bool is_placeholder(const Tensor& tensor) { return tensor.dim() == 1 && tensor.numel() == 0; }

Tensor join(const std::vector<Tensor>& tensors, std::int64_t axis, DType dtype) {
  std::vector<graph::NodePtr> parts;
  parts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    if (!is_placeholder(tensor)) parts.push_back(graph::cast(node_of(tensor), dtype));
  }
  return parts.empty() ? zeros({0}, dtype) : wrap(graph::make(graph::Op::Concat, std::move(parts), {axis}));
}

DType common_dtype(std::string_view op, const std::vector<Tensor>& tensors) {
  SAMEBITS_CHECK_AS(ValueError, !tensors.empty(), "{}: expected at least one tensor", op);
  DType dtype = DType::Bool;
  for (const Tensor& tensor : tensors) dtype = promote_types(dtype, tensor.dtype());
  return dtype;
}

// The elements of `input` read through `before`, repeated to `after`, in `shape`.
Tensor repeated(std::string_view op, const Tensor& input, const Shape& before, const Shape& after, const Shape& shape) {
  check_fits_memory(op, input.dtype(), shape);
  return reshape(contiguous(clone(expand(reshape(input, before), after))), shape);
}

Tensor pad_constant(Tensor input, const Shape& padding, Scalar value) {
  Shape shape = input.shape();
  Shape corner(shape.size(), 0);
  for (std::size_t pair = 0; pair < padding.size() / 2; ++pair) {
    const auto axis = static_cast<std::int64_t>(shape.size() - 1 - pair);
    const std::int64_t before = padding[2 * pair];
    const std::int64_t after = padding[2 * pair + 1];
    const std::int64_t kept = shape[axis] + std::min<std::int64_t>(before, 0) + std::min<std::int64_t>(after, 0);
    SAMEBITS_CHECK(kept >= 0, "pad: padding {} crops more than the {} elements of dimension {}", to_string(padding),
                   shape[axis], axis);
    if (kept < shape[axis]) input = narrow(input, axis, std::max<std::int64_t>(-before, 0), kept);
    corner[axis] = std::max<std::int64_t>(before, 0);
    shape[axis] += before + after;
  }
  check_fits_memory("pad", input.dtype(), shape);
  Layout place{input.shape(), contiguous_strides(shape), 0};
  for (std::size_t d = 0; d < shape.size(); ++d) place.offset += corner[d] * place.strides[d];
  const Tensor fill = to(internal::as_fill_value("pad", value, input.dtype()), input.dtype());
  return internal::embed(expand(fill, shape), input, place);
}

Tensor pad_from_edges(const Tensor& input, std::int64_t axis, std::int64_t before, std::int64_t after, PadMode mode) {
  const std::int64_t size = input.size(axis);
  // As in PyTorch, the circular mode crops first, and wraps what is left.
  const std::int64_t kept = size + std::min<std::int64_t>(before, 0) + std::min<std::int64_t>(after, 0);
  if (mode == PadMode::Circular && kept < size) {
    SAMEBITS_CHECK(kept >= 0, "pad: padding ({}, {}) crops more than the {} elements of dimension {}", before, after,
                   size, axis);
    return pad_from_edges(narrow(input, axis, std::max<std::int64_t>(-before, 0), kept), axis,
                          std::max<std::int64_t>(before, 0), std::max<std::int64_t>(after, 0), mode);
  }
  const std::int64_t most = mode == PadMode::Reflect ? size - 1 : (mode == PadMode::Circular ? size : kHugeSize);
  SAMEBITS_CHECK(size > 0 && std::max(before, after) <= most && size + before + after >= 0,
                 "pad: padding ({}, {}) does not suit dimension {} of size {} in this mode", before, after, axis, size);
  check_fits_memory("pad", DType::Int64, {size + before + after});
  std::vector<std::int64_t> sources;
  for (std::int64_t i = -before; i < size + after; ++i) {
    sources.push_back(mode == PadMode::Reflect    ? size - 1 - std::abs(size - 1 - std::abs(i))
                      : mode == PadMode::Circular ? (i + size) % size
                                                  : std::clamp<std::int64_t>(i, 0, size - 1));
  }
  const DeviceGuard placed(input.device());
  return internal::take_slices(input, axis, tracing::derived("positions", {}, tensor(sources)));
}

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim) {
  const DType dtype = common_dtype("cat", tensors);
  const auto model = std::find_if_not(tensors.begin(), tensors.end(), is_placeholder);
  Shape shape = model == tensors.end() ? Shape{0} : model->shape();
  SAMEBITS_CHECK(!shape.empty(), "cat: expected tensors with at least one dimension; stack joins those with none");
  const std::int64_t axis = model == tensors.end() ? 0 : wrap_dim("cat", dim, model->dim());
  std::int64_t length = 0;
  for (const Tensor& tensor : tensors) {
    if (is_placeholder(tensor)) continue;
    if (tensor.shape().size() == shape.size()) shape[axis] = tensor.size(axis);
    SAMEBITS_CHECK(tensor.shape() == shape, "cat: expected shapes that differ only in dimension {}, got {} and {}",
                   axis, to_string(model->shape()), to_string(tensor.shape()));
    length = std::min(length + shape[axis], kHugeSize);
  }
  shape[axis] = length;
  check_shape("cat", shape);
  return run_op({"cat", tensors, internal::Along{axis}}, [&] { return join(tensors, axis, dtype); });
}

Tensor stack(const std::vector<Tensor>& tensors, std::int64_t dim) {
  common_dtype("stack", tensors);
  const std::int64_t axis = wrap_dim("stack", dim, tensors[0].dim() + 1);
  return run_op({"stack", tensors, internal::Along{axis}}, [&] {
    std::vector<Tensor> slices;
    slices.reserve(tensors.size());
    for (const Tensor& tensor : tensors) {
      SAMEBITS_CHECK(tensor.shape() == tensors[0].shape(), "stack: expected equal shapes, got {} and {}",
                     to_string(tensors[0].shape()), to_string(tensor.shape()));
      slices.push_back(unsqueeze(tensor, axis));
    }
    return cat(slices, axis);
  });
}

Tensor repeat(const Tensor& input, const Shape& repeats) {
  SAMEBITS_CHECK(repeats.size() >= input.shape().size(), "repeat: expected at least {} counts for shape {}, got {}",
                 input.dim(), to_string(input.shape()), to_string(repeats));
  const std::size_t lead = repeats.size() - input.shape().size();
  Shape before;
  Shape after;
  for (std::size_t d = 0; d < repeats.size(); ++d) {
    const std::int64_t size = d < lead ? 1 : input.shape()[d - lead];
    for (const std::int64_t each : {std::int64_t{1}, size}) before.push_back(each);
    for (const std::int64_t each : {repeats[d], size}) after.push_back(each);
  }
  check_shape("repeat", repeats);
  check_shape("repeat", after);
  Shape shape;
  for (std::size_t d = 0; d < after.size(); d += 2) shape.push_back(after[d] * after[d + 1]);
  return repeated("repeat", input, before, after, shape);
}

Tensor tile(const Tensor& input, const Shape& repeats) {
  Shape counts = repeats;
  while (counts.size() < input.shape().size()) counts.insert_at(0, 1);
  return repeat(input, counts);
}

Tensor repeat_interleave(const Tensor& input, const Operand& repeats, std::optional<std::int64_t> dim) {
  constexpr std::string_view kOp = "repeat_interleave";
  const Tensor source = dim && input.dim() > 0 ? input : flatten(input);
  const std::int64_t axis = wrap_dim(kOp, dim.value_or(0), source.dim());
  const Tensor given = internal::as_tensor(repeats, repeats.scalar().default_dtype());
  const std::vector<std::int64_t> counts = internal::read_integers(kOp, given);
  SAMEBITS_CHECK(given.dim() <= 1 && (given.numel() == 1 || given.numel() == source.size(axis)),
                 "{}: expected one count or {}, got shape {}", kOp, source.size(axis), to_string(given.shape()));
  std::int64_t total = 0;
  for (const std::int64_t count : counts) {
    SAMEBITS_CHECK(count >= 0, "{}: expected counts of at least 0, got {}", kOp, count);
    total = std::min(total + std::min(count, kHugeSize), kHugeSize);
  }
  if (counts.size() == 1) {
    Shape before = source.shape();
    before.insert_at(axis + 1, 1);
    Shape after = before;
    after[axis + 1] = total;
    check_shape(kOp, after);
    Shape shape = source.shape();
    shape[axis] *= total;
    return repeated(kOp, source, before, after, shape);
  }
  check_fits_memory(kOp, DType::Int64, {total});
  std::vector<std::int64_t> sources;
  for (std::size_t i = 0; i < counts.size(); ++i)
    sources.insert(sources.end(), counts[i], static_cast<std::int64_t>(i));
  const DeviceGuard placed(input.device());
  return internal::take_slices(source, axis, tracing::derived("positions", {given}, tensor(sources)));
}

Tensor flip(const Tensor& input, const Shape& dims) {
  const Shape axes = internal::wrap_dims("flip", dims, input.dim());
  if (input.numel() <= 1) return clone(input);
  Layout layout = input.impl().layout;
  for (const std::int64_t axis : axes) {
    layout.offset += (layout.shape[axis] - 1) * layout.strides[axis];
    layout.strides[axis] = -layout.strides[axis];
  }
  return run_op("flip", {input}, internal::OverDims{axes}, [&] { return wrap(node_of(input, layout)); });
}

Tensor roll(const Tensor& input, const Shape& shifts, const Shape& dims) {
  SAMEBITS_CHECK(shifts.size() == std::max<std::size_t>(dims.size(), 1),
                 "roll: expected one shift for each dimension, got {} for {}", to_string(shifts), to_string(dims));
  if (dims.empty()) return reshape(roll(flatten(input), shifts, {0}), input.shape());
  SAMEBITS_CHECK_AS(IndexError, input.dim() > 0, "roll: got dimensions {}, but the tensor has none", to_string(dims));
  Tensor result = input;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const std::int64_t size = input.size(wrap_dim("roll", dims[i], input.dim()));
    const std::int64_t moved = size == 0 ? 0 : (shifts[i] % size + size) % size;
    const std::vector<Tensor> parts = split_with_sizes(result, {size - moved, moved}, dims[i]);
    result = cat({parts[1], parts[0]}, dims[i]);
  }
  return result;
}

Tensor diag(const Tensor& input, std::int64_t diagonal) {
  SAMEBITS_CHECK(input.dim() == 1 || input.dim() == 2, "diag: expected a vector or a matrix, got shape {}",
                 to_string(input.shape()));
  if (input.dim() == 2) return clone(samebits::diagonal(input, diagonal));
  const std::int64_t away = std::abs(std::clamp(diagonal, -kHugeSize, kHugeSize));
  const std::int64_t side = input.numel() + away;
  check_fits_memory("diag", input.dtype(), {side, side});
  return internal::embed(zeros({side, side}, input.dtype(), input.device()), input,
                         {input.shape(), {side + 1}, diagonal >= 0 ? away : away * side});
}

Tensor pad(const Tensor& input, const Shape& padding, PadMode mode, Scalar value) {
  SAMEBITS_CHECK(padding.size() % 2 == 0 && padding.size() <= 2 * input.shape().size(),
                 "pad: expected at most {} pairs of amounts for shape {}, got {}", input.dim(),
                 to_string(input.shape()), to_string(padding));
  for (const std::int64_t amount : padding) {
    SAMEBITS_CHECK(amount > -kHugeSize && amount < kHugeSize, "pad: the amount {} overflows", amount);
  }
  if (mode == PadMode::Constant) return pad_constant(input, padding, value);
  SAMEBITS_CHECK(value.to_double() == 0, "pad: only the constant mode takes a value, got {}", value.to_string());
  // A corner's gradient is a sum of sums.
  Tensor result = clone(widened(input));
  for (std::size_t pair = 0; pair < padding.size() / 2; ++pair) {
    const std::int64_t axis = input.dim() - 1 - static_cast<std::int64_t>(pair);
    result = pad_from_edges(result, axis, padding[2 * pair], padding[2 * pair + 1], mode);
  }
  return to(result, input.dtype());
}

}  // namespace samebits

namespace samebits::table {
namespace {

void cat_gradients(C c, std::span<Tensor> gradients) {
  const std::int64_t axis = c.attributes<internal::Along>().dim;
  std::int64_t start = 0;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const bool is_placeholder = c.shape(i) == Shape{0};
    const std::int64_t length = is_placeholder ? 0 : c.shape(i)[axis];
    if (c.needs(i))
      gradients[i] = is_placeholder ? zeros({0}, c.grad().dtype()) : narrow(c.grad(), axis, start, length);
    start += length;
  }
}

void stack_gradients(C c, std::span<Tensor> gradients) {
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (c.needs(i)) gradients[i] = select(c.grad(), c.attributes<internal::Along>().dim, static_cast<std::int64_t>(i));
  }
}

Tensor pad_by_name(T input, const SizeList& padding, std::string_view mode, std::optional<Scalar> value) {
  return pad(input, padding,
             choose<PadMode, NotImplementedError>("mode", mode, {"constant", "reflect", "replicate", "circular"}),
             value.value_or(0));
}

template <PadMode kMode>
Tensor pad_in_mode(T input, const Shape& padding) {
  return pad(input, padding, kMode);
}

}  // namespace

void declare_arrangements(Table& ops) {
  ops.add(kFunction, "cat|concat|concatenate(tensors, dim=0)", cat)
      .doc("Joins tensors along a dimension that they have.")
      .derivative(joint_rule(kNothing, cat_gradients))
      .traced()
      .moves_only();
  ops.add(kFunction, "stack(tensors, dim=0)", stack)
      .doc("Joins tensors along a new dimension.")
      .derivative(joint_rule(kNothing, stack_gradients))
      .traced()
      .moves_only()
      .aten("stack", kExactMove);
  ops.add(kMethod, "repeat(self, *repeats)", repeat).doc("Repeats the whole tensor along each dimension.");
  ops.add(kFunction, "tile(input, dims)", tile)
      .define(kMethod, "tile(self, *dims)", tile)
      .doc("`repeat`, with 1 for the leading dimensions that are not listed.");
  ops.add(kFunctionAndMethod, "repeat_interleave(input, repeats, dim=None)", repeat_interleave)
      .doc("Repeats each element, all equally often or as a tensor of counts says.");
  ops.add(kFunction, "flip(input, dims)", flip)
      .define(kMethod, "flip(self, *dims)", flip)
      .doc("Reverses dimensions.")
      .derivative({{{kNothing, [](C c) { return flip(c.grad(), c.attributes<internal::OverDims>().dims); }}}})
      .traced()
      .moves_only();
  ops.add(kFunctionAndMethod, "roll(input, shifts, dims=None)",
          [](T input, const Shape& shifts, const Dims& dims) { return roll(input, shifts, dims); })
      .doc("Rotates the elements along dimensions.");
  ops.add(kFunctionAndMethod, "diag(input, diagonal=0)", diag)
      .doc("A matrix from its diagonal, or the diagonal of a matrix.");
  ops.add(kFunctional, "pad(input, pad, mode='constant', value=None)", pad_by_name)
      .doc(
          "Pads the last dimensions, with a value or by `'reflect'`, `'replicate'` or `'circular'`. A negative amount "
          "crops.")
      .aten("constant_pad_nd", kExact,
            [](T x, const Shape& padding, Scalar value) { return pad(x, padding, PadMode::Constant, value); })
      .aten_backward("reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward",
                     like_saved_images(), pad_in_mode<PadMode::Reflect>)
      .aten_backward("replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward",
                     like_saved_images(), pad_in_mode<PadMode::Replicate>);
}

}  // namespace samebits::table
