// The inner loop of convolutions with channels in the lanes. Unlike a matrix's, the rows and the steps of a tile lie
// anywhere, so it can take any positions that read through the same taps, and leave out the padding.
#pragma once

#include <cstdint>
#include <span>

#include "samebits/backend/cpu/kernels/images/driver/images.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_pack.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Channels, cut into panels that differ in width by a vector at most.
template <class T>
class ChannelPanels {
 public:
  explicit ChannelPanels(std::int64_t channels)
      : channels_(channels), vectors_(ceil_div(channels, kVectorWidth<T>)), count_(ceil_div(vectors_, kTileVectors)) {}

  std::int64_t count() const { return count_; }
  // Of the widest, in whole vectors.
  std::int64_t width() const { return ceil_div(vectors_, count_) * kVectorWidth<T>; }
  IndexRange operator[](std::int64_t panel) const { return channels_of({panel, 1}); }
  IndexRange channels_of(IndexRange panels) const {
    return {first_of(panels.first), std::min(channels_, first_of(panels.end())) - first_of(panels.first)};
  }

 private:
  std::int64_t first_of(std::int64_t panel) const { return vectors_ * panel / count_ * kVectorWidth<T>; }

  std::int64_t channels_;
  std::int64_t vectors_;
  std::int64_t count_;
};

// Where one row lies in the left operand and in the result.
struct RowPlace {
  std::int64_t left;
  std::int64_t result;
};

// One step of the chains: how far from a row's place it reads the left operand, and where it reads the panel.
struct ChainStep {
  std::int64_t left;
  std::int64_t right;
};

// Appends `count` evenly spaced steps at `next`, and returns their end.
SAMEBITS_INLINE ChainStep* append_steps(ChainStep* next, ChainStep first, ChainStep stride, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i, first.left += stride.left, first.right += stride.right) *next++ = first;
  return next;
}

// One chunk of a product with one panel.
template <class T>
struct PanelProduct {
  const T* left;
  const T* panel;
  std::int64_t channels;  // of the panel. Whole vectors are read and written
  std::span<const ChainStep> steps;
  bool in_pairs;  // each element of the operands is two bfloat16, as conv_pairs.h describes
  bool fresh;     // the chains are added to +0, and not to the result
  T* result;
  const T* bias = nullptr;  // if not null, it is added last
};

template <class T>
void multiply_rows(const PanelProduct<T>& product, std::span<const RowPlace> rows, Prefetcher& ahead);

// About how often that advances the prefetcher.
template <class T>
constexpr std::int64_t count_tiles(std::int64_t rows, std::int64_t channels) {
  return ceil_div(rows, kTileRows + 1) * ceil_div(channels, kPanelWidth<T>);
}

// Adds what steps that were left out would have: +0 times the panel, which is NaN where that is not finite.
template <class T>
void multiply_padding(const PanelProduct<T>& product, std::span<const RowPlace> rows);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
