#include "samebits/graph/lower_dtypes.h"

#include <algorithm>
#include <array>
#include <utility>

#include "samebits/core/check.h"
#include "samebits/core/scalar.h"

namespace samebits::graph {
namespace {

Shape with_last(Shape shape, std::int64_t last) {
  shape.push_back(last);
  return shape;
}

Shape doubled(Shape strides) {
  for (std::int64_t& stride : strides) stride *= 2;
  return strides;
}

// Whether the view reaches its operand's last element when its offset is 0, which it must therefore be.
bool starts_at_zero(const Value& view, const Shape& operand) {
  std::int64_t last = 0;
  for (std::size_t d = 0; d < view.shape.size(); ++d) last += (view.shape[d] - 1) * view.attrs[d];
  return numel(view.shape) > 0 && last == numel(operand) - 1;
}

Graph without_unused_values(Graph graph) {
  std::vector<bool> is_used(graph.values.size());
  for (const int output : graph.outputs) is_used[output] = true;
  std::vector<int> order;
  for (int i = static_cast<int>(graph.values.size()); i-- > 0;) {
    if (!is_used[i]) continue;
    order.push_back(i);
    for (const int operand : graph.values[i].operands) is_used[operand] = true;
  }
  std::reverse(order.begin(), order.end());
  return reorder(std::move(graph), order);
}

// Gives each complex value both of its forms. Those that nothing reads are dropped at the end.
class DTypeLowering {
 public:
  explicit DTypeLowering(const Graph& source) : source_(source) {}

  Graph run() {
    for (const Value& value : source_.values) {
      cause_ = value.cause;
      forms_.push_back(lower(value));
    }
    std::vector<bool> is_output(graph_.values.size());
    for (const int output : source_.outputs) {
      const int whole = forms_[output].whole;
      const bool needs_copy = is_output[whole] || info(at(whole).op).kind == Kind::Leaf;
      is_output[whole] = true;
      cause_ = source_.values[output].cause;
      graph_.outputs.push_back(needs_copy ? add(Op::Cast, at(whole).dtype, at(whole).shape, {whole}) : whole);
    }
    return without_unused_values(std::move(graph_));
  }

 private:
  using Indices = InlineVector<int, 4>;

  struct Forms {
    int whole = -1;  // the value itself, or for a complex one its pairs
    std::array<int, 2> parts{-1, -1};
    bool is_split = false;  // the pairs are made from the parts, and not the other way
  };

  const Value& at(int index) const { return graph_.values[index]; }
  const Forms& operand(const Value& value, std::size_t i) const { return forms_[value.operands[i]]; }
  const Value& original(const Value& value, std::size_t i) const { return source_.values[value.operands[i]]; }

  int add(Op op, DType dtype, Shape shape, Indices operands, Attrs attrs = {}, ArgsRef args = {}) {
    graph_.values.push_back({op, dtype, false, std::move(shape), std::move(attrs), std::move(operands), args, cause_});
    return static_cast<int>(graph_.values.size()) - 1;
  }

  int add_view(int base, Shape shape, Shape strides, std::uint64_t offset = 0) {
    return add(Op::View, at(base).dtype, std::move(shape), {base}, std::move(strides), {-1, {offset, 0}});
  }

  int add_cast(int index, DType dtype) {
    return at(index).dtype == dtype ? index : add(Op::Cast, dtype, at(index).shape, {index});
  }

  Forms from_pairs(int whole, const Shape& shape) {
    const Shape strides = doubled(contiguous_strides(shape));
    return {whole, {add_view(whole, shape, strides, 0), add_view(whole, shape, strides, 1)}, false};
  }

  Forms from_parts(std::array<int, 2> parts) {
    const Shape shape = at(parts[0]).shape;
    const Shape column = with_last(shape, 1);
    const Indices columns{add_view(parts[0], column, contiguous_strides(column)),
                          add_view(parts[1], column, contiguous_strides(column))};
    return {add(Op::Concat, at(parts[0]).dtype, with_last(shape, 2), columns, {std::ssize(shape)}), parts, true};
  }

  Forms lower(const Value& value) {
    if (value.op == Op::Part) return {operand(value, 0).parts[value.attrs[0]]};
    if (value.op == Op::Complex) return from_parts({operand(value, 0).whole, operand(value, 1).whole});
    if (value.op == Op::Reinterpret) {
      const int pairs = operand(value, 0).whole;
      return is_complex(value.dtype) ? from_pairs(pairs, value.shape) : Forms{pairs};
    }
    if (is_complex(value.dtype)) return lower_complex(value);
    if (!value.operands.empty() && is_complex(original(value, 0).dtype)) return {lower_comparison(value)};
    return {value.op == Op::Cast ? lower_cast(operand(value, 0).whole, value.dtype) : lower_real(value)};
  }

