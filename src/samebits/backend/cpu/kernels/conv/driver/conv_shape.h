#pragma once

// The sizes of a convolution or one of its gradients, and which kernels can take them on any instruction set.

#include <cstdint>
#include <optional>

#include "samebits/backend/cpu/kernels/images/driver/images.h"
#include "samebits/graph/attrs.h"

namespace samebits::cpu {

// ConvWeightGrad copies what this many positions read at a time, at most.
inline constexpr std::int64_t kMostCopiedPositions = 1024;

struct ConvShape {
  // From the shapes of the op's first two operands and of its result.
  ConvShape(graph::Op op, const graph::Window& window, ShapeView first, ShapeView second, ShapeView result);
  explicit ConvShape(const KernelCall& call);

  // Each group has one input and one output channel, and there are several.
  bool is_depthwise() const;
  bool allows_direct() const;
  // Whether the depthwise or the direct kernel can take it, and is about as fast as gathering patches or faster. Only
  // those two take bfloat16, a bias, or a result with its channels last.
  bool fills_channel_lanes() const;

  graph::Op op;
  graph::Window window;
  std::int64_t images;
  std::int64_t inputs;   // channels in a group
  std::int64_t outputs;  // likewise
  graph::Window::Pair input_plane;
  graph::Window::Pair output_plane;

 private:
  bool has_terms() const;
  bool has_small_padded_copies() const;
};

// The operands and result of a Conv or ConvInputGrad, which are one sum with the roles of the channels swapped.
struct ImageSum {
  explicit ImageSum(const KernelCall& call);

  std::int64_t depth() const { return taps * summed; }
  // The weights of some of a group's result and summed channels.
  Box weights_of(std::int64_t group, IndexRange result_channels, IndexRange summed_channels) const;

  graph::Window window;
  bool backwards;
  Images source;
  Images weight;
  Images result;
  std::int64_t results;  // channels in a group
  std::int64_t summed;
  std::int64_t taps;
};

// The bias that a plan has joined to a Conv, if any, as an image of one position.
std::optional<Images> bias_of(const KernelCall& call);

}  // namespace samebits::cpu
