#include "samebits/graph/build.h"

#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/recycling.h"
#include "samebits/graph/watcher.h"

namespace samebits::graph {
namespace {

struct Type {
  DType dtype;
  Shape shape;
};

Type broadcast_type(Op op, const std::vector<NodePtr>& operands) {
  Type type{operands.back()->dtype, operands.back()->shape};
  for (std::size_t i = 0; i + 1 < operands.size(); ++i) {
    const Node& operand = *operands[i];
    const DType expected = op == Op::Where && i == 0 ? DType::Bool : type.dtype;
    SAMEBITS_CHECK(operand.dtype == expected, "{}: expected {}, got {}", info(op).name, to_string(expected),
                   to_string(operand.dtype));
    if (operand.shape == type.shape) continue;
    auto shape = broadcast_shapes(operand.shape, type.shape);
    if (!shape) {
      fail("{}: shapes {} and {} do not broadcast", info(op).name, to_string(operand.shape), to_string(type.shape));
    }
    type.shape = std::move(*shape);
  }
  return type;
}

Type infer(Op op, const std::vector<NodePtr>& operands, const Attrs& attrs) {
  Type type{operands[0]->dtype, operands[0]->shape};
  switch (info(op).result) {
    case Result::Broadcast:
      return broadcast_type(op, operands);
    case Result::Compare:
      return {DType::Bool, broadcast_type(op, operands).shape};
    case Result::ReduceToIndex:
      type.dtype = DType::Int64;
      [[fallthrough]];
    case Result::Reduce:
      for (const std::int64_t axis : attrs) type.shape[axis] = 1;
      return type;
    case Result::Product:
      type.shape.back() = operands[1]->shape.back();
      return type;
    case Result::Concat:
      for (std::size_t i = 1; i < operands.size(); ++i) type.shape[attrs[0]] += operands[i]->shape[attrs[0]];
      return type;
    case Result::Gather:
      return {type.dtype, operands[1]->shape};
    case Result::IndexLikeFirst:
      return {DType::Int64, type.shape};
    case Result::LikeFirst:
      return type;
    case Result::Declared:
      break;
  }
  fail("{}: the result must be declared", info(op).name);
}

// A plan reads complex numbers as pairs of real ones.
Args offset_in_plan(std::int64_t offset, DType dtype) {
  return {static_cast<std::uint64_t>(is_complex(dtype) ? 2 * offset : offset), 0};
}

}  // namespace

NodePtr make(Op op, std::vector<NodePtr> operands, Attrs attrs) {
  Type type = infer(op, operands, attrs);
  return make(op, type.dtype, std::move(type.shape), std::move(operands), std::move(attrs));
}

NodePtr make(Op op, DType dtype, Shape shape, std::vector<NodePtr> operands, Attrs attrs, Args args) {
  const OpInfo& row = info(op);
  SAMEBITS_CHECK(row.arity < 0 || static_cast<std::size_t>(row.arity) == operands.size(),
                 "{}: expected {} operands, got {}", row.name, row.arity, operands.size());
  const DType given = operands.empty() ? dtype : operands[0]->dtype;
  SAMEBITS_CHECK(can_record(op, given), "{}: not defined for {}", row.name, to_string(given));
  check_shape(row.name, shape);
  SAMEBITS_CHECK(shape.size() < kMaxRank || !is_complex(dtype), "expected a complex tensor of at most {} dimensions",
                 kMaxRank - 1);
  auto node = make_recycled<Node>(op, dtype, std::move(shape), std::move(operands), std::move(attrs), args);
  NodeWatcher::announce(node);
  return node;
}

NodePtr input(DType dtype, Shape shape, BufferPtr buffer) {
  NodePtr node = make(Op::Input, dtype, std::move(shape), {});
  node->resolve(std::move(buffer));
  return node;
}

NodePtr scalar(Scalar value, DType dtype) {
  if (is_complex(dtype))
    return complex_of(scalar(value.real(), real_type(dtype)), scalar(value.imag(), real_type(dtype)));
  return make(Op::Scalar, dtype, {}, {}, {}, {value.bits_as(dtype), 0});
}

NodePtr full(const Shape& shape, Scalar value, DType dtype) { return broadcast_to(scalar(value, dtype), shape); }

NodePtr iota(const Shape& shape) { return make(Op::Iota, DType::Int64, shape, {}); }

NodePtr random_bits(const Shape& shape, DType dtype, std::uint64_t key, std::uint64_t draw) {
  return make(Op::RandomBits, dtype, shape, {}, {}, {key, draw});
}

NodePtr cast(NodePtr x, DType dtype) {
  if (x->dtype == dtype) return x;
  if (is_complex(x->dtype) != is_complex(dtype)) {
    if (is_complex(dtype)) return complex_of(cast(std::move(x), real_type(dtype)), scalar(0, real_type(dtype)));
    return dtype == DType::Bool ? make(Op::NotEqual, {x, scalar(0, x->dtype)}) : cast(part_of(std::move(x), 0), dtype);
  }
  Shape shape = x->shape;
  return make(Op::Cast, dtype, std::move(shape), {std::move(x)});
}

NodePtr complex_of(NodePtr real, NodePtr imaginary) {
  const Type type = broadcast_type(Op::Complex, {real, imaginary});
  return make(Op::Complex, complex_type(type.dtype), type.shape,
              {broadcast_to(std::move(real), type.shape), broadcast_to(std::move(imaginary), type.shape)});
}

NodePtr part_of(NodePtr z, std::int64_t part) {
  const Type type{real_type(z->dtype), z->shape};
  return make(Op::Part, type.dtype, type.shape, {std::move(z)}, {part});
}

NodePtr as_pairs(NodePtr z) {
  Type type{real_type(z->dtype), z->shape};
  type.shape.push_back(2);
  return make(Op::Reinterpret, type.dtype, std::move(type.shape), {std::move(z)});
}

NodePtr as_complex(NodePtr pairs) {
  Type type{complex_type(pairs->dtype), pairs->shape};
  type.shape.erase_at(type.shape.size() - 1);
  return make(Op::Reinterpret, type.dtype, std::move(type.shape), {std::move(pairs)});
}

NodePtr view(NodePtr x, Shape shape, Shape strides, std::int64_t offset) {
  if (shape == x->shape && is_contiguous(shape, strides)) return x;
  // Strides that nothing steps along are zeroed, so that equal views have equal keys.
  const bool empty = numel(shape) == 0;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (empty || shape[d] == 1) strides[d] = 0;
  }
  const DType dtype = x->dtype;
  const Args args = offset_in_plan(empty ? 0 : offset, dtype);
  return make(Op::View, dtype, std::move(shape), {std::move(x)}, std::move(strides), args);
}

NodePtr update(NodePtr base, NodePtr source, Shape strides, std::int64_t offset) {
  if (numel(source->shape) == 0) return base;
  const DType dtype = base->dtype;
  Shape shape = base->shape;
  return make(Op::Update, dtype, std::move(shape), {std::move(base), std::move(source)}, std::move(strides),
              offset_in_plan(offset, dtype));
}

NodePtr reshape(NodePtr x, const Shape& shape) { return view(std::move(x), shape, contiguous_strides(shape)); }

NodePtr permute(NodePtr x, const Shape& order) {
  const Shape source_strides = contiguous_strides(x->shape);
  Shape shape;
  Shape strides;
  for (const std::int64_t axis : order) {
    shape.push_back(x->shape[axis]);
    strides.push_back(source_strides[axis]);
  }
  return view(std::move(x), std::move(shape), std::move(strides));
}

NodePtr broadcast_to(NodePtr x, const Shape& shape) {
  Shape strides = broadcast_strides(x->shape, contiguous_strides(x->shape), shape);
  return view(std::move(x), shape, std::move(strides));
}

}  // namespace samebits::graph
