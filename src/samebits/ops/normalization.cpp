#include "samebits/ops/normalization.h"

#include <algorithm>
#include <limits>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"

#include "samebits/graph/build.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/creation.h"
#include "samebits/ops/functions.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/fused_norm.h"
#include "samebits/ops/internal/moments.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction.h"
#include "samebits/ops/views.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"
#include "samebits/tensor/write.h"

namespace samebits {

Tensor internal::normalize_rows(std::initializer_list<Tensor> operands, const OpAttrs& attrs) {
  const graph::Op op = operands.size() == 1 ? graph::Op::Normalize : graph::Op::NormalizeGrad;
  return run_op(info(op).name, operands, attrs, [&] {
    std::vector<graph::NodePtr> nodes;
    for (const Tensor& operand : operands) nodes.push_back(node_of(flatten(operand, -attrs.ints[0])));
    nodes.push_back(graph::scalar(attrs.real, nodes[0]->dtype));
    return wrap(graph::make(op, std::move(nodes), {attrs.ints[1]}), Layout::contiguous(operands.begin()->shape()));
  });
}

Tensor internal::per_channel(const Tensor& vector, const Tensor& input) {
  Shape shape(input.shape().size(), 1);
  shape[1] = input.size(1);
  return reshape(vector, shape);
}

Shape internal::batch_axes(const Tensor& input) {
  Shape axes{0};
  for (std::int64_t axis = 2; axis < input.dim(); ++axis) axes.push_back(axis);
  return axes;
}

internal::BatchStatistics internal::batch_statistics(const Tensor& input, double eps) {
  const Shape axes = batch_axes(input);
  const Tensor fused = has_fused_norm(input) && !is_recorded({&input, 1}) ? batch_moments(input) : Tensor();
  const Moments found = fused.defined() ? Moments{select(fused, 0, 0), select(fused, 0, 1)} : moments(input, axes);
  const auto rounded = [&](const Tensor& wide) { return to(flatten(wide), input.dtype()); };
  const std::int64_t count = reduced_count(input.shape(), axes);
  return {rounded(found.mean), rounded(rsqrt(found.squares / count + eps)), rounded(found.squares / (count - 1))};
}

namespace {

using internal::BatchStatistics;
using internal::per_channel;

void check_companion(std::string_view op, std::string_view what, const Tensor& tensor, const Tensor& input,
                     const Shape& shape) {
  internal::check_same_dtype(op, what, tensor, input);
  SAMEBITS_CHECK(!tensor.defined() || tensor.shape() == shape, "{}: expected {} of shape {} for an input of {}, got {}",
                 op, what, to_string(shape), to_string(input.shape()), to_string(tensor.shape()));
}

void check_norm(std::string_view op, const Tensor& input, const Tensor& weight, const Tensor& bias, const Shape& shape,
                double eps) {
  internal::check_floating(op, input);
  check_companion(op, "a weight", weight, input, shape);
  check_companion(op, "a bias", bias, input, shape);
  SAMEBITS_CHECK_AS(ValueError, eps >= 0, "{}: expected an eps of at least 0, got {}", op, eps);
}

Shape channels_of(std::string_view op, const Tensor& input) {
  SAMEBITS_CHECK(input.dim() >= 2, "{}: expected [N, C, ...], got shape {}", op, to_string(input.shape()));
  return {input.size(1)};
}

Tensor row_norm(std::string_view op, const Tensor& input, const Shape& shape, const Tensor& weight, const Tensor& bias,
                double eps, bool centered) {
  SAMEBITS_CHECK(!shape.empty() && shape.size() <= input.shape().size() &&
                     std::equal(shape.begin(), shape.end(), input.shape().end() - shape.size()),
                 "{}: expected an input whose last dimensions are the normalized_shape {}, got {}", op,
                 to_string(shape), to_string(input.shape()));
  check_norm(op, input, weight, bias, shape, eps);
  const OpAttrs attrs{{static_cast<std::int64_t>(shape.size()), centered ? 1 : 0}, eps};
  return run_op(op, {input, weight, bias}, attrs, [&] {
    Tensor result = internal::normalize_rows({input}, attrs);
    if (weight.defined()) result = result * weight;
    return bias.defined() ? result + bias : result;
  });
}

// Also moves the running statistics, if there are any, towards them.
BatchStatistics statistics_in_training(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                                       double momentum, double eps) {
  const std::int64_t count = internal::reduced_count(input.shape(), internal::batch_axes(input));
  SAMEBITS_CHECK_AS(ValueError, count != 1,
                    "batch_norm: expected more than 1 value per channel in training, got shape {}",
                    to_string(input.shape()));
  // An empty batch moves nothing, and must not put NaN into the weight's gradient.
  if (count == 0) {
    const Shape channels{input.size(1)};
    return {zeros(channels, input.dtype(), input.device()), ones(channels, input.dtype(), input.device()), {}};
  }
  BatchStatistics batch = internal::batch_statistics(input, eps);
  if (running_mean.defined()) {
    const double rest = in_default_float_environment([&] { return 1 - momentum; });
    Transaction update;
    update.write("batch_norm", running_mean, widened(running_mean) * rest + batch.mean * momentum);
    update.write("batch_norm", running_var, widened(running_var) * rest + batch.unbiased_variance * momentum);
    update.commit();
  }
  return batch;
}

}  // namespace

Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight, const Tensor& bias,
                  double eps) {
  return row_norm("layer_norm", input, normalized_shape, weight, bias, eps, true);
}

