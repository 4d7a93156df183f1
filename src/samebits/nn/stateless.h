#pragma once

// Ops as modules: changes of shape, activations, pooling, dropout and losses. Each takes its op's options.

#include <cstdint>
#include <functional>

#include "samebits/nn/module.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/functions.h"
#include "samebits/ops/nn/loss.h"
#include "samebits/ops/nn/pooling.h"
#include "samebits/ops/shape/views.h"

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

namespace detail {

LayerSettings settings_of(GeluApproximation approximate);
LayerSettings settings_of(const Shape& kernel, const MaxPoolOptions& options);
LayerSettings settings_of(const Shape& kernel, const AvgPoolOptions& options);

}  // namespace detail

#define SAMEBITS_MODULE(Name, parameters, settings, ...)                                \
  struct Name : Lambda {                                                                \
    explicit Name parameters : Lambda(__VA_ARGS__) { describe_layer(#Name, settings); } \
  }
// For a module whose one or two options are settings under their own names.
#define SAMEBITS_MODULE_1(Name, parameters, function, a) \
  SAMEBITS_MODULE(Name, parameters, (LayerSettings{{#a, a}}), function, a)
#define SAMEBITS_MODULE_2(Name, parameters, function, a, b) \
  SAMEBITS_MODULE(Name, parameters, (LayerSettings{{#a, a}, {#b, b}}), function, a, b)
#define SAMEBITS_POOL(Name, Options, function)                                                                    \
  SAMEBITS_MODULE(Name, (const Shape& kernel, const Options& options = {}), detail::settings_of(kernel, options), \
                  function, kernel, options)
SAMEBITS_MODULE(Identity, (), {}, std::identity());
SAMEBITS_MODULE_2(Flatten, (std::int64_t start_dim = 1, std::int64_t end_dim = -1), flatten, start_dim, end_dim);

SAMEBITS_MODULE(ReLU, (), {}, relu);
SAMEBITS_MODULE(ReLU6, (), {}, relu6);
SAMEBITS_MODULE(SiLU, (), {}, silu);
SAMEBITS_MODULE(Mish, (), {}, mish);
SAMEBITS_MODULE(Sigmoid, (), {}, sigmoid);
SAMEBITS_MODULE(LogSigmoid, (), {}, logsigmoid);
SAMEBITS_MODULE(Tanh, (), {}, samebits::tanh);
SAMEBITS_MODULE_2(Hardtanh, (double min_val = -1, double max_val = 1), hardtanh, min_val, max_val);
SAMEBITS_MODULE_1(LeakyReLU, (double negative_slope = 0.01), leaky_relu, negative_slope);
SAMEBITS_MODULE_1(ELU, (double alpha = 1), elu, alpha);
SAMEBITS_MODULE(GELU, (GeluApproximation approximate = GeluApproximation::None), detail::settings_of(approximate), gelu,
                approximate);
SAMEBITS_MODULE_2(Softplus, (double beta = 1, double threshold = 20), softplus, beta, threshold);
SAMEBITS_MODULE_1(GLU, (std::int64_t dim = -1), glu, dim);
SAMEBITS_MODULE_1(Softmax, (std::int64_t dim), softmax, dim);
SAMEBITS_MODULE_1(LogSoftmax, (std::int64_t dim), log_softmax, dim);

SAMEBITS_POOL(MaxPool1d, MaxPoolOptions, max_pool1d);
SAMEBITS_POOL(MaxPool2d, MaxPoolOptions, max_pool2d);
SAMEBITS_POOL(AvgPool1d, AvgPoolOptions, avg_pool1d);
SAMEBITS_POOL(AvgPool2d, AvgPoolOptions, avg_pool2d);
SAMEBITS_MODULE_1(AdaptiveAvgPool1d, (const Shape& output_size), adaptive_avg_pool1d, output_size);
SAMEBITS_MODULE_1(AdaptiveAvgPool2d, (const Shape& output_size), adaptive_avg_pool2d, output_size);
#undef SAMEBITS_POOL
#undef SAMEBITS_MODULE_2
#undef SAMEBITS_MODULE_1
#undef SAMEBITS_MODULE

class Dropout : public UnaryModule {
 public:
  explicit Dropout(double probability = 0.5);
  Tensor forward(const Tensor& input) override;

  const double p;
};

// Drops whole channels.
struct Dropout2d : Dropout {
  explicit Dropout2d(double probability = 0.5);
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
