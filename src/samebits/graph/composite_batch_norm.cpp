// BatchNorm in training, alone or with the ReLU and the pooling that follow it.

#include "samebits/graph/composite.h"
#include "samebits/graph/expression.h"

namespace samebits::graph {
namespace {

NodePtr channel_sum(const NodePtr& x) { return make(Op::Sum, {x}, {0, 2, 3}); }
NodePtr channel_count(const NodePtr& x) { return constant(x->shape[0] * x->shape[2] * x->shape[3], x); }

// `norm` is the mean, the scale and the bias.
NodePtr rectified_norm(const NodePtr& x, Operands norm) {
  return make(Op::Maximum, {(x - norm[0]) * norm[1] + norm[2], constant(0, x)});
}

NodePtr end_to_end(std::vector<NodePtr> parts) {
  for (NodePtr& part : parts) part = reshape(part, {numel(part->shape)});
  return make(Op::Concat, std::move(parts), {0});
}

NodePtr batch_norm_gradients(Operands operands, AfterNorm after, bool only_sums) {
  NodePtr gradient = operands[0];
  const NodePtr& x = operands[1];
  const NodePtr& mean = operands[2];
  const NodePtr& scale = operands[3];
  const NodePtr& inverse = operands[4];
  if (after != AfterNorm::Nothing) {
    const NodePtr y = rectified_norm(x, operands.subspan(5));
    if (after == AfterNorm::ReluAndPool)
      gradient = decompose_max_pool(Op::MaxPoolGrad, {{gradient, y}}, kHalvingWindow, x->shape);
    gradient = where(make(Op::LessEqual, {y, constant(0, x)}), constant(0, x), gradient);
  }
  const NodePtr of_bias = channel_sum(gradient);
  const NodePtr of_weight = channel_sum(gradient * (x - mean)) * inverse;
  if (only_sums) return end_to_end({of_bias, of_weight});
  const NodePtr shift = of_bias / channel_count(x);
  const NodePtr slope = of_weight * inverse / channel_count(x);
  const NodePtr of_x = (gradient - shift - (x - mean) * slope) * scale;
  return end_to_end({of_x, of_bias, of_weight, channel_sum(of_x)});
}

}  // namespace

NodePtr decompose_batch_norm(Op op, Operands operands, const Attrs& attrs, const Shape& shape) {
  if (op == Op::BatchNormGrad) {
    return batch_norm_gradients(operands, static_cast<AfterNorm>(attrs[0]), is_only_sums(shape, attrs));
  }
  const NodePtr& x = operands[0];
  if (op == Op::NormReluPool) {
    return decompose_max_pool(Op::MaxPool, {{rectified_norm(x, operands.subspan(1))}}, kHalvingWindow, shape);
  }
  const NodePtr wide = cast(x, DType::Float64);
  NodePtr mean = channel_sum(wide) / channel_count(wide);
  if (x->dtype == DType::Float64) mean = mean + channel_sum(x - mean) / channel_count(x);
  const NodePtr deviation = wide - mean;
  return reshape(end_to_end({mean, channel_sum(deviation * deviation)}), shape);
}

}  // namespace samebits::graph
