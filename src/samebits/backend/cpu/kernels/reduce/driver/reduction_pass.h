#pragma once

#include <cstddef>
#include <cstdint>

#include "samebits/backend/cpu/kernels/reduce/driver/reduction_functions.h"
#include "samebits/backend/cpu/program/span.h"
#include "samebits/core/function_ref.h"
#include "samebits/core/shape.h"

namespace samebits::cpu {

// One level of the contract's recursion: it reduces each block of kSumBlock elements to one. ArgMax and ArgMin take
// all their elements as one block.
//
// The input is seen as [outer, length, columns], where `columns` is the innermost run of kept positions and the other
// two may each stand for several interleaved dimensions. The output is [outer, blocks, columns].
class ReductionPass {
 public:
  // Gives a span of the input, at most kSumBlock positions, either in place or in `spare`. The pass asks
  // for each position once.
  using Input = FunctionRef<const std::byte*(const Span& span, int worker, std::byte* spare)>;

  // The shape is not empty. `cost` is that of producing one input element, in the unit of parallel.h. If the
  // input `is_stored`, it lies in one piece, and any span tells where.
  ReductionPass(const ReductionFunctions& functions, DType dtype, ShapeView shape, ShapeView axes, std::int64_t cost,
                bool is_stored);

  Shape output_shape() const { return {outer_, blocks_, columns_}; }
  bool is_last() const { return blocks_ == 1; }

  // The most workers that a run on `threads` threads has.
  int workers(int threads) const;
  std::size_t workspace_bytes(int threads) const { return worker_bytes_ * workers(threads); }
  void run(Input input, std::byte* out, std::byte* workspace, int threads) const;

 private:
  struct Worker;
  // Some of the columns of one block, from the input's `position` and the output's `target` on.
  struct Strip {
    std::int64_t position;
    std::int64_t target;
    std::int64_t columns;
    std::int64_t first_row;
    std::int64_t rows;
  };

  const std::byte* read_row(const Worker& worker, std::int64_t outer, std::int64_t first) const;
  void reduce_short_rows(const Worker& worker, std::int64_t begin, std::int64_t end) const;
  void reduce_row_block(const Worker& worker, std::int64_t item) const;
  void search_long_row(const Worker& worker, std::int64_t outer) const;

  Strip strip_of(std::int64_t item) const;
  template <class Visit>
  void read_strip_rows(const Worker& worker, const Strip& strip, std::int64_t begin, std::int64_t end,
                       const Visit& visit) const;
  void accumulate_lanes(const Worker& worker, const Strip& strip, std::int64_t first_lane, std::int64_t end_lane,
                        std::byte* lanes) const;
  void accumulate_stored_lanes(const Worker& worker, const Strip& strip, std::int64_t first_lane, std::int64_t end_lane,
                               std::byte* lanes) const;
  void fold_lanes(const Strip& strip, std::byte* lanes, std::byte* out) const;
  void search_strip(const Worker& worker, const Strip& strip) const;

  void run_items(const Worker& worker, std::int64_t begin, std::int64_t end) const;
  bool has_short_rows() const;
  bool splits_lanes(int threads) const;

  ReductionFunctions functions_;
  std::int64_t width_;
  Shape outer_shape_;
  Shape outer_strides_;
  Shape reduced_shape_;
  Shape reduced_strides_;
  std::int64_t outer_ = 1;
  std::int64_t length_ = 1;
  std::int64_t columns_ = 1;
  std::int64_t blocks_ = 1;

  bool reads_in_place_ = false;  // strips, several rows of a lane at a time
  std::int64_t strip_columns_ = 1;
  std::int64_t strips_ = 1;      // side by side in one block
  std::int64_t lane_group_ = 1;  // the lanes that are accumulated together
  std::int64_t items_ = 1;       // independent pieces of work: a block of one row, or a strip
  std::int64_t item_cost_ = 1;
  std::size_t lanes_offset_ = 0;
  std::size_t worker_bytes_ = 0;
};

}  // namespace samebits::cpu
