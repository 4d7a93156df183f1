// Rules for the composite ops that only derivatives call. Where one is differentiated as a formula, that is its
// decomposition written in ops.

#include <limits>

#include "samebits/autograd/rule.h"
#include "samebits/ops/activation.h"
#include "samebits/ops/arithmetic.h"
#include "samebits/ops/arrange.h"
#include "samebits/ops/creation.h"
#include "samebits/ops/functions.h"
#include "samebits/ops/internal/composites.h"
#include "samebits/ops/internal/moments.h"
#include "samebits/ops/internal/placement.h"
#include "samebits/ops/logic.h"
#include "samebits/ops/reduction.h"
#include "samebits/ops/views.h"

namespace samebits::autograd {
namespace {

using C = const Context&;
using graph::Op;
using internal::masked_chain;
using internal::masked_product;
using internal::Sliding;

template <Tensor (*kFormula)(Inputs, const OpAttrs&)>
Rule by_decomposition() {
  return joint_rule(kAllInputs, [](C c, std::span<Tensor> gradients) {
    differentiate_formula([&](Inputs in) { return kFormula(in, c.attrs()); }, c, gradients);
  });
}

// These three take (gradient, saved value).
Tensor softmax_grad(Inputs in, const OpAttrs& attrs) { return in[1] * (in[0] - sum(in[0] * in[1], attrs.ints, true)); }
Tensor log_softmax_grad(Inputs in, const OpAttrs& attrs) { return in[0] - exp(in[1]) * sum(in[0], attrs.ints, true); }

Tensor normalize_grad(Inputs in, const OpAttrs& attrs) {
  Shape axes;
  for (std::int64_t axis = in[1].dim() - attrs.ints[0]; axis < in[1].dim(); ++axis) axes.push_back(axis);
  const auto center = [&](const Tensor& row) { return attrs.ints[1] != 0 ? row - mean(row, axes, true) : row; };
  Tensor deviation = in[1];
  if (attrs.ints[1] != 0) {
    const internal::Center mean = internal::center_of(in[1], axes);
    deviation = in[1] - mean.estimate - mean.correction;
  }
  const Tensor scale = rsqrt(mean(square(deviation), axes, true) + attrs.real);
  const Tensor normalized = deviation * scale;
  return (center(in[0]) - normalized * mean(in[0] * normalized, axes, true)) * scale;
}

// The inputs are attention's, and then its result's gradient. attrs: 1 if causal.
class AttentionBackward {
 public:
  AttentionBackward(Inputs in, const OpAttrs& attrs)
      : in_(in), gradient_(in.back()), query_(batched(in[internal::kQuery])), key_(batched(in[internal::kKey])) {
    constexpr double kMasked = -std::numeric_limits<double>::infinity();
    const Tensor& mask = in[internal::kMask];
    const bool is_additive = mask.defined() && mask.is_floating_point();
    Shape shape = gradient_.shape();
    shape.back() = key_.size(-2);
    visible_ = ones({query_.size(-2), key_.size(-2)}, DType::Bool);
    if (attrs.ints[0] != 0) visible_ = tril(visible_);
    if (mask.defined()) visible_ = bitwise_and(visible_, is_additive ? ne(mask, kMasked) : mask);
    visible_ = expand(visible_, shape);

    Tensor scores = masked_product(query_, swapped(key_), visible_) * in[internal::kScale];
    if (is_additive) scores = scores + mask;
    // A row with no key gets harmless scores.
    scores = where(any(visible_, {-1}, true), where(visible_, scores, kMasked), 0);
    probabilities_ = where(visible_, softmax(scores, -1), 0);
  }

  Tensor score_grads() const {
    const Tensor grads = dropped(masked_product(gradient_, swapped(batched(in_[internal::kValue])), visible_));
    return where(visible_, probabilities_ * (grads - sum(probabilities_ * grads, {-1}, true)), 0);
  }

  Tensor input_grads() const {
    const Tensor scores = score_grads();
    const Tensor& scale = in_[internal::kScale];
    return cat({flatten(masked_chain(scores, key_, visible_) * scale),
                flatten(masked_chain(swapped(scores), query_, swapped(visible_)) * scale),
                flatten(masked_chain(swapped(dropped(probabilities_)), gradient_, swapped(visible_)))});
  }

 private:
  Tensor batched(const Tensor& matrices) const {
    Shape shape(gradient_.shape().begin(), gradient_.shape().end() - 2);
    shape.append(matrices.shape().end() - 2, matrices.shape().end());
    return expand(matrices, shape);
  }
  Tensor dropped(const Tensor& x) const {
    return in_[internal::kKept].defined() ? where(in_[internal::kKept], x * in_[internal::kKeptScale], 0) : x;
  }

  Inputs in_;
  Tensor gradient_, query_, key_, visible_, probabilities_;
};

Tensor attention_grad(Inputs in, const OpAttrs& attrs) { return AttentionBackward(in, attrs).input_grads(); }
Tensor attention_mask_grad(Inputs in, const OpAttrs& attrs) { return AttentionBackward(in, attrs).score_grads(); }

// A convolution and its two gradients are each other's derivatives.
Tensor slide(C c, Op op, const Tensor& a, const Tensor& b, std::size_t input) {
  return Sliding::from(c.attrs()).apply(op, {a, b}, c.shape(input));
}

// The input is (gradient, x): reads the incoming gradient where each window's maximum lies.
Tensor pooled_gradient(C c) {
  const Sliding sliding = Sliding::from(c.attrs());
  const Tensor index = flatten(sliding.apply(Op::MaxPoolIndex, {c.input(1)}, c.shape(0)), -sliding.spatial_dims);
  return reshape(internal::take(flatten(c.grad(), -sliding.spatial_dims), index.dim() - 1, index), c.shape(0));
}

}  // namespace

void add_second_order_rules(Rules& rules) {
  rules["softmax_grad"] = by_decomposition<softmax_grad>();
  rules["log_softmax_grad"] = by_decomposition<log_softmax_grad>();
  rules["normalize_grad"] = by_decomposition<normalize_grad>();
  rules["attention_grad"] = by_decomposition<attention_grad>();
  rules["attention_mask_grad"] = by_decomposition<attention_mask_grad>();

  rules["conv_input_grad"] = {{{kSecond, [](C c) { return slide(c, Op::Conv, c.grad(), c.input(1), 0); }},
                               {kFirst, [](C c) { return slide(c, Op::ConvWeightGrad, c.input(0), c.grad(), 1); }}}};
  rules["conv_weight_grad"] = {{{kSecond, [](C c) { return slide(c, Op::Conv, c.input(1), c.grad(), 0); }},
                                {kFirst, [](C c) { return slide(c, Op::ConvInputGrad, c.input(0), c.grad(), 1); }}}};
  rules["max_pool_grad"] = {{{kSecond, pooled_gradient}, {kNothing, [](C c) { return zeros_like(c.grad()); }}}};

  rules["masked_chain"] = {
      {{kSecond | kThird, [](C c) { return masked_product(c.grad(), swapped(c.input(1)), c.input(2)); }},
       {kFirst | kThird, [](C c) { return masked_chain(swapped(c.input(0)), c.grad(), swapped(c.input(2))); }}}};
  rules["masked_product"] = {
      {{kSecond | kThird, [](C c) { return masked_chain(c.grad(), swapped(c.input(1)), c.input(2)); }},
       {kFirst | kThird,
        [](C c) { return swapped(masked_chain(swapped(c.grad()), c.input(0), swapped(c.input(2)))); }}}};
}

}  // namespace samebits::autograd
