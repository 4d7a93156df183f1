#include "samebits/nn/stateless.h"

#include "samebits/core/check.h"
#include "samebits/nn/layer_support.h"
#include "samebits/ops/random/random.h"

namespace samebits::nn {
namespace {

LayerSetting reduction_name(Reduction reduction) {
  return reduction == Reduction::None ? "none" : reduction == Reduction::Mean ? "mean" : "sum";
}

template <class Options>
LayerSettings window_settings(const Shape& kernel, const Options& options) {
  return {{"kernel_size", kernel},
          {"stride", options.stride.empty() ? kernel : options.stride},
          {"padding", options.padding},
          {"ceil_mode", options.ceil_mode}};
}

}  // namespace

LayerSettings detail::settings_of(GeluApproximation approximate) {
  return {{"approximate", approximate == GeluApproximation::Tanh ? "tanh" : "none"}};
}

LayerSettings detail::settings_of(const Shape& kernel, const MaxPoolOptions& options) {
  LayerSettings settings = window_settings(kernel, options);
  settings["dilation"] = options.dilation;
  return settings;
}

LayerSettings detail::settings_of(const Shape& kernel, const AvgPoolOptions& options) {
  LayerSettings settings = window_settings(kernel, options);
  settings["count_include_pad"] = options.count_include_pad;
  settings["divisor_override"] = setting_or_none(options.divisor_override);
  return settings;
}

Dropout::Dropout(double probability) : UnaryModule(fmt::format("p={}", probability)), p(probability) {
  detail::check_dropout_probability(p);
  describe_layer("Dropout", {{"p", p}});
}
Tensor Dropout::forward(const Tensor& input) { return dropout(input, p, training()); }

Dropout2d::Dropout2d(double probability) : Dropout(probability) { describe_layer("Dropout2d", {{"p", p}}); }
Tensor Dropout2d::forward(const Tensor& input) { return dropout2d(input, p, training()); }

MSELoss::MSELoss(Reduction reduction) {
  bind(mse_loss, reduction);
  describe_layer("MSELoss", {{"reduction", reduction_name(reduction)}});
}

L1Loss::L1Loss(Reduction reduction) {
  bind(l1_loss, reduction);
  describe_layer("L1Loss", {{"reduction", reduction_name(reduction)}});
}

SmoothL1Loss::SmoothL1Loss(Reduction reduction, double beta) {
  bind(smooth_l1_loss, reduction, beta);
  describe_layer("SmoothL1Loss", {{"reduction", reduction_name(reduction)}, {"beta", beta}});
}

HuberLoss::HuberLoss(Reduction reduction, double delta) {
  bind(huber_loss, reduction, delta);
  describe_layer("HuberLoss", {{"reduction", reduction_name(reduction)}, {"delta", delta}});
}

NLLLoss::NLLLoss(const ClassLossOptions& options) {
  register_buffer("weight", options.weight);
  bind(nll_loss, options);
  describe_layer("NLLLoss", {{"reduction", reduction_name(options.reduction)}, {"ignore_index", options.ignore_index}});
}

CrossEntropyLoss::CrossEntropyLoss(const ClassLossOptions& options, double label_smoothing) {
  register_buffer("weight", options.weight);
  bind(cross_entropy, options, label_smoothing);
  describe_layer("CrossEntropyLoss", {{"reduction", reduction_name(options.reduction)},
                                      {"ignore_index", options.ignore_index},
                                      {"label_smoothing", label_smoothing}});
}

BCELoss::BCELoss(const Tensor& weight, Reduction reduction) {
  register_buffer("weight", weight);
  bind(binary_cross_entropy, weight, reduction);
  describe_layer("BCELoss", {{"reduction", reduction_name(reduction)}});
}

BCEWithLogitsLoss::BCEWithLogitsLoss(const Tensor& weight, Reduction reduction, const Tensor& pos_weight) {
  register_buffer("weight", weight);
  register_buffer("pos_weight", pos_weight);
  bind(binary_cross_entropy_with_logits, weight, reduction, pos_weight);
  describe_layer("BCEWithLogitsLoss", {{"reduction", reduction_name(reduction)}});
}

}  // namespace samebits::nn
