#include "samebits/backend/cpu/kernels/conv/driver/conv_shape.h"

#include <algorithm>

namespace samebits::cpu {

ConvShape::ConvShape(graph::Op op, const graph::Window& window, ShapeView first, ShapeView second, ShapeView result)
    : op(op), window(window) {
  const ShapeView input = op == graph::Op::Conv ? first : op == graph::Op::ConvInputGrad ? result : second;
  const ShapeView output = op == graph::Op::Conv ? result : first;
  images = input[0];
  inputs = input[1] / window.groups;
  outputs = output[1] / window.groups;
  input_plane = {input[2], input[3]};
  output_plane = {output[2], output[3]};
}

ConvShape::ConvShape(const KernelCall& call)
    : ConvShape(call.op, graph::Window::from(call.attrs), call.inputs[0].shape, call.inputs[1].shape,
                Images::result_of(call).shape) {}

bool ConvShape::has_terms() const {
  return images > 0 && inputs > 0 && outputs > 0 && numel(input_plane) > 0 && numel(output_plane) > 0;
}

// A stride or a dilation far beyond the usual would make such a copy mostly of elements that nothing reads.
bool ConvShape::has_small_padded_copies() const {
  constexpr double kMostElements = 1 << 18;
  const std::int64_t columns = std::min(output_plane[1], kMostCopiedPositions);
  const std::int64_t rows = std::min(images * output_plane[0], kMostCopiedPositions / columns + 2);
  const std::int64_t pieces = std::min(images, kMostCopiedPositions / numel(output_plane) + 1);
  const auto span = [&](std::size_t axis, std::int64_t count, std::int64_t repeats) {
    return static_cast<double>(count) * static_cast<double>(window.stride[axis]) +
           static_cast<double>(repeats) * static_cast<double>(window.extent(axis));
  };
  return span(0, rows, pieces) * span(1, columns, 1) <= kMostElements;
}

bool ConvShape::is_depthwise() const {
  constexpr std::int64_t kFewestGroups = 4;
  return inputs == 1 && outputs == 1 && window.groups >= kFewestGroups && has_terms() &&
         numel(window.size) <= graph::kMatmulChunk && has_small_padded_copies();
}

bool ConvShape::allows_direct() const {
  return has_terms() && (op != graph::Op::ConvWeightGrad || has_small_padded_copies());
}

bool ConvShape::fills_channel_lanes() const {
  constexpr std::int64_t kFewestChannels = 4;
  return is_depthwise() || (allows_direct() && (op == graph::Op::ConvInputGrad ? inputs : outputs) >= kFewestChannels);
}

ImageSum::ImageSum(const KernelCall& call)
    : window(graph::Window::from(call.attrs)),
      backwards(call.op == graph::Op::ConvInputGrad),
      source(call.inputs[0]),
      weight(call.inputs[1]),
      result(Images::result_of(call)),
      results(result.shape[1] / window.groups),
      summed(source.shape[1] / window.groups),
      taps(numel(window.size)) {}

Box ImageSum::weights_of(std::int64_t group, IndexRange result_channels, IndexRange summed_channels) const {
  Box box{backwards ? summed_channels : result_channels,
          backwards ? result_channels : summed_channels,
          {0, window.size[0]},
          {0, window.size[1]}};
  box.images.first += group * (backwards ? summed : results);
  return box;
}

std::optional<Images> bias_of(const KernelCall& call) {
  if (call.inputs.size() < 3) return std::nullopt;
  const ArrayRef& bias = call.inputs[2];
  const PerAxis shape{1, numel(bias.shape), 1, 1};
  const std::int64_t stride = shape[1] == 1 ? 1 : offset_of(1, bias.shape, bias.strides);
  return Images({bias.data, bias.dtype, shape, PerAxis{0, stride, 0, 0}});
}

}  // namespace samebits::cpu