  int lower_cast(int index, DType dtype) {
    const DType given = at(index).dtype;
    if (has_cast_kernel(given, dtype)) return add(Op::Cast, dtype, at(index).shape, {index});
    index = add_cast(add_cast(index, kernel_type(given)), kernel_type(dtype));
    if (is_floating(given) && is_narrow_integer(dtype)) {
      const std::int64_t highest = (std::int64_t{1} << (8 * size_of(dtype) - 1)) - 1;
      for (const auto& [op, bound] : {std::pair{Op::Minimum, highest}, std::pair{Op::Maximum, -highest - 1}}) {
        const int limit = add(Op::Scalar, DType::Int32, {}, {}, {}, {-1, {Scalar(bound).bits_as(DType::Int32), 0}});
        index = add(op, DType::Int32, at(index).shape, {index, limit});
      }
    }
    return add_cast(index, dtype);
  }

  int lower_real(Value value) {
    const bool computes = info(value.op).domain != Domain::Stored;
    for (int& index : value.operands) {
      index = forms_[index].whole;
      if (computes) index = add_cast(index, kernel_type(at(index).dtype));
    }
    const DType dtype = value.dtype;
    if (computes) value.dtype = kernel_type(dtype);
    graph_.values.push_back(std::move(value));
    return add_cast(static_cast<int>(graph_.values.size()) - 1, dtype);
  }

  int lower_comparison(const Value& value) {
    const auto of_part = [&](std::size_t part) {
      return add(value.op, DType::Bool, value.shape, {operand(value, 0).parts[part], operand(value, 1).parts[part]});
    };
    return add(value.op == Op::Equal ? Op::And : Op::Or, DType::Bool, value.shape, {of_part(0), of_part(1)});
  }

  Forms lower_complex(const Value& value) {
    if (value.op == Op::View) return lower_view(value);
    if (value.op == Op::Mul || value.op == Op::Matmul) return lower_product(value);
    const auto is_whole_array = [&](int index) {
      const Value& given = source_.values[index];
      return is_complex(given.dtype) && !forms_[index].is_split && given.shape == value.shape;
    };
    const bool prefers_parts =
        value.op == Op::Sum || (info(value.op).kind == Kind::Elementwise &&
                                !std::all_of(value.operands.begin(), value.operands.end(), is_whole_array));
    return prefers_parts ? from_parts({on_part(value, 0), on_part(value, 1)})
                         : from_pairs(on_pairs(value), value.shape);
  }

  // A view's offset counts real numbers, as graph::view has doubled it.
  Forms lower_view(const Value& value) {
    const Forms base = operand(value, 0);
    const int whole = on_pairs(value);
    if (!starts_at_zero(value, original(value, 0).shape)) return from_pairs(whole, value.shape);
    const auto part = [&](std::size_t i) {
      return base.is_split ? add_view(base.parts[i], value.shape, value.attrs)
                           : add_view(base.whole, value.shape, doubled(value.attrs), i);
    };
    return {whole, {part(0), part(1)}, base.is_split};
  }

  Forms lower_product(const Value& value) {
    const DType dtype = real_type(value.dtype);
    const auto times = [&](std::size_t i, std::size_t j) {
      return add(value.op, dtype, value.shape, {operand(value, 0).parts[i], operand(value, 1).parts[j]}, value.attrs);
    };
    return from_parts({add(Op::Sub, dtype, value.shape, {times(0, 0), times(1, 1)}),
                       add(Op::Add, dtype, value.shape, {times(0, 1), times(1, 0)})});
  }

  int on_part(const Value& value, std::size_t part) {
    Indices operands;
    for (const int index : value.operands) {
      operands.push_back(is_complex(source_.values[index].dtype) ? forms_[index].parts[part] : forms_[index].whole);
    }
    return add(value.op, real_type(value.dtype), value.shape, std::move(operands), value.attrs);
  }

  int on_pairs(Value value) {
    for (int& index : value.operands) {
      const Value& given = source_.values[index];
      index = forms_[index].whole;
      if (is_complex(given.dtype)) continue;
      // Both parts have the same index.
      index = add_view(index, with_last(given.shape, 2), with_last(contiguous_strides(given.shape), 0));
    }
    if (value.op == Op::View || value.op == Op::Update) value.attrs = with_last(doubled(value.attrs), 1);
    value.dtype = real_type(value.dtype);
    value.shape.push_back(2);
    graph_.values.push_back(std::move(value));
    return static_cast<int>(graph_.values.size()) - 1;
  }

  const Graph& source_;
  Graph graph_;
  std::vector<Forms> forms_;
  int cause_ = -1;
};

}  // namespace

Graph lower_dtypes(Graph graph) {
  const auto has_kernels = [](const Value& value) { return value.dtype <= DType::Float64; };
  if (std::all_of(graph.values.begin(), graph.values.end(), has_kernels)) return graph;
  return DTypeLowering(graph).run();
}

}  // namespace samebits::graph
