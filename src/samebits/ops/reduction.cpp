#include "samebits/ops/reduction.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/graph/build.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/functions.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/moments.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/logic.h"
#include "samebits/ops/views.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits {

Shape internal::kept_shape(Shape shape, const Shape& axes) {
  for (const std::int64_t axis : axes) shape[axis] = 1;
  return shape;
}

std::int64_t internal::reduced_count(const Shape& shape, const Shape& axes) {
  std::int64_t count = 1;
  for (const std::int64_t axis : axes) count *= shape[axis];
  return count;
}

namespace {

using graph::Op;
using internal::check_floating;
using internal::reduced_count;

// Ascending, and none for a tensor without dimensions.
Shape axes_of(std::string_view op, const Tensor& input, const Shape& dims) {
  Shape axes = internal::wrap_dims(op, dims, input.dim());
  if (dims.empty() || input.dim() == 0) {
    axes.resize(input.shape().size());
    std::iota(axes.begin(), axes.end(), 0);
  }
  std::sort(axes.begin(), axes.end());
  return axes;
}

Tensor reduce(std::string_view op, Op primitive, const Tensor& input, const Shape& dims, bool keepdim, DType dtype) {
  const Shape axes = axes_of(op, input, dims);
  const bool has_identity = primitive == Op::Sum || primitive == Op::Prod;
  SAMEBITS_CHECK_AS(IndexError, has_identity || reduced_count(input.shape(), axes) > 0,
                    "{}: expected elements to reduce, got shape {} over dimensions {}", op, to_string(input.shape()),
                    to_string(axes));
  SAMEBITS_CHECK(accepts(primitive, compute_type(dtype)), "{}: not defined for {}, expected a numeric dtype", op,
                 to_string(dtype));
  return run_op({.name = op, .inputs = {&input, 1}, .attrs = {axes}, .dtype = dtype}, [&] {
    graph::NodePtr values = graph::cast(node_of(input), compute_type(dtype));
    graph::NodePtr result = axes.empty() ? graph::make(primitive, {graph::reshape(values, {1})}, {0})
                                         : graph::make(primitive, {std::move(values)}, axes);
    Shape shape = internal::kept_shape(input.shape(), axes);
    for (std::size_t i = axes.size(); !keepdim && i-- > 0;) shape.erase_at(axes[i]);
    return wrap(std::move(result), Layout::contiguous(shape));
  });
}

DType accumulator_type(const Tensor& input, std::optional<DType> dtype) {
  return dtype.value_or(input.is_floating_point() ? input.dtype() : DType::Int64);
}

Tensor find(std::string_view op, Op primitive, const Tensor& input, std::optional<std::int64_t> dim, bool keepdim) {
  return reduce(op, primitive, input, dim ? Shape{*dim} : Shape{}, keepdim, input.dtype());
}

ValuesAndIndices find_with_values(std::string_view op, Op primitive, const Tensor& input, std::int64_t dim,
                                  bool keepdim) {
  const Tensor indices = find(op, primitive, input, dim, true);
  if (input.dim() == 0) return {clone(input), indices};
  const Tensor values = internal::take(input, wrap_dim(op, dim, input.dim()), indices);
  if (keepdim) return {values, indices};
  return {squeeze(values, {dim}), squeeze(indices, {dim})};
}

Tensor test_elements(std::string_view op, bool every, const Tensor& input, const Shape& dims, bool keepdim) {
  const bool none = reduced_count(input.shape(), axes_of(op, input, dims)) == 0;
  const Tensor result = none ? eq(sum(input.detach(), dims, keepdim), every ? 0 : 1)
                             : reduce(op, every ? Op::Min : Op::Max, input, dims, keepdim, DType::Bool);
  return input.dtype() == DType::UInt8 ? to(result, DType::UInt8) : result;
}

// x to a positive power, with a gradient of 0 where x is 0 and the true one may be infinite.
Tensor power_flat_at_zero(const Tensor& x, double exponent) {
  const Tensor zero = eq(x, 0);
  return where(zero, 0, pow(where(zero, 1, x), exponent));
}

Tensor variance(std::string_view op, const Tensor& input, const Shape& dims, double correction, bool keepdim,
                bool root) {
  check_floating(op, input);
  const Shape axes = axes_of(op, input, dims);
  const double divisor = in_default_float_environment(
      [&] { return std::max(static_cast<double>(reduced_count(input.shape(), axes)) - correction, 0.0); });
  tracing::arguments("dim={}, correction={}, keepdim={}", axes, correction, keepdim);
  return run_op(op, {input}, {axes, divisor}, [&] {
    const Tensor scale = internal::scale_for_squares(input, axes);
    Tensor result = internal::moments(scale.defined() ? input * scale : input, axes).squares / divisor;
    if (root) result = sqrt(result);
    if (scale.defined()) result = root ? result / scale : result / scale / scale;
    return to(keepdim || axes.empty() ? result : squeeze(result, axes), input.dtype());
  });
}

}  // namespace

Tensor sum(const Tensor& input, const Shape& dims, bool keepdim, std::optional<DType> dtype) {
  return reduce("sum", Op::Sum, input, dims, keepdim, accumulator_type(input, dtype));
}

