#include "samebits/ops/internal/placement.h"

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/index_checks.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/runtime/read_count.h"
#include "samebits/runtime/transfer.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/write.h"

namespace samebits::internal {

using graph::Op;

Tensor extract(const Tensor& source, const Layout& layout) {
  return run_op("extract", {source}, Placement{layout}, [&] { return wrap(node_of(packed(source), layout)); });
}

Tensor embed(const Tensor& base, const Tensor& value, const Layout& layout) {
  return run_op("embed", {base, value}, Placement{layout},
                [&] { return wrap(written(node_of(base), layout, value), Layout::contiguous(base.shape())); });
}

Tensor part_gradient(const autograd::Context& c) {
  return embed(zeros(c.shape(0), c.grad().dtype()), c.grad(), c.attributes<Placement>().layout);
}

Tensor take(const Tensor& input, std::int64_t axis, const Tensor& index) {
  return run_op("gather", {input, index}, Along{axis}, [&] {
    return wrap(graph::make(Op::Gather, {node_of(input), node_of(index)}, {axis}));
  });
}

Tensor put(const Tensor& input, std::int64_t axis, const Tensor& index, const Tensor& source, bool accumulate) {
  if (accumulate && input.dtype() == DType::Bool) {
    return to(put(to(input, DType::Int64), axis, index, to(source, DType::Int64), true), DType::Bool);
  }
  return run_op(accumulate ? "scatter_add" : "scatter", {input, index, source}, Along{axis}, [&] {
    return wrap(graph::make(accumulate ? Op::ScatterAdd : Op::Scatter,
                            {node_of(input), node_of(index), node_of(source)}, {axis}));
  });
}

Tensor put(const Tensor& input, std::int64_t axis, const Tensor& index, const Tensor& source, Op combiner) {
  if (combiner == Op::Scatter || combiner == Op::Add) return put(input, axis, index, source, combiner == Op::Add);
  const std::string_view op =
      combiner == Op::Mul ? "scatter_prod" : (combiner == Op::Maximum ? "scatter_amax" : "scatter_amin");
  return run_op(op, {input, index, source}, Along{axis}, [&] {
    return wrap(graph::make(Op::ScatterReduce, {node_of(input), node_of(index), node_of(source)},
                            {axis, static_cast<std::int64_t>(combiner)}));
  });
}

Tensor spread_index(const Tensor& index, Shape shape, std::int64_t axis) {
  Shape line(shape.size(), 1);
  line[axis] = shape[axis] = index.numel();
  return expand(reshape(index, line), shape);
}

Tensor take_slices(const Tensor& input, std::int64_t axis, const Tensor& index) {
  return take(input, axis, spread_index(index, input.shape(), axis));
}

std::vector<std::int64_t> read_integers(std::string_view op, const Tensor& index) {
  SAMEBITS_CHECK(index.dtype() == DType::Int64 || index.dtype() == DType::Int32,
                 "{}: expected indices of dtype int64 or int32, got {}", op, to_string(index.dtype()));
  const tracing::Pause own_read;
  const graph::NodePtr twin = index.is_cuda() ? runtime::host_twin(index.impl().storage->value()) : nullptr;
  const DeviceGuard placed(Device::Cpu);  // or within an op, the twin would be converted on that op's device
  return to(twin != nullptr ? wrap(twin, index.impl().layout) : index, DType::Int64).to_vector<std::int64_t>();
}

namespace {

// For many indices on the host, two reductions cost less than a copy.
bool is_long_and_in_range(const Tensor& index, std::int64_t size) {
  constexpr std::int64_t kMany = 1 << 16;
  if (index.numel() < kMany || index.dtype() != DType::Int64 || index.device() != Device::Cpu) return false;
  const tracing::Pause own_read;
  return min(index).item().to_int() >= 0 && max(index).item().to_int() < size;
}

}  // namespace

Tensor checked_indices(std::string_view op, std::string_view what, const Tensor& index, std::int64_t size,
                       std::optional<std::int64_t> ignored) {
  // An expanded dimension repeats its values, so one of them is enough.
  Tensor distinct = index.detach();
  Layout& layout = distinct.impl().layout;
  for (std::size_t d = 0; d < layout.shape.size(); ++d) {
    if (layout.strides[d] == 0 && layout.shape[d] > 1) layout.shape[d] = 1;
  }
  const std::uint64_t reads_before = runtime::read_count();
  if (!is_long_and_in_range(distinct, size)) {
    for (const std::int64_t value : read_integers(op, distinct)) {
      SAMEBITS_CHECK_AS(IndexError, (value >= 0 && value < size) || value == ignored,
                        "{}: {} {} is out of range, expected at least 0 and less than {}", op, what, value, size);
    }
  }
  IndexCheckLog::note(distinct, size, ignored, runtime::read_count() - reads_before);
  return to(index, DType::Int64);
}

}  // namespace samebits::internal

namespace samebits::table {

void declare_placement(Table& ops) {
  using internal::Placement;
  ops.add("extract").derivative({{{kNothing, internal::part_gradient}}}).traced("input src").moves_only();
  const auto of_base = [](C c) {
    return internal::embed(c.grad(), zeros(c.shape(1), c.grad().dtype()), c.attributes<Placement>().layout);
  };
  const auto of_value = [](C c) { return internal::extract(c.grad(), c.attributes<Placement>().layout); };
  ops.add("embed").derivative({{{kNothing, of_base}, {kNothing, of_value}}}).traced("input src").moves_only();
}

}  // namespace samebits::table
