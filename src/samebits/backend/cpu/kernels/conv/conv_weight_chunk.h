// One chunk of ConvWeightGrad's sum, for a block of the weight: [(input channel, tap), position] times
// [position, output channel].
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "samebits/backend/cpu/kernels/conv/conv_tile.h"
#include "samebits/backend/cpu/kernels/conv/driver/weight_sum.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {

// Some input channels and some panels of one group. Its totals are [panel, input channel, tap, output channel].
struct WeightBlock {
  std::int64_t group;
  IndexRange channels;
  IndexRange panels;
};

template <class T>
class WeightChunks {
 public:
  WeightChunks(const WeightSum& sum, bool in_pairs);

  const ChannelPanels<T>& panels() const { return panels_; }
  // The elements of scratch memory that each input channel of a block takes.
  std::int64_t copy_area() const { return reads_in_place_ ? 0 : copy_.height() * copy_.width(); }
  std::int64_t panel_totals(const WeightBlock& block) const {
    return block.channels.count * sum_.taps * panels_.width();
  }

  // For blocks of at most that many input channels.
  std::int64_t scratch_bytes(std::int64_t channels) const { return measure<Scratch>(*this, channels); }
  // Adds the chunk's chains to `totals`, or if `fresh` to +0.
  void multiply(const WeightBlock& block, std::int64_t chunk, bool fresh, T* totals, std::byte* memory,
                Prefetcher& ahead) const;
  void look_ahead(const WeightBlock& block, std::int64_t chunk, Prefetcher& ahead) const;

 private:
  struct Scratch {
    Scratch(WorkspaceCutter& cutter, const WeightChunks& chunks, std::int64_t channels)
        : panel(cutter.take<T>(graph::kMatmulChunk * chunks.panels_.width())),
          segments(cutter.take<Segment>(graph::kMatmulChunk)),
          steps(cutter.take<ChainStep>(graph::kMatmulChunk)),
          rows(cutter.take<RowPlace>(channels * chunks.sum_.taps)),
          copy(cutter.take<T>(chunks.reads_in_place_ ? 0 : chunks.copy_size(channels))) {}

    T* panel;
    Segment* segments;
    ChainStep* steps;
    RowPlace* rows;
    T* copy;
  };

  IndexRange run_of(std::int64_t chunk) const;
  IndexRange inputs_of(const WeightBlock& block) const;
  IndexRange outputs_of(const WeightBlock& block, IndexRange panels) const;
  PerAxis copy_strides(std::int64_t channels) const;
  std::int64_t copy_size(std::int64_t channels) const;
  void copy_input(IndexRange run, IndexRange channels, T* copy) const;
  void pack_gradient(IndexRange run, IndexRange outputs, std::span<const Segment> segments, T* panel) const;
  std::span<const ChainStep> list_steps(std::span<const Segment> segments, IndexRange rows, IndexRange columns,
                                        std::int64_t column_step, ChainStep* steps) const;
  void multiply_by_taps(PanelProduct<T> product, std::span<const RowPlace> rows, std::span<const Segment> segments,
                        std::int64_t column_step, ChainStep* steps, Prefetcher& ahead) const;

  const WeightSum& sum_;
  bool in_pairs_;
  bool skips_padding_;  // each tap has steps of its own, which needs channels enough for its own tiles
  bool reads_in_place_;
  ChannelPanels<T> panels_;
  PaddedCopy copy_;
};

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
