#pragma once

// What the layers of every language share, so that they give the same bits and refuse the same arguments. Not part of
// the public interface.

#include <cstdint>
#include <optional>
#include <string_view>

#include "samebits/ops/nn/convolution.h"
#include "samebits/tensor/tensor.h"

namespace samebits::nn::detail {

// Fills a weight, then its bias if defined, uniformly within 1 / sqrt(fan_in).
void reset_weight_and_bias(const Tensor& weight, const Tensor& bias);
void reset_embedding(const Tensor& weight, std::optional<std::int64_t> padding_idx);
// Counted from the start.
std::optional<std::int64_t> checked_padding_idx(std::optional<std::int64_t> padding_idx, std::int64_t num_embeddings);

// Checks a convolution layer's arguments.
Shape conv_weight_shape(std::size_t rank, std::int64_t in_channels, std::int64_t out_channels, const Shape& kernel_size,
                        const ConvOptions& options);
void check_groups_divide(std::int64_t num_groups, std::int64_t num_channels);
void check_dropout_probability(double p);

// All three are undefined if a layer tracks none.
struct RunningStats {
  Tensor mean;
  Tensor var;
  Tensor num_batches_tracked;
};
// BatchNorm1d's or BatchNorm2d's forward pass. Without a momentum the running statistics are plain averages.
Tensor batch_norm_layer(std::size_t rank, const Tensor& input, const RunningStats& stats, const Tensor& weight,
                        const Tensor& bias, bool training, std::optional<double> momentum, double eps);

}  // namespace samebits::nn::detail
