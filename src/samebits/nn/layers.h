#pragma once

// Layers with parameters. Each is float32 until Module::to says otherwise; a tensor that it lacks is undefined.

#include <cstdint>
#include <optional>

#include "samebits/nn/module.h"
#include "samebits/ops/nn/convolution.h"

namespace samebits::nn {

class Linear : public UnaryModule {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, bool has_bias = true);
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override;

  const Tensor weight;
  const Tensor bias;
};

class Embedding : public UnaryModule {
 public:
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim, std::optional<std::int64_t> padding_row = {});
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override;

  const std::optional<std::int64_t> padding_idx;
  const Tensor weight;
};

template <std::size_t Rank>
class Conv : public UnaryModule {
 public:
  // `kernel_size` has one entry for all spatial dimensions, or one for each.
  Conv(std::int64_t in_channels, std::int64_t out_channels, const Shape& kernel_size, ConvOptions settings = {},
       bool has_bias = true);
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override;

  const ConvOptions options;
  const Tensor weight;
  const Tensor bias;
};
struct Conv1d : Conv<1> {
  using Conv::Conv;
};
struct Conv2d : Conv<2> {
  using Conv::Conv;
};

// The base of the norms: a weight that starts as ones and a bias that starts as zeros.
class Norm : public UnaryModule {
 public:
  const Tensor weight;
  const Tensor bias;

 protected:
  Norm(const Shape& shape, bool has_weight, bool has_bias);
};

class LayerNorm : public Norm {
 public:
  explicit LayerNorm(const Shape& normalized_shape, double eps = 1e-5, bool elementwise_affine = true,
                     bool has_bias = true);
  Tensor forward(const Tensor& input) override;

 private:
  Shape shape_;
  double eps_;
};

class RMSNorm : public Norm {
 public:
  explicit RMSNorm(const Shape& normalized_shape, std::optional<double> eps = {}, bool elementwise_affine = true);
  Tensor forward(const Tensor& input) override;

 private:
  Shape shape_;
  std::optional<double> eps_;
};

class GroupNorm : public Norm {
 public:
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels, double eps = 1e-5, bool affine = true);
  Tensor forward(const Tensor& input) override;

 private:
  std::int64_t num_groups_;
  double eps_;
};

struct BatchNormOptions {
  double eps = 1e-5;
  std::optional<double> momentum = 0.1;  // without one, the running statistics are plain averages
  bool affine = true;
  bool track_running_stats = true;
};

template <std::size_t Rank>
class BatchNorm : public Norm {
 public:
  explicit BatchNorm(std::int64_t num_features, const BatchNormOptions& settings = {});
  Tensor forward(const Tensor& input) override;

  const BatchNormOptions options;
  const Tensor running_mean;
  const Tensor running_var;
  const Tensor num_batches_tracked;
};
struct BatchNorm1d : BatchNorm<1> {
  using BatchNorm::BatchNorm;
};
struct BatchNorm2d : BatchNorm<2> {
  using BatchNorm::BatchNorm;
};

}  // namespace samebits::nn
