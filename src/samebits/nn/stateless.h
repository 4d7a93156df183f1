#pragma once

// Ops as modules: changes of shape, activations, pooling, dropout and losses. Each takes its op's options.

#include <cstdint>
#include <functional>

#include "samebits/nn/module.h"
#include "samebits/ops/activation.h"
#include "samebits/ops/functions.h"
#include "samebits/ops/loss.h"
#include "samebits/ops/pooling.h"
#include "samebits/ops/views.h"

namespace samebits::nn {

// Calls `function(input, options...)`.
class Lambda : public UnaryModule {
 public:
  template <class Function, class... Options>
  explicit Lambda(Function function, Options... options)
      : function_([=](const Tensor& input) { return function(input, options...); }) {}
  Tensor forward(const Tensor& input) override { return function_(input); }

 private:
  std::function<Tensor(const Tensor&)> function_;
};

#define SAMEBITS_MODULE(Name, parameters, ...)        \
  struct Name : Lambda {                              \
    explicit Name parameters : Lambda(__VA_ARGS__) {} \
  }
SAMEBITS_MODULE(Identity, (), std::identity());
SAMEBITS_MODULE(Flatten, (std::int64_t start_dim = 1, std::int64_t end_dim = -1), flatten, start_dim, end_dim);

SAMEBITS_MODULE(ReLU, (), relu);
SAMEBITS_MODULE(ReLU6, (), relu6);
SAMEBITS_MODULE(SiLU, (), silu);
SAMEBITS_MODULE(Mish, (), mish);
SAMEBITS_MODULE(Sigmoid, (), sigmoid);
SAMEBITS_MODULE(LogSigmoid, (), logsigmoid);
SAMEBITS_MODULE(Tanh, (), samebits::tanh);
SAMEBITS_MODULE(Hardtanh, (double min_val = -1, double max_val = 1), hardtanh, min_val, max_val);
SAMEBITS_MODULE(LeakyReLU, (double negative_slope = 0.01), leaky_relu, negative_slope);
SAMEBITS_MODULE(ELU, (double alpha = 1), elu, alpha);
SAMEBITS_MODULE(GELU, (GeluApproximation approximate = GeluApproximation::None), gelu, approximate);
SAMEBITS_MODULE(Softplus, (double beta = 1, double threshold = 20), softplus, beta, threshold);
SAMEBITS_MODULE(GLU, (std::int64_t dim = -1), glu, dim);
SAMEBITS_MODULE(Softmax, (std::int64_t dim), softmax, dim);
SAMEBITS_MODULE(LogSoftmax, (std::int64_t dim), log_softmax, dim);

SAMEBITS_MODULE(MaxPool1d, (const Shape& kernel, const MaxPoolOptions& options = {}), max_pool1d, kernel, options);
SAMEBITS_MODULE(MaxPool2d, (const Shape& kernel, const MaxPoolOptions& options = {}), max_pool2d, kernel, options);
SAMEBITS_MODULE(AvgPool1d, (const Shape& kernel, const AvgPoolOptions& options = {}), avg_pool1d, kernel, options);
SAMEBITS_MODULE(AvgPool2d, (const Shape& kernel, const AvgPoolOptions& options = {}), avg_pool2d, kernel, options);
SAMEBITS_MODULE(AdaptiveAvgPool1d, (const Shape& output_size), adaptive_avg_pool1d, output_size);
SAMEBITS_MODULE(AdaptiveAvgPool2d, (const Shape& output_size), adaptive_avg_pool2d, output_size);
#undef SAMEBITS_MODULE

class Dropout : public UnaryModule {
 public:
  explicit Dropout(double probability = 0.5);
  Tensor forward(const Tensor& input) override;

  const double p;
};

// Drops whole channels.
struct Dropout2d : Dropout {
  using Dropout::Dropout;
  Tensor forward(const Tensor& input) override;
};

// A loss's weights are its buffers.
class Loss : public Module {
 public:
  Tensor forward(const Tensor& input, const Tensor& target) const { return function_(input, target); }
  Tensor operator()(const Tensor& input, const Tensor& target) const { return forward(input, target); }

 protected:
  template <class Function, class... Options>
  void bind(Function function, Options... options) {
    function_ = [=](const Tensor& input, const Tensor& target) { return function(input, target, options...); };
  }

 private:
  std::function<Tensor(const Tensor&, const Tensor&)> function_;
};

struct MSELoss : Loss {
  explicit MSELoss(Reduction reduction = Reduction::Mean);
};
struct L1Loss : Loss {
  explicit L1Loss(Reduction reduction = Reduction::Mean);
};
struct SmoothL1Loss : Loss {
  explicit SmoothL1Loss(Reduction reduction = Reduction::Mean, double beta = 1);
};
struct HuberLoss : Loss {
  explicit HuberLoss(Reduction reduction = Reduction::Mean, double delta = 1);
};
struct NLLLoss : Loss {
  explicit NLLLoss(const ClassLossOptions& options = {});
};
struct CrossEntropyLoss : Loss {
  explicit CrossEntropyLoss(const ClassLossOptions& options = {}, double label_smoothing = 0);
};
struct BCELoss : Loss {
  explicit BCELoss(const Tensor& weight = {}, Reduction reduction = Reduction::Mean);
};
struct BCEWithLogitsLoss : Loss {
  explicit BCEWithLogitsLoss(const Tensor& weight = {}, Reduction reduction = Reduction::Mean,
                             const Tensor& pos_weight = {});
};

}  // namespace samebits::nn
