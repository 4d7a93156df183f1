// Softmax, the norms, convolution, pooling, attention, dropout and losses.

#include <algorithm>

#include "samebits/autograd/rule.h"
#include "samebits/ops/activation.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/functions.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/fused_norm.h"
#include "samebits/ops/logic.h"
#include "samebits/ops/reduction.h"
#include "samebits/ops/views.h"
#include "samebits/tensor/gate.h"

namespace samebits::autograd {
namespace {

using C = const Context&;
using graph::Op;
using internal::per_channel;
using internal::Sliding;

template <Op kGradient>
Tensor softmax_gradient(C c) {
  return internal::along_axis(kGradient, {c.grad(), c.result()}, c.attrs().ints[0]);
}

// Inputs: x, weight, bias.
void row_norm_gradients(C c, std::span<Tensor> gradients) {
  const Tensor& weight = c.input(1);
  // First, so that it can be the epilogue of the product that made the gradient.
  const Tensor weighted = c.needs(0) && weight.defined() ? c.grad() * weight : c.grad();
  if (c.needs(1)) gradients[1] = c.grad() * internal::normalize_rows({c.input(0)}, c.attrs());
  if (c.needs(0)) gradients[0] = internal::normalize_rows({weighted, c.input(0)}, c.attrs());
  if (gradients.size() > 2) gradients[2] = c.grad();
}

// Inputs: x, weight, bias, mean, 1 / deviation. attrs: 1 if those statistics are the batch's own; epsilon.
void batch_norm_gradients(C c, std::span<Tensor> gradients) {
  const Tensor& x = c.input(0);
  const Tensor& weight = c.input(1);
  const Shape axes = internal::batch_axes(x);
  const bool training = c.attrs().ints[0] != 0;
  if (training && c.needs(0) && c.grad().dtype() == x.dtype() && internal::has_fused_norm(x) &&
      !is_recorded(std::array{c.grad(), x, weight})) {
    const Tensor scale = weight.defined() ? c.input(4) * weight : c.input(4);
    const std::array<Tensor, 3> three = internal::batch_norm_grads(c.grad(), x, c.input(3), scale, c.input(4));
    std::copy(three.begin(), three.end(), gradients.begin());
    return;
  }
  // For a higher derivative the batch's statistics must be functions of x again. They come out the same.
  const bool rederive = training && x.numel() > 0 && is_recorded({&x, 1});
  const internal::BatchStatistics statistics =
      rederive ? internal::batch_statistics(x, c.attrs().real) : internal::BatchStatistics{c.input(3), c.input(4), {}};
  const Tensor& inverse = statistics.inverse_deviation;
  // Each use subtracts anew: that is cheaper than storing the difference.
  const auto centered = [&] { return x - per_channel(statistics.mean, x); };
  gradients[2] = sum(c.grad(), axes);
  gradients[1] = sum(c.grad() * centered(), axes) * inverse;
  if (!c.needs(0)) return;

  const Tensor scale = per_channel(weight.defined() ? inverse * weight : inverse, x);
  if (!training) {
    gradients[0] = c.grad() * scale;
    return;
  }
  const std::int64_t count = internal::reduced_count(x.shape(), axes);
  const Tensor shift = per_channel(gradients[2] / count, x);
  const Tensor slope = per_channel(gradients[1] * inverse / count, x);
  gradients[0] = (c.grad() - shift - centered() * slope) * scale;
}

// The gradient of input `kFor`, from the result's and input `kFrom`.
template <Op kGradient, std::size_t kFor, std::size_t kFrom>
Tensor sliding_gradient(C c) {
  return Sliding::from(c.attrs()).apply(kGradient, {c.grad(), c.input(kFrom)}, c.shape(kFor));
}

Tensor conv_bias_gradient(C c) {
  const Tensor images = reshape(c.grad(), Sliding::from(c.attrs()).image_shape(c.grad().shape()));
  const Tensor known = internal::known_channel_sums(images);
  return known.defined() ? known : sum(images, {0, 2, 3});
}

// attrs: 1 if causal.
void attention_gradients(C c, std::span<Tensor> gradients) {
  std::array<Tensor, internal::kAttentionInputs> inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = c.input(i);
  const bool causal = c.attrs().ints[0] != 0;
  if (c.needs(internal::kQuery) || c.needs(internal::kKey) || c.needs(internal::kValue)) {
    const std::array<Tensor, 3> three = internal::attention_grads(inputs, causal, c.grad());
    std::copy(three.begin(), three.end(), gradients.begin());
  }
  if (c.needs(internal::kMask)) gradients[internal::kMask] = internal::attention_mask_grad(inputs, causal, c.grad());
}

Tensor binary_cross_entropy_input_gradient(C c) {
  const Tensor& x = c.input(0);
  return c.grad() * (x - c.input(1)) / maximum((1 - x) * x, 1e-12);
}

// Inputs: the logits, the target, and perhaps the weight of positive examples.
void logits_loss_gradients(C c, std::span<Tensor> gradients) {
  const Tensor& x = c.input(0);
  const Tensor& target = c.input(1);
  const Tensor& emphasis = c.input(2);
  // Each class has a term of its own, so that nothing cancels where the prediction is confident and right.
  const Tensor positive = emphasis.defined() ? target * emphasis : target;
  if (c.needs(0)) gradients[0] = c.grad() * ((1 - target) * sigmoid(x) - positive * sigmoid(-x));
  if (c.needs(1)) gradients[1] = -c.grad() * (emphasis.defined() ? x + (emphasis - 1) * logsigmoid(x) : x);
  if (c.needs(2)) gradients[2] = -c.grad() * (target * logsigmoid(x));
}

}  // namespace

void add_network_rules(Rules& rules) {
  rules["softmax"] = {{{kResult, softmax_gradient<Op::SoftmaxGrad>}}};
  rules["log_softmax"] = {{{kResult, softmax_gradient<Op::LogSoftmaxGrad>}}};
  rules["layer_norm"] = rules["rms_norm"] = joint_rule(kFirst | kSecond, row_norm_gradients);
  rules["normalize"] = {{{kFirst, [](C c) { return internal::normalize_rows({c.grad(), c.input(0)}, c.attrs()); }}}};
  rules["batch_norm"] = joint_rule(kAllInputs, batch_norm_gradients);
  rules["conv"] = rules["conv1d"] = rules["conv2d"] = {{{kSecond, sliding_gradient<Op::ConvInputGrad, 0, 1>},
                                                        {kFirst, sliding_gradient<Op::ConvWeightGrad, 1, 0>},
                                                        {kNothing, conv_bias_gradient}}};
  rules["max_pool"] = {{{kFirst, sliding_gradient<Op::MaxPoolGrad, 0, 0>}}};
  rules["scaled_dot_product_attention"] = joint_rule(kAllInputs, attention_gradients);
  rules["dropout"] = {{{kSecond, [](C c) { return where(c.input(1), c.grad() * c.attrs().real, 0); }}}};
  rules["binary_cross_entropy_with_logits_terms"] = joint_rule(kAllInputs, logits_loss_gradients);
  rules["binary_cross_entropy_terms"] = {
      {{kFirst | kSecond, binary_cross_entropy_input_gradient},
       {kFirst, [](C c) { return c.grad() * (log1p(-c.input(0)) - log(c.input(0))); }}}};
}

}  // namespace samebits::autograd
