// Softmax and normalisation along the last axis.

#include "samebits/graph/composite.h"
#include "samebits/graph/expression.h"

namespace samebits::graph {
namespace {

NodePtr row_sum(const NodePtr& x) { return reduce_last(Op::Sum, x); }
NodePtr row_mean(const NodePtr& x) { return row_sum(x) / constant(x->shape.back(), x); }

// Dividing before the sum keeps it finite.
NodePtr estimate_of_mean(const NodePtr& x) { return row_sum(x * (constant(1, x) / constant(x->shape.back(), x))); }

NodePtr inverse_deviation(const NodePtr& deviation, const NodePtr& epsilon) {
  return constant(1, deviation) / make(Op::Sqrt, {row_mean(deviation * deviation) + epsilon});
}

NodePtr statistics_of_rows(Op op, Operands operands) {
  const NodePtr& x = operands[operands.size() - 2];
  const NodePtr estimate = estimate_of_mean(x);
  const NodePtr correction = row_mean(x - estimate);
  const NodePtr deviation = x - estimate - correction;
  if (op == Op::Normalize)
    return make(Op::Concat, {estimate, correction, inverse_deviation(deviation, operands[1])}, {1});
  const NodePtr& gradient = operands[0];
  return make(Op::Concat, {estimate, correction, row_mean(gradient), row_mean(gradient * (deviation * operands[2]))},
              {1});
}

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

NodePtr decompose_normalize(Op op, Operands operands, const Attrs& attrs) {
  if (is_only_row_statistics(attrs)) return statistics_of_rows(op, operands);
  const bool centered = attrs[0] != 0;
  const NodePtr& x = operands[operands.size() - 2];
  const NodePtr& epsilon = operands.back();
  const auto center = [&](const NodePtr& row) { return centered ? row - row_mean(row) : row; };

  // A rounded mean is off by more than some rows' whole spread, so it is only an estimate, and the rest is centred
  // again.
  const NodePtr deviation = centered ? center(x - estimate_of_mean(x)) : x;
  const NodePtr scale = inverse_deviation(deviation, epsilon);
  NodePtr normalized = deviation * scale;
  if (op == Op::Normalize) return normalized;
  const NodePtr& gradient = operands[0];
  return (center(gradient) - normalized * row_mean(gradient * normalized)) * scale;
}

}  // namespace samebits::graph
