#include "samebits/nn/layers.h"

#include <utility>

#include "samebits/core/check.h"
#include "samebits/nn/layer_support.h"
#include "samebits/ops/indexing/indexing.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/nn/normalization.h"
#include "samebits/ops/shape/creation.h"

namespace samebits::nn {
namespace {

Tensor zeros_if(bool wanted, const Shape& shape, DType dtype = DType::Float32) {
  return wanted ? zeros(shape, dtype) : Tensor();
}
Tensor ones_if(bool wanted, const Shape& shape) { return wanted ? ones(shape) : Tensor(); }

}  // namespace

Linear::Linear(std::int64_t in_features, std::int64_t out_features, bool has_bias)
    : UnaryModule(fmt::format("in_features={}, out_features={}, bias={}", in_features, out_features, has_bias)),
      weight(register_parameter("weight", zeros({out_features, in_features}))),
      bias(register_parameter("bias", zeros_if(has_bias, {out_features}))) {
  describe_layer("Linear");
  reset_parameters();
}
void Linear::reset_parameters() const { detail::reset_weight_and_bias(weight, bias); }
Tensor Linear::forward(const Tensor& input) { return linear(input, weight, bias); }

Embedding::Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim, std::optional<std::int64_t> padding_row)
    : UnaryModule(fmt::format("{}, {}", num_embeddings, embedding_dim)),
      padding_idx(detail::checked_padding_idx(padding_row, num_embeddings)),
      weight(register_parameter("weight", zeros({num_embeddings, embedding_dim}))) {
  describe_layer("Embedding", {{"padding_idx", detail::setting_or_none(padding_idx)}});
  reset_parameters();
}
void Embedding::reset_parameters() const { detail::reset_embedding(weight, padding_idx); }
Tensor Embedding::forward(const Tensor& input) { return embedding(input, weight, padding_idx); }

template <std::size_t Rank>
Conv<Rank>::Conv(std::int64_t in_channels, std::int64_t out_channels, const Shape& kernel_size, ConvOptions settings,
                 bool has_bias)
    : UnaryModule(fmt::format("{}, {}, kernel_size={}", in_channels, out_channels, to_string(kernel_size))),
      options(std::move(settings)),
      weight(register_parameter(
          "weight", zeros(detail::conv_weight_shape(Rank, in_channels, out_channels, kernel_size, options)))),
      bias(register_parameter("bias", zeros_if(has_bias, {out_channels}))) {
  describe_layer(fmt::format("Conv{}d", Rank),
                 {{"kernel_size", kernel_size},
                  {"stride", options.stride},
                  {"padding", options.same_padding ? LayerSetting("same") : LayerSetting(options.padding)},
                  {"dilation", options.dilation},
                  {"groups", options.groups}});
  reset_parameters();
}
template <std::size_t Rank>
void Conv<Rank>::reset_parameters() const {
  detail::reset_weight_and_bias(weight, bias);
}
template <std::size_t Rank>
Tensor Conv<Rank>::forward(const Tensor& input) {
  return (Rank == 1 ? conv1d : conv2d)(input, weight, bias, options);
}
template class Conv<1>;
template class Conv<2>;

Norm::Norm(const Shape& shape, bool has_weight, bool has_bias)
    : UnaryModule(to_string(shape)),
      weight(register_parameter("weight", ones_if(has_weight, shape))),
      bias(register_parameter("bias", zeros_if(has_weight && has_bias, shape))) {}

LayerNorm::LayerNorm(const Shape& normalized_shape, double eps, bool elementwise_affine, bool has_bias)
    : Norm(normalized_shape, elementwise_affine, has_bias), shape_(normalized_shape), eps_(eps) {
  describe_layer("LayerNorm", {{"normalized_shape", shape_}, {"eps", eps}});
}
Tensor LayerNorm::forward(const Tensor& input) { return layer_norm(input, shape_, weight, bias, eps_); }

RMSNorm::RMSNorm(const Shape& normalized_shape, std::optional<double> eps, bool elementwise_affine)
    : Norm(normalized_shape, elementwise_affine, false), shape_(normalized_shape), eps_(eps) {
  describe_layer("RMSNorm", {{"normalized_shape", shape_}, {"eps", detail::setting_or_none(eps)}});
}
Tensor RMSNorm::forward(const Tensor& input) { return rms_norm(input, shape_, weight, eps_); }

GroupNorm::GroupNorm(std::int64_t num_groups, std::int64_t num_channels, double eps, bool affine)
    : Norm({num_channels}, affine, true), num_groups_(num_groups), eps_(eps) {
  detail::check_groups_divide(num_groups, num_channels);
  describe_layer("GroupNorm", {{"num_groups", num_groups}, {"eps", eps}});
}
Tensor GroupNorm::forward(const Tensor& input) { return group_norm(input, num_groups_, weight, bias, eps_); }

template <std::size_t Rank>
BatchNorm<Rank>::BatchNorm(std::int64_t num_features, const BatchNormOptions& settings)
    : Norm({num_features}, settings.affine, true),
      options(settings),
      running_mean(register_buffer("running_mean", zeros_if(options.track_running_stats, {num_features}))),
      running_var(register_buffer("running_var", ones_if(options.track_running_stats, {num_features}))),
      num_batches_tracked(
          register_buffer("num_batches_tracked", zeros_if(options.track_running_stats, {}, DType::Int64))) {
  describe_layer(fmt::format("BatchNorm{}d", Rank),
                 {{"eps", options.eps}, {"momentum", detail::setting_or_none(options.momentum)}});
}
template <std::size_t Rank>
Tensor BatchNorm<Rank>::forward(const Tensor& input) {
  return detail::batch_norm_layer(Rank, input, {running_mean, running_var, num_batches_tracked}, weight, bias,
                                  training(), options.momentum, options.eps);
}
template class BatchNorm<1>;
template class BatchNorm<2>;

}  // namespace samebits::nn
