#include "samebits/ops/internal/moments.h"

#include <numeric>

#include "samebits/ops/arithmetic.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/logic.h"
#include "samebits/ops/reduction.h"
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
  return run_op("precise_sum", {x}, {axes}, [&] { return to(sum(x, axes, keepdim, DType::Float64), x.dtype()); });
}

Tensor precise_sum(const Tensor& x) { return precise_sum(x, every_axis(x), false); }

Tensor precise_mean(const Tensor& x) {
  return run_op("precise_mean", {x}, {every_axis(x)},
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
