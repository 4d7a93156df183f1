// Gathers small pieces of a convolution's patch matrix, which never exists as a whole.
#pragma once

#include <algorithm>
#include <cstdint>

#include "samebits/backend/cpu/kernels/images/driver/images.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_tile.h"
#include "samebits/graph/attrs.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// What each position of a plane reads from images [N, C, H, W] through each tap of a window; +0 where that is outside.
template <class T>
class Patches {
 public:
  // Forwards, positions are a convolution's outputs and `images` its input. Backwards, positions are its inputs, and
  // each reads the element of `images` whose window holds it at that tap.
  Patches(const ArrayRef& images, const graph::Window& window, graph::Window::Pair plane, bool backwards)
      : images_(images), window_(window), plane_(plane), backwards_(backwards) {}

  std::int64_t taps() const { return window_.size[0] * window_.size[1]; }
  std::int64_t positions() const { return plane_[0] * plane_[1]; }

  // Writes a row for each channel, with a column for each position. Taps and positions count in row-major order.
  void gather(std::int64_t image, IndexRange channels, std::int64_t tap, IndexRange positions, Rows<T> to) const;

  // Roughly what gathering those positions will read, if planes are runs.
  Lookahead lookahead(std::int64_t image, IndexRange channels, IndexRange positions) const;

 private:
  struct AxisReads;
  AxisReads reads(std::size_t axis, std::int64_t tap) const;

  ArrayRef images_;
  graph::Window window_;
  graph::Window::Pair plane_;
  bool backwards_;
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
