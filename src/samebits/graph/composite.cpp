#include "samebits/graph/composite.h"

#include "samebits/core/check.h"
#include "samebits/graph/build.h"

namespace samebits::graph {
namespace {

NodePtr decompose_topk(NodePtr x, const Attrs& attrs, const Shape& shape) {
  const Shape strides = contiguous_strides(x->shape);
  if (is_floating(x->dtype)) x = make(Op::Add, {x, scalar(0, x->dtype)});  // makes -0 +0
  return view(make(Op::ArgSort, {std::move(x)}, attrs), shape, strides);
}

}  // namespace

NodePtr decompose(Op op, Operands operands, const Attrs& attrs, const Shape& shape) {
  const bool gives_indices = op == Op::MaxPoolIndex || op == Op::TopK;
  if (numel(shape) == 0) return full(shape, 0, gives_indices ? DType::Int64 : operands[0]->dtype);
  switch (op) {
    case Op::TopK:
      return decompose_topk(operands[0], attrs, shape);
    case Op::Softmax:
    case Op::SoftmaxGrad:
    case Op::LogSoftmax:
    case Op::LogSoftmaxGrad:
      return decompose_softmax(op, operands);
    case Op::Normalize:
    case Op::NormalizeGrad:
      return decompose_normalize(op, operands, attrs[0] != 0);
    case Op::Conv:
    case Op::ConvInputGrad:
    case Op::ConvWeightGrad:
      return decompose_conv(op, operands, Window::from(attrs), shape);
    case Op::MaxPool:
    case Op::MaxPoolIndex:
    case Op::MaxPoolGrad:
      return decompose_max_pool(op, operands, Window::from(attrs), shape);
    case Op::BatchMoments:
    case Op::NormReluPool:
    case Op::BatchNormGrad:
      return decompose_batch_norm(op, operands, attrs, shape);
    case Op::Attention:
    case Op::AttentionGrad:
    case Op::AttentionMaskGrad:
      return decompose_attention(op, operands, AttentionOptions::from(attrs));
    default:
      fail("{}: not a composite op", info(op).name);
  }
}

}  // namespace samebits::graph
