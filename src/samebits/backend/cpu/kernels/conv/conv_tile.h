// The inner loop of convolutions with channels in the lanes. Unlike a matrix's, the rows of a tile lie anywhere, so it
// can take any positions that read through the same taps, and leave out the padding.
#pragma once

#include <cstdint>
#include <span>

#include "samebits/backend/cpu/kernels/conv/conv_patches.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Channels, cut into panels that differ in width by a vector at most.
template <class T>
class ChannelPanels {
 public:
  explicit ChannelPanels(std::int64_t channels)
      : channels_(channels), vectors_(ceil_div(channels, kVectorWidth<T>)), count_(ceil_div(vectors_, kTileVectors)) {}

  std::int64_t count() const { return count_; }
  IndexRange operator[](std::int64_t panel) const {
    return {first_of(panel), std::min(channels_, first_of(panel + 1)) - first_of(panel)};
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

// Memory to fetch before each stretch, in order. A long stretch fetches no more than a few dozen lines.
struct FetchList {
  Lookahead* next;
  Lookahead* end;
  std::int64_t lines_per_16_steps;
};

// One chunk of a product with one panel. Its chains run through the stretches.
template <class T>
struct PanelProduct {
  const T* left;
  std::int64_t left_step;              // between the steps of a stretch
  const T* panel;                      // its rows are `width` apart
  std::int64_t width;                  // in whole vectors, which are all computed
  std::span<const Stretch> stretches;  // none is empty
  bool fresh;                          // the chains are added to +0, and not to the result
  T* result;
};

template <class T>
void multiply_rows(const PanelProduct<T>& product, std::span<const RowPlace> rows, FetchList& fetches);

// Adds what steps that were left out would have: +0 times the panel, which is NaN where that is not finite.
template <class T>
void multiply_padding(PanelProduct<T> product, std::span<const RowPlace> rows);

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
