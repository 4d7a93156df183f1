#pragma once

// Work on its result that a plan may leave to a kernel that slides a window, where an epilogue would have to transpose
// or would need the result stored twice. Such a call differs from the op that graph/build.h describes:
//
//   a bias         is one more operand, in any shape, with one element for each channel
//   channels last  the result's shape as images [N, C, H, W] follows the window in the attrs. Its elements are stored
//                  in the order [N, H, W, C]
//   rounding       the result's dtype is bfloat16

#include <cstddef>

#include "samebits/core/shape.h"

namespace samebits::plan {

struct KernelExtras {
  bool adds_bias = false;
  bool stores_result = false;  // with its channels last, as bfloat16, or both
};

inline constexpr std::size_t kWindowAttrs = 9;

// Empty unless the call's result has its channels last.
inline ShapeView channels_last_shape(ShapeView attrs) {
  return attrs.size() > kWindowAttrs ? attrs.subspan(kWindowAttrs) : ShapeView();
}

}  // namespace samebits::plan
