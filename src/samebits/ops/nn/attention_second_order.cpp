// Attention's gradients once more, written in ops, so that they can be differentiated in turn.

#include <limits>

#include "samebits/graph/build.h"
#include "samebits/ops/elementwise/activation.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/elementwise/logic.h"
#include "samebits/ops/linalg/matmul.h"
#include "samebits/ops/nn/attention_parts.h"
#include "samebits/ops/reduction/reduction.h"
#include "samebits/ops/shape/arrange.h"
#include "samebits/ops/shape/creation.h"
#include "samebits/ops/shape/views.h"
#include "samebits/ops/table/table.h"
#include "samebits/tensor/gate.h"
#include "samebits/tensor/impl.h"

namespace samebits::table {
namespace {

Tensor swapped(T matrices) { return transpose(matrices, -2, -1); }

// Products of matrices with equal batch dimensions, in which what `keep` excludes plays no part even if it is NaN.
// masked_chain is a @ b over the kept entries of a; masked_product is the kept entries of a @ b, and 0 elsewhere.
Tensor masked_chain(const Tensor& a, const Tensor& b, const Tensor& keep) {
  return run_op("masked_chain", {a, b, keep}, [&] {
    return wrap(graph::make(graph::Op::MaskedChain, {node_of(a), node_of(b), node_of(keep)}, {graph::kChainChunk}));
  });
}

Tensor masked_product(const Tensor& a, const Tensor& b, const Tensor& keep) {
  return run_op("masked_product", {a, b, keep}, [&] { return where(keep, matmul(a, b), 0); });
}

// The inputs are attention's, and then its result's gradient.
class AttentionBackward {
 public:
  AttentionBackward(Inputs in, C c)
      : in_(in), gradient_(in.back()), query_(batched(in[internal::kQuery])), key_(batched(in[internal::kKey])) {
    constexpr double kMasked = -std::numeric_limits<double>::infinity();
    const Tensor& mask = in[internal::kMask];
    const bool is_additive = mask.defined() && mask.is_floating_point();
    Shape shape = gradient_.shape();
    shape.back() = key_.size(-2);
    visible_ = ones({query_.size(-2), key_.size(-2)}, DType::Bool);
    if (c.attributes<internal::Causality>().is_causal) visible_ = tril(visible_);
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

Tensor attention_grad(Inputs in, C c) { return AttentionBackward(in, c).input_grads(); }
Tensor attention_mask_grad(Inputs in, C c) { return AttentionBackward(in, c).score_grads(); }

}  // namespace

void declare_attention_gradients(Table& ops) {
  constexpr std::string_view kInputs = "query key value scale attn_mask kept kept_scale";
  ops.add("attention_grad").derivative(by_decomposition<attention_grad>()).traced(kInputs);
  ops.add("attention_mask_grad").derivative(by_decomposition<attention_mask_grad>()).traced(kInputs);
  ops.add("masked_chain")
      .derivative(
          {{{kSecond | kThird, [](C c) { return masked_product(c.grad(), swapped(c.input(1)), c.input(2)); }},
            {kFirst | kThird, [](C c) { return masked_chain(swapped(c.input(0)), c.grad(), swapped(c.input(2))); }}}});
  ops.add("masked_product")
      .derivative({{{kSecond | kThird, [](C c) { return masked_chain(c.grad(), swapped(c.input(1)), c.input(2)); }},
                    {kFirst | kThird,
                     [](C c) { return swapped(masked_chain(swapped(c.grad()), c.input(0), swapped(c.input(2)))); }}}})
      .traced();
}

}  // namespace samebits::table
