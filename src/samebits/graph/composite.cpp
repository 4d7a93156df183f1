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

NodePtr decompose_matmul_sum(const NodePtr& a, const NodePtr& b) {
  const NodePtr products = make(Op::Matmul, {a, b});
  const Shape shape{products->shape[1], products->shape[2]};
  const auto product = [&](std::int64_t i) { return view(products, shape, {shape[1], 1}, i * numel(shape)); };
  NodePtr total = product(0);
  for (std::int64_t i = 1; i < products->shape[0]; ++i) total = make(Op::Add, {total, product(i)});
  return total;
}

}  // namespace

NodePtr decompose(Op op, Operands operands, const Attrs& attrs, const Shape& shape) {
  const bool gives_indices = op == Op::MaxPoolIndex || op == Op::TopK;
  if (numel(shape) == 0) return full(shape, 0, gives_indices ? DType::Int64 : operands[0]->dtype);
  switch (op) {
    case Op::TopK:
      return decompose_topk(operands[0], attrs, shape);
    case Op::MatmulSum:
      return decompose_matmul_sum(operands[0], operands[1]);
    case Op::Softmax:
    case Op::SoftmaxGrad:
    case Op::LogSoftmax:
    case Op::LogSoftmaxGrad:
      return decompose_softmax(op, operands);
    case Op::Normalize:
    case Op::NormalizeGrad:
      return decompose_normalize(op, operands, attrs);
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
    case Op::Fft:
    case Op::FftFold:
      return decompose_fft(op, operands, attrs, shape);
    case Op::Attention:
    case Op::AttentionGrad:
    case Op::AttentionMaskGrad:
      return decompose_attention(op, operands, AttentionOptions::from(attrs));
    default:
      fail("{}: not a composite op", info(op).name);
  }
}

}  // namespace samebits::graph
