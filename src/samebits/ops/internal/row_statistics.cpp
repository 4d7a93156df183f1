#include "samebits/ops/internal/row_statistics.h"

#include <numeric>

#include "samebits/core/check.h"
#include "samebits/graph/build.h"
#include "samebits/graph/composite.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::internal {
namespace {

Shape row_axes(const Tensor& x, std::int64_t rank) {
  SAMEBITS_CHECK(rank > 0 && rank <= x.dim(), "expected {} dimensions or more, got shape {}", rank,
                 to_string(x.shape()));
  Shape axes(static_cast<std::size_t>(rank), 0);
  std::iota(axes.begin(), axes.end(), x.dim() - rank);
  return axes;
}

bool has_row_kernel(const Tensor& x) {
  return x.numel() > 0 && x.is_floating_point() && !is_half(x.dtype()) && x.device() == Device::Cpu &&
         !tracing::wants_ops() && !is_recorded({&x, 1});
}

// Several passes read the rows, so rows that are not runs are gathered once.
Tensor with_rows_as_runs(const Tensor& x) {
  if (x.is_contiguous()) return x;
  return run_op("contiguous", {x},
                [&] { return wrap(graph::make(graph::Op::Cast, x.dtype(), x.shape(), {node_of(x)})); });
}

// Normalize or NormalizeGrad in the form that gives `count` numbers for each row.
class FoundInRows {
 public:
  FoundInRows(graph::Op op, std::initializer_list<Tensor> rows, graph::NodePtr last, const Shape& axes,
              std::int64_t count)
      : kept_(kept_shape(rows.begin()->shape(), axes)) {
    all_ = run_op(info(op).name, rows, [&] {
      std::vector<graph::NodePtr> operands;
      for (const Tensor& x : rows) operands.push_back(node_of(reshape(x, {numel(kept_), x.numel() / numel(kept_)})));
      operands.push_back(std::move(last));
      return wrap(graph::make(op, rows.begin()->dtype(), {numel(kept_), count}, std::move(operands),
                              {/*centered=*/1, graph::kOnlyRowStatistics}));
    });
  }

  Tensor operator[](std::int64_t column) const { return reshape(select(all_, 1, column), kept_); }

 private:
  Shape kept_;
  Tensor all_;
};

}  // namespace

Tensor RowStatistics::normalized(const Tensor& x) const {
  return (x - center.estimate - center.correction) * inverse_deviation;
}

RowStatistics row_statistics(const Tensor& x, std::int64_t rank, double eps) {
  const Shape axes = row_axes(x, rank);
  if (has_row_kernel(x)) {
    const FoundInRows found(graph::Op::Normalize, {x}, graph::scalar(eps, x.dtype()), axes, 3);
    return {{found[0], found[1]}, found[2]};
  }
  const Center center = center_of(x, axes);
  return {center, rsqrt(mean(square(x - center.estimate - center.correction), axes, true) + eps)};
}

RowGradients row_gradients(const Tensor& gradient, const Tensor& x, std::int64_t rank,
                           const Tensor& inverse_deviation) {
  const Shape axes = row_axes(x, rank);
  const Tensor& inverse = inverse_deviation;
  const auto suits = [&](const Tensor& other, const Shape& shape) {
    return has_row_kernel(other) && other.dtype() == x.dtype() && other.shape() == shape;
  };
  if (!has_row_kernel(x) || !suits(gradient, x.shape()) || !suits(inverse, kept_shape(x.shape(), axes))) {
    const Tensor z = RowStatistics{center_of(x, axes), inverse}.normalized(x);
    return {((gradient - mean(gradient, axes, true)) - z * mean(gradient * z, axes, true)) * inverse, z};
  }
  const Tensor h = with_rows_as_runs(gradient);
  const Tensor rows = with_rows_as_runs(x);
  const FoundInRows found(graph::Op::NormalizeGrad, {h, rows}, node_of(reshape(inverse, {inverse.numel(), 1})), axes,
                          4);
  // Each use normalizes anew: that is cheaper than storing the result.
  const RowStatistics statistics{{found[0], found[1]}, inverse};
  return {((h - found[2]) - statistics.normalized(rows) * found[3]) * inverse, statistics.normalized(rows)};
}

}  // namespace samebits::internal
