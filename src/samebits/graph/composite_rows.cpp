// Softmax and normalisation along the last axis.

#include "samebits/graph/composite.h"
#include "samebits/graph/expression.h"

namespace samebits::graph {
namespace {

NodePtr row_sum(const NodePtr& x) { return reduce_last(Op::Sum, x); }
NodePtr row_mean(const NodePtr& x) { return row_sum(x) / constant(x->shape.back(), x); }

}  // namespace

NodePtr decompose_softmax(Op op, Operands operands) {
  if (op == Op::SoftmaxGrad || op == Op::LogSoftmaxGrad) {
    const NodePtr& gradient = operands[0];
    const NodePtr& result = operands[1];
    if (op == Op::SoftmaxGrad) return result * (gradient - row_sum(gradient * result));
    return gradient - make(Op::Exp, {result}) * row_sum(gradient);
  }
  const NodePtr shifted = operands[0] - reduce_last(Op::Max, operands[0]);
  const NodePtr weights = make(Op::Exp, {shifted});
  const NodePtr total = row_sum(weights);
  return op == Op::Softmax ? weights / total : shifted - make(Op::Log, {total});
}

NodePtr decompose_normalize(Op op, Operands operands, bool centered) {
  const NodePtr& x = operands[operands.size() - 2];
  const NodePtr& epsilon = operands.back();
  const auto center = [&](const NodePtr& row) { return centered ? row - row_mean(row) : row; };

  // A rounded mean is off by more than some rows' whole spread, so it is only an estimate, and the rest is centred
  // again. Dividing before the sum keeps the estimate finite.
  const auto estimate = [&] { return row_sum(x * (constant(1, x) / constant(x->shape.back(), x))); };
  const NodePtr deviation = centered ? center(x - estimate()) : x;
  const NodePtr scale = constant(1, x) / make(Op::Sqrt, {row_mean(deviation * deviation) + epsilon});
  NodePtr normalized = deviation * scale;
  if (op == Op::Normalize) return normalized;
  const NodePtr& gradient = operands[0];
  return (center(gradient) - normalized * row_mean(gradient * normalized)) * scale;
}

}  // namespace samebits::graph
