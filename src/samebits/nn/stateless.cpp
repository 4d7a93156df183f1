#include "samebits/nn/stateless.h"

#include "samebits/core/check.h"
#include "samebits/nn/layer_support.h"
#include "samebits/ops/random.h"

namespace samebits::nn {

Dropout::Dropout(double probability) : UnaryModule(fmt::format("p={}", probability)), p(probability) {
  detail::check_dropout_probability(p);
}
Tensor Dropout::forward(const Tensor& input) { return dropout(input, p, training()); }
Tensor Dropout2d::forward(const Tensor& input) { return dropout2d(input, p, training()); }

MSELoss::MSELoss(Reduction reduction) { bind(mse_loss, reduction); }
L1Loss::L1Loss(Reduction reduction) { bind(l1_loss, reduction); }
SmoothL1Loss::SmoothL1Loss(Reduction reduction, double beta) { bind(smooth_l1_loss, reduction, beta); }
HuberLoss::HuberLoss(Reduction reduction, double delta) { bind(huber_loss, reduction, delta); }

NLLLoss::NLLLoss(const ClassLossOptions& options) {
  register_buffer("weight", options.weight);
  bind(nll_loss, options);
}

CrossEntropyLoss::CrossEntropyLoss(const ClassLossOptions& options, double label_smoothing) {
  register_buffer("weight", options.weight);
  bind(cross_entropy, options, label_smoothing);
}

BCELoss::BCELoss(const Tensor& weight, Reduction reduction) {
  register_buffer("weight", weight);
  bind(binary_cross_entropy, weight, reduction);
}

BCEWithLogitsLoss::BCEWithLogitsLoss(const Tensor& weight, Reduction reduction, const Tensor& pos_weight) {
  register_buffer("weight", weight);
  register_buffer("pos_weight", pos_weight);
  bind(binary_cross_entropy_with_logits, weight, reduction, pos_weight);
}

}  // namespace samebits::nn
