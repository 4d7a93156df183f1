// Conv and ConvInputGrad with the result's channels in the lanes. This needs no patch matrix, wastes no lanes on small
// planes and skips the zeros that a stride puts into a gradient, but it needs enough channels.
#pragma once

#include "samebits/backend/cpu/kernel.h"
#include "samebits/backend/cpu/simd/simd.h"
#include "samebits/graph/attrs.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// The sizes of a Conv or ConvInputGrad, which are one sum with the roles of the channels swapped.
struct ImageSum {
  explicit ImageSum(const KernelCall& call)
      : window(graph::Window::from(call.attrs)),
        backwards(call.op == graph::Op::ConvInputGrad),
        results(call.output.shape[1] / window.groups),
        summed(call.inputs[0].shape[1] / window.groups),
        taps(window.size[0] * window.size[1]),
        weight_strides(call.inputs[1].strides),
        result_stride(weight_strides[backwards ? 1 : 0]),
        summed_stride(weight_strides[backwards ? 0 : 1]),
        tap_run(weight_strides[2] == window.size[1] * weight_strides[3] ? taps : window.size[1]) {}

  std::int64_t depth() const { return taps * summed; }
  // Of a group's first weight for a tap that starts a run.
  std::int64_t weight_offset(std::int64_t group, std::int64_t tap) const {
    return group * (backwards ? summed : results) * weight_strides[0] + tap / tap_run * weight_strides[2];
  }

  graph::Window window;
  bool backwards;
  std::int64_t results;  // channels in a group
  std::int64_t summed;
  std::int64_t taps;
  ShapeView weight_strides;
  std::int64_t result_stride;  // in the weight
  std::int64_t summed_stride;
  std::int64_t tap_run;  // this many taps are evenly spaced in the weight
};

// For a sum of at least one term.
Kernel direct_conv_kernel(DType dtype);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
