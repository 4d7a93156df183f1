#include "samebits/ops/nn/normalization.h"

#include <algorithm>
#include <limits>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"

#include "samebits/graph/build.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/fused_norm.h"
#include "samebits/ops/internal/moments.h"
#include "samebits/ops/internal/operands.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"
#include "samebits/tensor/widening.h"
#include "samebits/tensor/write.h"

namespace samebits {

std::string internal::RowNorm::text(const Tensor& result) const {
  const Shape row(result.shape().end() - rank, result.shape().end());
  const std::string text = tracing::format_arguments("normalized_shape={}, eps={}", row, eps);
  return names_centering ? text + tracing::format_arguments(", centered={}", centered) : text;
}

Tensor internal::normalize_rows(std::initializer_list<Tensor> operands, RowNorm norm) {
  norm.names_centering = true;
  const graph::Op op = operands.size() == 1 ? graph::Op::Normalize : graph::Op::NormalizeGrad;
  return run_op(info(op).name, operands, norm, [&] {
    std::vector<graph::NodePtr> nodes;
    for (const Tensor& operand : operands) nodes.push_back(node_of(flatten(operand, -norm.rank)));
    nodes.push_back(graph::scalar(norm.eps, nodes[0]->dtype));
    return wrap(graph::make(op, std::move(nodes), {norm.centered ? 1 : 0}),
                Layout::contiguous(operands.begin()->shape()));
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

Tensor internal::moved_towards(const Tensor& running, const Tensor& batch, double momentum) {
  return widened(running) * in_default_float_environment([&] { return 1 - momentum; }) + batch * momentum;
}

Tensor internal::normalized_by_channel(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                       const BatchStatistics& used) {
  const Tensor scale = weight.defined() ? used.inverse_deviation * weight : used.inverse_deviation;
  const Tensor result = (x - per_channel(used.mean, x)) * per_channel(scale, x);
  return bias.defined() ? result + per_channel(bias, x) : result;
}

std::array<Tensor, 3> internal::batch_norm_backward(const Tensor& g, const Tensor& x, const Tensor& weight,
                                                    const BatchStatistics& used, bool training, bool needs_input) {
  const Tensor& inverse = used.inverse_deviation;
  const auto scale = [&] { return weight.defined() ? inverse * weight : inverse; };
  const bool is_fused = g.dtype() == x.dtype() && used.mean.dtype() == x.dtype() && inverse.dtype() == x.dtype() &&
                        has_fused_norm(x) && !is_recorded(std::array{g, x, weight});
  if (is_fused && training && needs_input && prefers_fused_gradient(g, x)) {
    return batch_norm_grads(g, x, used.mean, scale(), inverse);
  }
  // Each use subtracts anew: that is cheaper than storing the difference.
  const auto centered = [&] { return x - per_channel(used.mean, x); };
  const Shape axes = batch_axes(x);
  const auto by_formula = [&] {
    const Tensor of_bias = sum(g, axes);
    return std::array{sum(g * centered(), axes) * inverse, of_bias};
  };
  const auto [of_weight, of_bias] = is_fused ? batch_norm_sums(g, x, used.mean, inverse) : by_formula();
  if (!needs_input) return {Tensor(), of_weight, of_bias};

  const Tensor factor = per_channel(scale(), x);
  if (!training) return {g * factor, of_weight, of_bias};
  const std::int64_t count = reduced_count(x.shape(), axes);
  const Tensor shift = per_channel(of_bias / count, x);
  const Tensor slope = per_channel(of_weight * inverse / count, x);
  return {(g - shift - centered() * slope) * factor, of_weight, of_bias};
}

namespace {

using internal::BatchStatistics;
using internal::per_channel;

struct BatchNormMode {
  bool training;  // the statistics are the batch's own
  double eps;
};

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
  const internal::RowNorm norm{std::ssize(shape), centered, eps, false};
  return run_op(op, {input, weight, bias}, norm, [&] {
    Tensor result = internal::normalize_rows({input}, norm);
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
    Transaction update;
    update.write("batch_norm", running_mean, internal::moved_towards(running_mean, batch.mean, momentum));
    update.write("batch_norm", running_var, internal::moved_towards(running_var, batch.unbiased_variance, momentum));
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
  return run_op({.name = kOp, .inputs = inputs, .attributes = BatchNormMode{training, eps}, .dtype = input.dtype()},
                [&] { return internal::normalized_by_channel(input, weight, bias, used); });
}

Tensor normalize(const Tensor& input, double p, std::int64_t dim, double eps) {
  internal::check_floating("normalize", input);
  wrap_dim("normalize", dim, input.dim());
  return run_formula("normalize_by_norm", {input},
                     [=](Inputs in) { return in[0] / clamp(norm(in[0], p, {dim}, true), eps); });
}

}  // namespace samebits

namespace samebits::table {
namespace {

const internal::RowNorm& row_norm_of(C c) { return c.attributes<internal::RowNorm>(); }

// Inputs: x, weight, bias.
void row_norm_gradients(C c, std::span<Tensor> gradients) {
  const Tensor& weight = c.input(1);
  // First, so that it can be the epilogue of the product that made the gradient.
  const Tensor weighted = c.needs(0) && weight.defined() ? c.grad() * weight : c.grad();
  if (c.needs(1)) gradients[1] = c.grad() * internal::normalize_rows({c.input(0)}, row_norm_of(c));
  if (c.needs(0)) gradients[0] = internal::normalize_rows({weighted, c.input(0)}, row_norm_of(c));
  if (gradients.size() > 2) gradients[2] = c.grad();
}

// Inputs: the gradient, x.
Tensor normalize_grad(Inputs in, C c) {
  const internal::RowNorm& norm = row_norm_of(c);
  Shape axes;
  for (std::int64_t axis = in[1].dim() - norm.rank; axis < in[1].dim(); ++axis) axes.push_back(axis);
  const auto center = [&](const Tensor& row) { return norm.centered ? row - mean(row, axes, true) : row; };
  Tensor deviation = in[1];
  if (norm.centered) {
    const internal::Center mean = internal::center_of(in[1], axes);
    deviation = in[1] - mean.estimate - mean.correction;
  }
  const Tensor scale = rsqrt(mean(square(deviation), axes, true) + norm.eps);
  const Tensor normalized = deviation * scale;
  return (center(in[0]) - normalized * mean(in[0] * normalized, axes, true)) * scale;
}

// Inputs: x, weight, bias, mean, 1 / deviation.
void batch_norm_gradients(C c, std::span<Tensor> gradients) {
  const Tensor& x = c.input(0);
  const auto [training, eps] = c.attributes<BatchNormMode>();
  // For a higher derivative the batch's statistics must be functions of x again. They come out the same.
  const bool rederive = training && x.numel() > 0 && is_recorded({&x, 1});
  const BatchStatistics used =
      rederive ? internal::batch_statistics(x, eps) : BatchStatistics{c.input(3), c.input(4), {}};
  const std::array<Tensor, 3> three =
      internal::batch_norm_backward(c.grad(), x, c.input(1), used, training, c.needs(0));
  std::copy(three.begin(), three.end(), gradients.begin());
}

}  // namespace

void declare_normalization(Table& ops) {
  using Optional = const OptionalTensor&;
  ops.add("normalize")
      .derivative({{{kFirst,
                     [](C c) {
                       return internal::normalize_rows({c.grad(), c.input(0)}, row_norm_of(c));
                     }}}})
      .traced();
  ops.add("normalize_grad").derivative(by_decomposition<normalize_grad>()).traced();
  ops.add(kFunctional, "layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)",
          [](T input, const Shape& shape, Optional weight, Optional bias, double eps) {
            return layer_norm(input, shape, weight, bias, eps);
          })
      .doc("Gives each row a mean of 0 and a variance of 1, by [these formulas](formulas.md#row-norms).")
      .derivative(joint_rule(kFirst | kSecond, row_norm_gradients))
      .traced("input weight bias");
  ops.add(kFunctional, "rms_norm(input, normalized_shape, weight=None, eps=None)",
          [](T input, const Shape& shape, Optional weight, std::optional<double> eps) {
            return rms_norm(input, shape, weight, eps);
          })
      .doc("`layer_norm` without subtracting the mean. `eps` defaults to the resolution that it computes in.")
      .derivative(joint_rule(kFirst | kSecond, row_norm_gradients))
      .traced("input weight bias");
  ops.add(kFunctional, "group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)",
          [](T input, std::int64_t groups, Optional weight, Optional bias, double eps) {
            return group_norm(input, groups, weight, bias, eps);
          })
      .doc("`layer_norm` of each group of channels, with a weight and a bias for each channel.");
  ops.add(kFunctional,
          "batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, "
          "eps=1e-05)",
          [](T input, Optional mean, Optional variance, Optional weight, Optional bias, bool training, double momentum,
             double eps) { return batch_norm(input, mean, variance, weight, bias, training, momentum, eps); })
      .doc(
          "Normalises each channel, by [these formulas](formulas.md#batch-norm). In training it uses the batch's "
          "statistics, and updates the running ones in place.")
      .derivative(joint_rule(kAllInputs, batch_norm_gradients))
      .traced("input weight bias mean inverse_deviation");
  ops.add(kFunctional, "normalize_by_norm=normalize(input, p=2.0, dim=1, eps=1e-12)", normalize)
      .doc("Scales each line along `dim` to a norm of 1.", "`x / clamp(norm(x), min=eps)`");
}

}  // namespace samebits::table
