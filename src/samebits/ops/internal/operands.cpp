#include "samebits/ops/internal/operands.h"

#include <algorithm>
#include <array>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/convert.h"
#include "samebits/core/float_environment.h"
#include "samebits/graph/build.h"
#include "samebits/ops/complex/complex.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"

namespace samebits::internal {
namespace {

using graph::NodePtr;
using graph::Op;

// The order in memory of the first operand that spans the result, or nothing if that is row-major.
Shape unusual_memory_order(const Shape& shape, std::initializer_list<Tensor> operands) {
  for (const Tensor& operand : operands) {
    const Layout& layout = operand.impl().layout;
    if (layout.shape != shape) continue;
    if (layout.is_contiguous()) break;
    if (layout.overlaps_itself()) continue;
    const Shape order = layout.memory_order();
    return std::is_sorted(order.begin(), order.end()) ? Shape{} : order;
  }
  return {};
}

// The usual case needs no view, cast or check: each operand is a whole node of `dtype`, and all have one shape or none.
// Returns that shape, or null.
const Shape* shape_if_plain(DType dtype, std::initializer_list<Tensor> operands) {
  const Shape* shape = nullptr;
  for (const Tensor& operand : operands) {
    const TensorImpl& impl = operand.impl();
    const graph::Node& node = *impl.storage->value();
    if (node.dtype != dtype || impl.layout.shape != node.shape || !impl.layout.is_contiguous()) return nullptr;
    if (shape == nullptr || shape->empty()) {
      shape = &node.shape;
    } else if (!node.shape.empty() && node.shape != *shape) {
      return nullptr;
    }
  }
  return shape;
}

std::string_view dtypes_that_would_do(DType refused) {
  if (is_float8(refused)) return "a wider dtype; convert it first";
  return is_complex(refused) ? "real numbers" : (is_floating(refused) ? "integers" : "a numeric dtype");
}

}  // namespace

DType promote(std::initializer_list<Operand> operands) {
  // The promoted dtype among tensors with dimensions, tensors without, and numbers.
  std::array<std::optional<DType>, 3> by_rank;
  for (const Operand& operand : operands) {
    auto& slot = by_rank[operand.is_tensor() ? (operand.tensor().dim() > 0 ? 0 : 1) : 2];
    const DType dtype = operand.is_tensor() ? operand.tensor().dtype() : operand.scalar().default_dtype();
    slot = promote_types(slot.value_or(dtype), dtype);
  }
  DType result = DType::Bool;
  for (const auto& dtype : by_rank) {
    if (!dtype || kind_of(*dtype) <= kind_of(result)) continue;
    result = is_floating(result) ? complex_type(result) : *dtype;  // floats keep their precision
  }
  return result;
}

Tensor as_tensor(const Operand& operand, DType dtype) {
  if (operand.is_tensor()) return operand.tensor();
  Tensor number = wrap(graph::scalar(operand.scalar(), compute_type(dtype)));
  number.impl().is_number = true;
  return number;
}

Tensor as_fill_value(std::string_view op, const Operand& value, DType dtype) {
  if (value.is_tensor()) {
    SAMEBITS_CHECK(value.tensor().dim() == 0, "{}: expected a value with no dimensions, got shape {}", op,
                   to_string(value.tensor().shape()));
  } else {
    SAMEBITS_CHECK(value.scalar().fits(dtype), "{}: the value {} does not fit {}", op, value.scalar().to_string(),
                   to_string(dtype));
  }
  return as_tensor(value.is_tensor() ? value : Operand(rounded_to_storage(value.scalar(), dtype)), dtype);
}

Scalar rounded_to_storage(Scalar number, DType dtype) {
  if (!is_half(dtype)) return number;
  const auto bits = static_cast<std::uint16_t>(number.bits_as(dtype));
  return in_default_float_environment(
      [&] { return dtype == DType::Float16 ? convert<double>(Float16{bits}) : convert<double>(BFloat16{bits}); });
}

Shape broadcast_shape(std::string_view op, const Shape& a, const Shape& b) {
  auto shape = broadcast_shapes(a, b);
  if (!shape) {
    fail("{}: shapes {} and {} do not broadcast: from the last dimension, sizes must be equal or 1", op, to_string(a),
         to_string(b));
  }
  check_shape(op, *shape);
  return std::move(*shape);
}

void check_broadcasts_to(std::string_view op, std::string_view what, const Shape& shape, const Shape& target) {
  SAMEBITS_CHECK(broadcast_shapes(shape, target) == target, "{}: expected {} that broadcasts to {}, got shape {}", op,
                 what, to_string(target), to_string(shape));
}

void check_floating(std::string_view op, const Tensor& tensor) {
  SAMEBITS_CHECK(tensor.is_floating_point(), "{}: expected a floating-point tensor, got {}", op,
                 to_string(tensor.dtype()));
}

void check_inexact(std::string_view op, const Tensor& tensor) {
  if (!tensor.is_complex()) check_floating(op, tensor);
}

void check_same_dtype(std::string_view op, std::string_view what, const Tensor& other, const Tensor& input) {
  SAMEBITS_CHECK(!other.defined() || other.dtype() == input.dtype(),
                 "{}: expected {} of dtype {} like the input, got {}", op, what, to_string(input.dtype()),
                 to_string(other.dtype()));
}

Tensor map_elements(std::string_view op, Op primitive, DType dtype, std::initializer_list<Tensor> operands,
                    std::initializer_list<Tensor> laid_out_like) {
  if (!can_record(primitive, compute_type(dtype))) {
    if (Tensor result = is_complex(dtype) ? complex_function(primitive, dtype, operands) : Tensor(); result.defined()) {
      return result;
    }
    fail("{}: not defined for {}, expected {}", op, to_string(dtype), dtypes_that_would_do(dtype));
  }
  dtype = primitive == Op::Cast ? apparent_type(dtype) : compute_type(dtype);
  std::vector<NodePtr> nodes;
  nodes.reserve(operands.size());
  if (primitive != Op::Cast && primitive != Op::Where && info(primitive).result == graph::Result::Broadcast) {
    if (const Shape* shape = shape_if_plain(dtype, operands)) {
      for (const Tensor& operand : operands) nodes.push_back(operand.impl().storage->value());
      return wrap(graph::make(primitive, dtype, *shape, std::move(nodes)));
    }
  }

  Shape shape = operands.begin()->shape();
  for (const Tensor& operand : operands) {
    if (operand.dim() > 0 && operand.shape() != shape) shape = broadcast_shape(op, shape, operand.shape());
  }
  const Shape order = unusual_memory_order(shape, std::empty(laid_out_like) ? operands : laid_out_like);
  for (const Tensor& operand : operands) {
    NodePtr node = order.empty() || operand.dim() == 0
                       ? node_of(operand)
                       : node_of(operand, operand.impl().layout.broadcast_to(shape).permuted(order));
    const bool is_condition = primitive == Op::Where && nodes.empty();
    nodes.push_back(is_condition ? std::move(node) : graph::cast(std::move(node), dtype));
  }
  NodePtr result = primitive == Op::Cast ? std::move(nodes[0]) : graph::make(primitive, std::move(nodes));
  if (order.empty()) return wrap(std::move(result));
  Layout layout = Layout::contiguous(result->shape).permuted(inverse_permutation(order));
  return wrap(std::move(result), std::move(layout));
}

Tensor unary_op(std::string_view op, Op primitive, DType dtype, const Tensor& input) {
  return run_op({op, {&input, 1}}, [&] { return map_elements(op, primitive, dtype, {input}); });
}

Tensor binary_op(std::string_view op, Op primitive, DType dtype, const Operand& a, const Operand& b) {
  const std::initializer_list<Tensor> inputs{as_tensor(a, dtype), as_tensor(b, dtype)};
  return run_op(op, inputs, [&] { return map_elements(op, primitive, dtype, inputs); });
}

Tensor run_composite(std::string_view op, std::initializer_list<Tensor> inputs, Formula formula) {
  return run_formula(op, inputs, [formula = std::move(formula)](Inputs in) {
    return in_default_float_environment([&] { return formula(in); });
  });
}

Tensor as_floating(const Tensor& tensor) { return to(tensor, float_type(tensor.dtype())); }

Tensor packed(const Tensor& tensor) {
  const NodePtr& elements = tensor.impl().storage->value();
  const bool whole = tensor.is_contiguous() && tensor.numel() == numel(elements->shape);
  Tensor result = wrap(whole ? elements : node_of(tensor), Layout::contiguous(tensor.shape()));
  return whole ? result : tracing::derived("contiguous", {tensor}, result);
}

Shape wrap_dims(std::string_view op, const Shape& dims, std::int64_t rank) {
  Shape wrapped;
  for (const std::int64_t dim : dims) {
    const std::int64_t axis = wrap_dim(op, dim, rank);
    SAMEBITS_CHECK(std::find(wrapped.begin(), wrapped.end(), axis) == wrapped.end(),
                   "{}: dimension {} appears more than once in {}", op, axis, to_string(dims));
    wrapped.push_back(axis);
  }
  return wrapped;
}

}  // namespace samebits::internal
