#include "samebits/ops/internal/moments.h"

#include <numeric>

#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/internal/attributes.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"

namespace samebits::internal {
namespace {

Shape every_axis(const Tensor& x) {
  Shape axes(x.shape().size(), 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace

// These are ops of their own so that their gradients stay in x's dtype.
Tensor precise_sum(const Tensor& x, const Shape& axes, bool keepdim) {
  return run_op("precise_sum", {x}, Reduced{axes, keepdim},
                [&] { return to(sum(x, axes, keepdim, DType::Float64), x.dtype()); });
}

Tensor precise_sum(const Tensor& x) { return precise_sum(x, every_axis(x), false); }

Tensor precise_mean(const Tensor& x) {
  return run_op("precise_mean", {x}, Reduced{every_axis(x), false},
                [&] { return to(mean(x, {}, false, DType::Float64), x.dtype()); });
}

Moments moments(const Tensor& x, const Shape& axes) {
  Tensor center = mean(x, axes, true, DType::Float64);
  if (x.dtype() == DType::Float64) center = center + mean(x - center, axes, true);
  return {center, sum(square(to(x, DType::Float64) - center), axes, true)};
}

Tensor scale_for_squares(const Tensor& x, const Shape& axes) {
  if (x.dtype() != DType::Float64 || x.numel() == 0) return {};
  const Tensor largest = amax(abs(x.detach()), axes, true);
  const auto number = [](double value) { return as_tensor(value, DType::Float64); };
  return where(gt(largest, 0x1p400), number(0x1p-600), where(lt(largest, 0x1p-400), number(0x1p600), number(1)));
}

Center center_of(const Tensor& x, const Shape& axes) {
  const Tensor share = reciprocal(as_tensor(reduced_count(x.shape(), axes), x.dtype()));
  const Tensor estimate = sum(x.detach() * share, axes, true);
  return {estimate, mean(x - estimate, axes, true)};
}

}  // namespace samebits::internal

namespace samebits::table {

void declare_precise_sums(Table& ops) {
  ops.add("precise_sum").derivative({{{kNothing, internal::sum_gradient}}}).traced();
  ops.add("precise_mean").derivative({{{kNothing, internal::mean_gradient}}}).traced();
}

}  // namespace samebits::table