Tensor rms_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight, std::optional<double> eps) {
  const double resolution =
      input.dtype() == DType::Float64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  return row_norm("rms_norm", input, normalized_shape, weight, {}, eps.value_or(resolution), false);
}

Tensor group_norm(const Tensor& input, std::int64_t num_groups, const Tensor& weight, const Tensor& bias, double eps) {
  check_norm("group_norm", input, weight, bias, channels_of("group_norm", input), eps);
  SAMEBITS_CHECK(num_groups > 0 && input.size(1) % num_groups == 0,
                 "group_norm: expected a number of groups that divides the {} channels, got {}", input.size(1),
                 num_groups);
  const std::int64_t group_size = numel(ShapeView(input.shape()).subspan(1)) / num_groups;
  tracing::arguments("num_groups={}, eps={}", num_groups, eps);
  return run_formula("group_norm", {input, weight, bias}, [=](Inputs in) {
    const Tensor& x = in[0];
    const Tensor groups = reshape(x, {x.size(0), num_groups, group_size});
    Tensor result = reshape(layer_norm(groups, {group_size}, {}, {}, eps), x.shape());
    if (in[1].defined()) result = result * per_channel(in[1], x);
    return in[2].defined() ? result + per_channel(in[2], x) : result;
  });
}

Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight,
                  const Tensor& bias, bool training, double momentum, double eps) {
  constexpr std::string_view kOp = "batch_norm";
  const Shape channels = channels_of(kOp, input);
  check_norm(kOp, input, weight, bias, channels, eps);
  check_companion(kOp, "a running_mean", running_mean, input, channels);
  check_companion(kOp, "a running_var", running_var, input, channels);
  SAMEBITS_CHECK(running_mean.defined() == running_var.defined() && (training || running_mean.defined()),
                 "{}: expected both running statistics, or in training neither", kOp);
  SAMEBITS_CHECK(!is_recorded(std::array{running_mean, running_var}), "{}: the running statistics cannot require grad",
                 kOp);

  const BatchStatistics used =
      training ? statistics_in_training(widened(input.detach()), running_mean, running_var, momentum, eps)
               : BatchStatistics{running_mean, rsqrt(widened(running_var) + eps), {}};
  const Tensor& inverse_deviation = used.inverse_deviation;
  const std::array inputs{input, weight, bias, used.mean, inverse_deviation};
  return run_op({.name = kOp, .inputs = inputs, .attrs = {{training ? 1 : 0}, eps}, .dtype = input.dtype()}, [&] {
    const Tensor scale = weight.defined() ? inverse_deviation * weight : inverse_deviation;
    const Tensor result = (input - per_channel(used.mean, input)) * per_channel(scale, input);
    return bias.defined() ? result + per_channel(bias, input) : result;
  });
}

Tensor normalize(const Tensor& input, double p, std::int64_t dim, double eps) {
  internal::check_floating("normalize", input);
  wrap_dim("normalize", dim, input.dim());
  return run_formula("normalize_by_norm", {input},
                     [=](Inputs in) { return in[0] / clamp(norm(in[0], p, {dim}, true), eps); });
}

}  // namespace samebits