Tensor prod(const Tensor& input, const Shape& dims, bool keepdim, std::optional<DType> dtype) {
  return reduce("prod", Op::Prod, input, dims, keepdim, accumulator_type(input, dtype));
}

Tensor mean(const Tensor& input, const Shape& dims, bool keepdim, std::optional<DType> dtype) {
  const DType result = dtype.value_or(input.dtype());
  SAMEBITS_CHECK(is_floating(result), "mean: expected a floating-point tensor or dtype, got {}", to_string(result));
  const Shape axes = axes_of("mean", input, dims);
  return run_op({.name = "mean", .inputs = {&input, 1}, .attrs = {axes}, .dtype = result},
                [&] { return sum(input, axes, keepdim, result) / reduced_count(input.shape(), axes); });
}

Tensor var(const Tensor& input, const Shape& dims, double correction, bool keepdim) {
  return variance("var", input, dims, correction, keepdim, false);
}

Tensor stddev(const Tensor& input, const Shape& dims, double correction, bool keepdim) {
  return variance("std", input, dims, correction, keepdim, true);
}

Tensor logsumexp(const Tensor& input, const Shape& dims, bool keepdim) {
  const Shape axes = axes_of("logsumexp", input, dims);
  tracing::arguments("dim={}, keepdim={}", axes, keepdim);
  return run_formula("logsumexp", {input}, [=](Inputs in) {
    const Tensor x = to(in[0], internal::float_type(in[0].dtype()));
    if (x.numel() == 0) return log(sum(x, axes, keepdim));
    const Tensor largest = amax(x.detach(), axes, true);
    const Tensor shift = where(isinf(largest), 0, largest);
    const Tensor total = internal::precise_sum(exp(x - shift), axes, keepdim);
    return log(total) + reshape(shift, total.shape());
  });
}

Tensor norm(const Tensor& input, double p, const Shape& dims, bool keepdim) {
  check_floating("norm", input);
  SAMEBITS_CHECK_AS(ValueError, !std::isnan(p), "norm: expected a number for p, got nan");
  const Shape axes = axes_of("norm", input, dims);
  const double root = in_default_float_environment([&] { return 1 / p; });
  tracing::arguments("p={}, dim={}, keepdim={}", p, axes, keepdim);
  return run_formula("norm", {input}, [=](Inputs in) {
    const Tensor& x = in[0];
    if (p == 0) return sum(abs(sign(x)) + to(isnan(x), x.dtype()), axes, keepdim);
    if (p == 1) return sum(abs(x), axes, keepdim);
    if (p == 2) return to(power_flat_at_zero(sum(square(to(x, DType::Float64)), axes, keepdim), 0.5), x.dtype());
    if (std::isinf(p)) return p > 0 ? amax(abs(x), axes, keepdim) : amin(abs(x), axes, keepdim);
    if (p < 0) {
      // One zero makes the norm 0, and flat in every element.
      const Tensor zero = eq(x, 0);
      return pow(sum(pow(where(zero, 1, abs(x)), p), axes, keepdim), root) * logical_not(any(zero, axes, keepdim));
    }
    return power_flat_at_zero(sum(power_flat_at_zero(abs(x), p), axes, keepdim), root);
  });
}

Tensor amax(const Tensor& input, const Shape& dims, bool keepdim) {
  return reduce("amax", Op::Max, input, dims, keepdim, input.dtype());
}
Tensor amin(const Tensor& input, const Shape& dims, bool keepdim) {
  return reduce("amin", Op::Min, input, dims, keepdim, input.dtype());
}
ValuesAndIndices max(const Tensor& input, std::int64_t dim, bool keepdim) {
  return find_with_values("max", Op::ArgMax, input, dim, keepdim);
}
ValuesAndIndices min(const Tensor& input, std::int64_t dim, bool keepdim) {
  return find_with_values("min", Op::ArgMin, input, dim, keepdim);
}
Tensor argmax(const Tensor& input, std::optional<std::int64_t> dim, bool keepdim) {
  return find("argmax", Op::ArgMax, input, dim, keepdim);
}
Tensor argmin(const Tensor& input, std::optional<std::int64_t> dim, bool keepdim) {
  return find("argmin", Op::ArgMin, input, dim, keepdim);
}

Tensor all(const Tensor& input, const Shape& dims, bool keepdim) {
  return test_elements("all", true, input, dims, keepdim);
}
Tensor any(const Tensor& input, const Shape& dims, bool keepdim) {
  return test_elements("any", false, input, dims, keepdim);
}
Tensor count_nonzero(const Tensor& input, const Shape& dims) {
  return reduce("count_nonzero", Op::Sum, to(input, DType::Bool), dims, false, DType::Int64);
}

Tensor sum_to_size(const Tensor& input, const Shape& shape) {
  if (input.shape() == shape) return input;
  internal::check_broadcasts_to("sum_to_size", "a size", shape, input.shape());
  const std::size_t lead = input.shape().size() - shape.size();
  Shape axes;
  for (std::size_t d = 0; d < input.shape().size(); ++d) {
    if (d < lead || shape[d - lead] != input.shape()[d]) axes.push_back(static_cast<std::int64_t>(d));
  }
  return reshape(sum(input, axes, true), shape);
}

}  // namespace samebits
