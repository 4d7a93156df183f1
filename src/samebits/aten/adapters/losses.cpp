// The gradients of losses and distances whose overloads take other shapes than the op's derivative does.

#include "samebits/aten/gradients.h"
#include "samebits/aten/overloads.h"
#include "samebits/ops/elementwise/arithmetic.h"
#include "samebits/ops/nn/loss_reduction.h"
#include "samebits/ops/shape/views.h"

namespace samebits::aten {
namespace {

// PyTorch's second derivatives pass a gradient for each element even where the loss is reduced.
Tensor distance_backward(T g, T x, T target, Reduction reduction, FunctionRef<Tensor(T, T)> unreduced) {
  const DType dtype = result_type(x, target);
  const Tensors pair = broadcast_tensors({to(x, dtype), target});
  const Tensors all = broadcast_tensors({reduction == Reduction::Mean ? g / pair[0].numel() : g, pair[0], pair[1]});
  return gradients([&](const Tensors& in) { return unreduced(in[0], all[2]); }, all[0], {all[1]}, {1})[0];
}

Tensor mse_backward(T g, T x, T target, Reduction reduction) {
  return distance_backward(g, x, target, reduction, [](T a, T b) { return mse_loss(a, b, Reduction::None); });
}

Tensor smooth_l1_backward(T g, T x, T target, Reduction reduction, double beta) {
  return distance_backward(g, x, target, reduction,
                           [&](T a, T b) { return smooth_l1_loss(a, b, Reduction::None, beta); });
}

Tensor huber_backward(T g, T x, T target, Reduction reduction, double delta) {
  return distance_backward(g, x, target, reduction, [&](T a, T b) { return huber_loss(a, b, Reduction::None, delta); });
}

// The result has the gradient's batch dimensions, and PyTorch sums them.
Tensor cdist_backward(T g, T a, T b, double p) {
  Shape shape = g.shape();
  if (!shape.empty()) shape.back() = a.size(-1);
  const table::Function& cdist = table::function_of("cdist", 0);
  const auto forward = [&](const Tensors& in) {
    return std::get<Tensor>(cdist(std::array<table::Value, 3>{in[0], b, Scalar(p)}));
  };
  return gradients(forward, g, {expand(a, shape)}, {1})[0];
}

Tensor logits_loss(T x, T target, Optional weight, Optional pos_weight, Reduction reduction) {
  return binary_cross_entropy_with_logits(x, target, weight, reduction, pos_weight);
}

Tensors logits_loss_derivative(const Tensors& operands, std::int64_t order, const Shape& needed, Reduction reduction) {
  const auto forward = [&](const Tensors& in) { return logits_loss(in[0], in[1], {in[2]}, {in[3]}, reduction); };
  return derivative(forward, order, operands, needed);
}

}  // namespace

void add_loss_adapters(Overloads& all) {
  all.add("mse_loss_backward", kPlain, mse_backward);
  all.add("smooth_l1_loss_backward", kPlain, smooth_l1_backward);
  all.add("huber_loss_backward", kPlain, huber_backward);
  all.add("_cdist_backward", kPlain, cdist_backward);
  all.add("samebits::logits_loss", kStored, logits_loss);
  all.add("samebits::logits_loss_derivative", kStored, logits_loss_derivative);
}

}  // namespace samebits::aten
