#include "samebits/ops/internal/fused_norm.h"

#include <numeric>
#include <utility>

#include "samebits/graph/build.h"
#include "samebits/graph/composite.h"
#include "samebits/runtime/evaluate.h"
#include "samebits/tensor/impl.h"
#include "samebits/tensor/tracing.h"

namespace samebits::internal {
namespace {

using graph::AfterNorm;
using graph::NodePtr;
using graph::Op;
using Nodes = std::vector<NodePtr>;

// Empty unless `node` is that op, and has not run.
Nodes operands_if(Op op, const NodePtr& node) { return node->op == op ? runtime::pending_operands(*node) : Nodes{}; }

bool is_positive_zero(const NodePtr& node) { return node->op == Op::Scalar && node->args[0] == 0; }

bool halves_planes(const graph::Attrs& window, const Shape& images, const Shape& pooled) {
  return window == graph::kHalvingWindow.attrs() && pooled[2] == images[2] / 2 && pooled[3] == images[3] / 2;
}

// (x, mean, scale, bias) if `y` is maximum((x - mean) * scale + bias, 0) with one of each a channel. Otherwise empty.
Nodes rectified_norm_operands(const NodePtr& y) {
  const Nodes relu = y->shape.size() == 4 ? operands_if(Op::Maximum, y) : Nodes{};
  if (relu.empty() || !is_positive_zero(relu[1])) return {};
  Nodes found{relu[0]};
  for (const Op op : {Op::Add, Op::Mul, Op::Sub}) {
    Nodes operands = operands_if(op, found[0]);
    if (operands.empty() || operands[1]->shape != Shape{1, y->shape[1], 1, 1}) return {};
    found[0] = std::move(operands[0]);
    found.insert(found.begin() + 1, std::move(operands[1]));
  }
  return found[0]->shape == y->shape ? found : Nodes{};
}

// Replaces BatchNormGrad's gradient by the one that it was derived from, as far as the kernel can redo that.
AfterNorm take_over_derivatives(Nodes& operands) {
  const Nodes choice = operands_if(Op::Where, operands[0]);
  if (choice.empty() || !is_positive_zero(choice[1]) || choice[2]->shape != operands[0]->shape)
    return AfterNorm::Nothing;
  const Nodes test = operands_if(Op::LessEqual, choice[0]);
  if (test.empty() || !is_positive_zero(test[1])) return AfterNorm::Nothing;
  const NodePtr& y = test[0];
  const Nodes norm = rectified_norm_operands(y);
  if (norm.empty() || norm[0] != operands[1]) return AfterNorm::Nothing;
  operands.insert(operands.end(), norm.begin() + 1, norm.end());

  const Nodes pooling = operands_if(Op::MaxPoolGrad, choice[2]);
  const bool pooled =
      !pooling.empty() && pooling[1] == y && halves_planes(choice[2]->attrs, y->shape, pooling[0]->shape);
  operands[0] = pooled ? pooling[0] : choice[2];
  return pooled ? AfterNorm::ReluAndPool : AfterNorm::Relu;
}

// [N, C, ...] as [N, C, H, W], and a vector of channels as [1, C, 1, 1].
NodePtr images_of(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  if (shape.size() == 4) return node_of(tensor);
  const Shape images =
      shape.size() == 1 ? Shape{1, shape[0], 1, 1} : Shape{shape[0], shape[1], 1, numel(ShapeView(shape).subspan(2))};
  const std::optional<Layout> layout = tensor.impl().layout.reshaped(images);
  return layout ? node_of(tensor, *layout) : graph::reshape(node_of(tensor), images);
}

// One of the vectors that end a BatchNormGrad. As a node of its own it is copied out, and does not keep the rest alive.
Tensor trailing_vector(const NodePtr& gradients, std::int64_t channels, std::int64_t from_the_end) {
  return wrap(graph::view(gradients, {channels}, {1}, gradients->shape[0] - from_the_end * channels));
}

}  // namespace

bool has_fused_norm(const Tensor& x) {
  const bool has_planes = x.dim() > 2 && x.numel() > x.size(0) * x.size(1);
  if (!has_planes || is_half(x.dtype()) || x.device() != Device::Cpu || tracing::wants_ops()) return false;
  Shape channels_last(x.shape().size(), 0);
  std::iota(channels_last.begin() + 1, channels_last.end(), 2);
  channels_last.back() = 1;
  return x.is_contiguous() || x.impl().layout.permuted(channels_last).is_contiguous();
}

bool prefers_fused_gradient(const Tensor& gradient, const Tensor& x) {
  const NodePtr& given = gradient.impl().storage->value();
  const bool is_borrowed = given->op == Op::Input && given->buffer()->is_borrowed();
  const Nodes widening = operands_if(Op::Cast, x.impl().storage->value());
  return x.is_contiguous() && !is_borrowed && (widening.empty() || !is_half(widening[0]->dtype));
}

Tensor batch_moments(const Tensor& x) {
  return run_op("batch_moments", {x}, [&] {
    return wrap(graph::make(Op::BatchMoments, DType::Float64, {2, x.size(1)}, {images_of(x)}));
  });
}

std::array<Tensor, 3> batch_norm_grads(const Tensor& gradient, const Tensor& x, const Tensor& mean, const Tensor& scale,
                                       const Tensor& inverse_deviation) {
  const std::int64_t channels = x.size(1);
  std::array<Tensor, 3> results;
  results[0] = run_op("batch_norm_grad", {gradient, x}, [&] {
    Nodes operands{images_of(gradient), images_of(x), images_of(mean), images_of(scale), images_of(inverse_deviation)};
    const AfterNorm after = take_over_derivatives(operands);
    const NodePtr all = graph::make(Op::BatchNormGrad, x.dtype(), {x.numel() + 3 * channels}, std::move(operands),
                                    {static_cast<std::int64_t>(after), x.size(0), channels});
    results[1] = trailing_vector(all, channels, 2);
    results[2] = trailing_vector(all, channels, 3);
    return wrap(all, Layout::contiguous(x.shape()));
  });
  return results;
}

std::array<Tensor, 2> batch_norm_sums(const Tensor& gradient, const Tensor& x, const Tensor& mean,
                                      const Tensor& inverse_deviation) {
  const std::int64_t channels = x.size(1);
  std::array<Tensor, 2> results;
  results[0] = run_op("batch_norm_grad", {gradient, x}, [&] {
    const NodePtr inverse = images_of(inverse_deviation);  // also stands for the scale, which is not used
    const NodePtr both = graph::make(Op::BatchNormGrad, x.dtype(), {2 * channels},
                                     {images_of(gradient), images_of(x), images_of(mean), inverse, inverse},
                                     {static_cast<std::int64_t>(AfterNorm::Nothing), x.size(0), channels});
    results[1] = trailing_vector(both, channels, 2);
    return trailing_vector(both, channels, 1);
  });
  return results;
}

Tensor known_channel_sums(const Tensor& gradient) {
  const NodePtr& all = gradient.impl().storage->value();
  if (all->op != Op::BatchNormGrad || gradient.dim() < 3 || tracing::wants_ops()) return {};
  const std::int64_t channels = all->attrs[2];
  const bool is_first_result = gradient.is_contiguous() && gradient.impl().layout.offset == 0 &&
                               gradient.numel() == all->shape[0] - 3 * channels && gradient.size(0) == all->attrs[1] &&
                               gradient.size(1) == channels;
  if (!is_first_result || is_recorded({&gradient, 1})) return {};
  return run_op("channel_sums", {gradient}, [&] { return trailing_vector(all, channels, 1); });
}

NodePtr max_pool_node(NodePtr images, const graph::Window& window, Shape shape) {
  const DType dtype = images->dtype;
  const bool may_fuse = images->device == Device::Cpu && halves_planes(window.attrs(), images->shape, shape);
  Nodes norm = may_fuse ? rectified_norm_operands(images) : Nodes{};
  if (!norm.empty()) return graph::make(Op::NormReluPool, dtype, std::move(shape), std::move(norm));
  return graph::make(Op::MaxPool, dtype, std::move(shape), {std::move(images)}, window.attrs());
}

}  // namespace samebits::internal
