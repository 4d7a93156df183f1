// Scaled dot-product attention and its gradients.

#include <limits>

#include "samebits/graph/composite.h"
#include "samebits/graph/expression.h"

namespace samebits::graph {
namespace {

using Options = AttentionOptions;

NodePtr transposed(const NodePtr& x) { return permute(x, {0, 1, 3, 2}); }
NodePtr flattened(const NodePtr& x) { return reshape(x, {numel(x->shape)}); }
NodePtr wide(const NodePtr& x) { return cast(x, DType::Float64); }
NodePtr chain(const NodePtr& a, const NodePtr& b, const NodePtr& keep) {
  return make(Op::MaskedChain, {a, b, keep}, {kChainChunk});
}
// Each query's sum over the keys that it sees, in float64.
NodePtr sum_over_keys(const NodePtr& terms, const NodePtr& visible) {
  const NodePtr ones = full({terms->shape[0], terms->shape[1], terms->shape[3], 1}, 1, DType::Float64);
  return make(Op::MaskedChain, {wide(terms), ones, visible}, {kUnchunked});
}
NodePtr minus_infinity(const NodePtr& like) { return constant(-std::numeric_limits<double>::infinity(), like); }

// Which keys each query may see, in the scores' shape.
NodePtr visible_keys(Op op, Operands operands, Options options, const Shape& shape) {
  NodePtr visible = scalar(true, DType::Bool);
  if (options.causal) visible = make(Op::LessEqual, {iota({shape[3]}), iota({shape[2], 1})});
  if (options.has_mask) {
    const NodePtr& mask = operands[Options::kMask];
    visible = visible & (mask->dtype == DType::Bool ? mask : make(Op::NotEqual, {mask, minus_infinity(mask)}));
  }
  if (op != Op::Attention) {
    // A query without a gradient is padding, and must not move the chunks of the keys' and values' sums.
    const NodePtr size = reduce_last(Op::Sum, make(Op::Abs, {operands[options.gradient()]}));
    visible = visible & make(Op::NotEqual, {size, constant(0, size)});
  }
  return broadcast_to(visible, shape);
}

// exp(score - the row's maximum), and +0 for a masked key.
NodePtr unnormalized_weights(Operands operands, Options options, const NodePtr& visible) {
  NodePtr scores =
      make(Op::Matmul, {operands[Options::kQuery], transposed(operands[Options::kKey])}) * operands[Options::kScale];
  if (options.has_mask && operands[Options::kMask]->dtype != DType::Bool) scores = scores + operands[Options::kMask];
  if (scores->shape[3] == 0) return scores;
  scores = where(visible, scores, minus_infinity(scores));
  return where(visible, make(Op::Exp, {scores - reduce_last(Op::Max, scores)}), constant(0, scores));
}

// `values` less their weighted mean. The mean is subtracted in two parts, because a dominant key's value cancels it
// in all but the last digits.
NodePtr less_weighted_mean(const NodePtr& values, const NodePtr& weights, const NodePtr& total,
                           const NodePtr& visible) {
  const auto mean_of = [&](const NodePtr& x) { return sum_over_keys(wide(weights) * wide(x), visible) / total; };
  const NodePtr mean = mean_of(values);
  const NodePtr rounded = cast(mean, values->dtype);
  const NodePtr rest = values - rounded;
  return rest - (values->dtype == DType::Float64 ? mean_of(rest) : cast(mean - wide(rounded), values->dtype));
}

}  // namespace

NodePtr decompose_attention(Op op, Operands operands, Options options) {
  const NodePtr& query = operands[Options::kQuery];
  const NodePtr& key = operands[Options::kKey];
  const NodePtr& value = operands[Options::kValue];
  const NodePtr zero = constant(0, query);
  const std::int64_t b = query->shape[0];
  const std::int64_t h = query->shape[1];
  const std::int64_t l = query->shape[2];
  const std::int64_t s = key->shape[2];
  const auto dropped = [&](const NodePtr& x) {
    return options.has_dropout ? where(operands[options.kept()], x * operands[options.kept_scale()], zero) : x;
  };

  const NodePtr visible = visible_keys(op, operands, options, {b, h, l, s});
  const NodePtr weights = unnormalized_weights(operands, options, visible);
  const NodePtr wide_total = sum_over_keys(weights, visible);
  const NodePtr total = cast(wide_total, query->dtype);
  if (op == Op::Attention) {
    return where(make(Op::Equal, {total, zero}), zero, chain(dropped(weights), value, visible) / total);
  }

  const NodePtr& gradient = operands[options.gradient()];
  const NodePtr probabilities = where(visible, weights / total, zero);
  const NodePtr probability_grads = dropped(make(Op::Matmul, {gradient, transposed(value)}));
  NodePtr score_grads =
      where(visible, probabilities * less_weighted_mean(probability_grads, weights, wide_total, visible), zero);
  if (op == Op::AttentionMaskGrad) return score_grads;

  const NodePtr& scale = operands[Options::kScale];
  const NodePtr query_grad = chain(score_grads, key, visible) * scale;
  const NodePtr key_grad = chain(transposed(score_grads), query, transposed(visible)) * scale;
  const NodePtr value_grad = chain(transposed(dropped(probabilities)), gradient, transposed(visible));
  return make(Op::Concat, {flattened(query_grad), flattened(key_grad), flattened(value_grad)}, {0});
}

}  // namespace samebits::graph
