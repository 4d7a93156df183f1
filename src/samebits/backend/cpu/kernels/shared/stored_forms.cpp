#include "samebits/backend/cpu/kernels/shared/stored_forms.h"

#include "samebits/backend/cpu/kernels/conv/driver/conv_shape.h"
#include "samebits/backend/cpu/kernels/pool/driver/pool_driver.h"
#include "samebits/graph/composite.h"

namespace samebits::cpu {
namespace {

using graph::Op;

// Whether the value is a convolution or a pooling whose kernel can have channels in its lanes, and then moves all of
// its data through kernels/images/image_copy.h.
bool has_channel_lanes(const graph::Graph& graph, const graph::Value& value) {
  const bool is_pooling = value.op == Op::MaxPool || value.op == Op::MaxPoolGrad;
  if (is_pooling) return value.shape[1] >= kFewestPooledLanes && numel(value.shape) > 0;
  if (value.op != Op::Conv && value.op != Op::ConvInputGrad && value.op != Op::ConvWeightGrad) return false;
  return ConvShape(value.op, graph::Window::from(value.attrs), graph.values[value.operands[0]].shape,
                   graph.values[value.operands[1]].shape, value.shape)
      .fills_channel_lanes();
}

}  // namespace

std::size_t half_operands(const graph::Graph& graph, const graph::Value& value, DType half) {
  if (value.op == Op::Matmul || value.op == Op::MatmulSum) return 2;
  if (half != DType::BFloat16) return 0;
  if (value.op == Op::Attention) return 3;
  if (value.op == Op::BatchMoments) return 1;
  if (value.op == Op::BatchNormGrad) return graph::is_only_sums(value.shape, value.attrs) ? 2 : 0;
  return has_channel_lanes(graph, value) ? value.operands.size() : 0;
}

plan::KernelExtras extras_of(const graph::Graph& graph, const graph::Value& value) {
  return has_channel_lanes(graph, value) ? plan::KernelExtras{value.op == Op::Conv, true} : plan::KernelExtras{};
}

}  // namespace samebits::cpu
