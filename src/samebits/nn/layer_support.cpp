#include "samebits/nn/layer_support.h"

#include <algorithm>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/math/lanes.h"
#include "samebits/nn/init.h"
#include "samebits/ops/in_place.h"
#include "samebits/ops/nn/normalization.h"
#include "samebits/ops/shape/views.h"
#include "samebits/tensor/tracing.h"

namespace samebits::nn::detail {

void reset_weight_and_bias(const Tensor& weight, const Tensor& bias) {
  SAMEBITS_CHECK(weight.dim() >= 2, "reset_parameters: expected a weight of at least 2 dimensions, got shape {}",
                 to_string(weight.shape()));
  const std::int64_t fan_in = numel(ShapeView(weight.shape()).subspan(1));
  const double bound =
      in_default_float_environment([&] { return fan_in == 0 ? 0.0 : 1 / math::sqrt(static_cast<double>(fan_in)); });
  init::uniform_(weight, -bound, bound);
  if (bias.defined()) init::uniform_(bias, -bound, bound);
}

void reset_embedding(const Tensor& weight, std::optional<std::int64_t> padding_idx) {
  init::normal_(weight);
  if (padding_idx) init::zeros_(select(weight.detach(), 0, *padding_idx));
}

std::optional<std::int64_t> checked_padding_idx(std::optional<std::int64_t> padding_idx, std::int64_t num_embeddings) {
  if (!padding_idx) return {};
  SAMEBITS_CHECK_AS(ValueError, num_embeddings > 0 && *padding_idx >= -num_embeddings && *padding_idx < num_embeddings,
                    "Embedding: expected a padding_idx within the {} embeddings, got {}", num_embeddings, *padding_idx);
  return *padding_idx < 0 ? *padding_idx + num_embeddings : *padding_idx;
}

Shape conv_weight_shape(std::size_t rank, std::int64_t in_channels, std::int64_t out_channels, const Shape& kernel_size,
                        const ConvOptions& options) {
  const auto check_list = [&](std::string_view name, const Shape& values, std::int64_t least) {
    const bool fits = values.size() == 1 || values.size() == rank;
    SAMEBITS_CHECK_AS(ValueError, fits && *std::min_element(values.begin(), values.end()) >= least,
                      "Conv{0}d: expected {1} to be one number or {0}, each at least {2}, got {3}", rank, name, least,
                      to_string(values));
  };
  check_list("kernel_size", kernel_size, 1);
  check_list("stride", options.stride, 1);
  check_list("padding", options.padding, 0);
  check_list("dilation", options.dilation, 1);
  SAMEBITS_CHECK_AS(ValueError,
                    !options.same_padding || *std::max_element(options.stride.begin(), options.stride.end()) == 1,
                    "Conv{}d: \"same\" padding needs a stride of 1, got {}", rank, to_string(options.stride));
  const std::int64_t groups = options.groups;
  SAMEBITS_CHECK_AS(
      ValueError, groups > 0 && in_channels % groups == 0 && out_channels % groups == 0,
      "Conv{}d: expected a positive number of groups that divides {} input and {} output channels, got {}", rank,
      in_channels, out_channels, groups);
  Shape shape{out_channels, in_channels / groups};
  for (std::size_t i = 0; i < rank; ++i) shape.push_back(kernel_size[i % kernel_size.size()]);
  return shape;
}

void check_groups_divide(std::int64_t num_groups, std::int64_t num_channels) {
  SAMEBITS_CHECK_AS(ValueError, num_groups > 0 && num_channels % num_groups == 0,
                    "GroupNorm: expected a positive num_groups that divides {} channels, got {}", num_channels,
                    num_groups);
}

void check_dropout_probability(double p) {
  SAMEBITS_CHECK_AS(ValueError, p >= 0 && p <= 1, "Dropout: expected a probability in [0, 1], got {}", p);
}

Tensor batch_norm_layer(std::size_t rank, const Tensor& input, const RunningStats& stats, const Tensor& weight,
                        const Tensor& bias, bool training, std::optional<double> momentum, double eps) {
  SAMEBITS_CHECK_AS(ValueError, input.shape().size() == rank + 2 || (rank == 1 && input.dim() == 2),
                    "BatchNorm{}d: expected an input of shape {}, got {}", rank,
                    rank == 1 ? "[N, C] or [N, C, L]" : "[N, C, H, W]", to_string(input.shape()));
  const bool counts = training && stats.num_batches_tracked.defined();
  if (counts && !momentum) {
    const Scalar before = tracing::unrecorded_item(stats.num_batches_tracked);
    momentum = in_default_float_environment([&] { return 1 / (before.to_double() + 1); });
  }
  Tensor result = batch_norm(input, stats.mean, stats.var, weight, bias, training || !stats.mean.defined(),
                             momentum.value_or(0), eps);
  if (counts) add_(stats.num_batches_tracked, 1);
  return result;
}

}  // namespace samebits::nn::detail
