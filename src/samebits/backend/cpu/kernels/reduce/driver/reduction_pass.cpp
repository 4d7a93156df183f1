#include "samebits/backend/cpu/kernels/reduce/driver/reduction_pass.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "samebits/backend/cpu/execution/memory.h"
#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/execution/strided.h"

namespace samebits::cpu {
namespace {

using graph::kSumBlock;
using graph::kSumLanes;

constexpr std::int64_t kWidestStrip = 1024;
// Longer runs come faster from memory. That repays the wider lanes if they are read in place, and take many rows.
constexpr std::int64_t kWidestTallStrip = 4096;
constexpr std::int64_t kTallStripRows = 512;
// ArgMax and ArgMin hold the extremes of this many rows at a time.
constexpr std::int64_t kMostShortRows = 256;
constexpr std::int64_t kRowCost = 64;

// The run that follows in memory belongs to the next row, which is too far off for the processor to foresee.
void copy_and_prefetch_next(const std::byte* from, std::byte* to, std::int64_t bytes) {
  constexpr std::int64_t kLineBytes = 64;
  std::memcpy(to, from, bytes);
  for (std::int64_t at = bytes; at < 2 * bytes; at += kLineBytes) __builtin_prefetch(from + at, 0, 2);
}

}  // namespace

struct ReductionPass::Worker {
  Input input;
  std::byte* out;
  int index;
  std::byte* spare;  // for kSumBlock input elements
  std::byte* lanes;  // for a strip's lanes, or the extremes that are being sought

  const std::byte* read(std::int64_t position, std::int64_t count) const {
    return input({position, position + count}, index, spare);
  }
  std::int64_t* indices() const { return reinterpret_cast<std::int64_t*>(out); }
};

ReductionPass::ReductionPass(const ReductionFunctions& functions, DType dtype, ShapeView shape, ShapeView axes,
                             std::int64_t cost, bool is_stored)
    : functions_(functions), width_(width_of(dtype)) {
  const Shape strides = contiguous_strides(shape);
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const bool reduced = std::find(axes.begin(), axes.end(), static_cast<std::int64_t>(d)) != axes.end();
    (reduced ? reduced_shape_ : outer_shape_).push_back(shape[d]);
    (reduced ? reduced_strides_ : outer_strides_).push_back(strides[d]);
  }
  collapse_dims(outer_shape_, outer_strides_);
  collapse_dims(reduced_shape_, reduced_strides_);
  if (!outer_shape_.empty() && outer_strides_.back() == 1) {
    columns_ = outer_shape_.back();
    outer_shape_.pop_back();
    outer_strides_.pop_back();
  }
  if (reduced_shape_.empty()) {
    reduced_shape_ = {1};
    reduced_strides_ = {columns_};
  }
  outer_ = numel(outer_shape_);
  length_ = numel(reduced_shape_);
  const bool searches = functions_.find != nullptr;
  blocks_ = searches ? 1 : ceil_div(length_, kSumBlock);

  reads_in_place_ = is_stored && functions_.columns != nullptr && reduced_shape_.size() == 1;
  const std::int64_t widest = reads_in_place_ && length_ >= kTallStripRows ? kWidestTallStrip : kWidestStrip;
  strips_ = ceil_div(columns_, widest);
  strip_columns_ = strips_ == 1 ? columns_ : std::min(widest, round_up(ceil_div(columns_, strips_), 16));
  strips_ = ceil_div(columns_, strip_columns_);
  if (strips_ == 1) {
    const auto fitting = static_cast<std::uint64_t>(std::max<std::int64_t>(kSumBlock / 2 / columns_, 1));
    lane_group_ = std::min(kSumLanes, static_cast<std::int64_t>(std::bit_floor(fitting)));
  }
  items_ = outer_ * blocks_ * strips_;
  item_cost_ = ceil_div(length_, blocks_) * strip_columns_ * (cost + (searches ? kScalarCost / 2 : 1)) + kRowCost;

  WorkspaceLayout layout;
  layout.add(std::min(kSumBlock, numel(shape)) * width_);
  const std::int64_t lanes = searches ? 1 : std::min(kSumLanes, length_);
  lanes_offset_ = layout.add((columns_ == 1 ? kMostShortRows : lanes * strip_columns_) * width_);
  worker_bytes_ = layout.bytes();
}

bool ReductionPass::has_short_rows() const {
  return columns_ == 1 && reduced_shape_.size() == 1 && length_ <= kSumBlock;
}

// A few large strips, such as a bias gradient's one, are shared out by their lanes.
bool ReductionPass::splits_lanes(int threads) const {
  return threads > 1 && columns_ > 1 && functions_.find == nullptr && lane_group_ < std::min(kSumLanes, length_) &&
         items_ < 4 * std::int64_t{threads} && item_cost_ >= 2 * kTaskCost;
}

int ReductionPass::workers(int threads) const {
  if (splits_lanes(threads)) return static_cast<int>(std::min<std::int64_t>(threads, kSumLanes / lane_group_));
  return threads_for(items_, grain_for(item_cost_), threads);
}

// The block of one row that starts at its element `first`.
const std::byte* ReductionPass::read_row(const Worker& worker, std::int64_t outer, std::int64_t first) const {
  const std::int64_t start = offset_of(outer, outer_shape_, outer_strides_);
  const std::int64_t end = std::min(length_, first + kSumBlock);
  if (reduced_shape_.size() == 1) return worker.read(start + first, end - first);
  std::byte* to = worker.spare;
  Walk<1>(reduced_shape_, {reduced_strides_}).for_each_block(first, end, [&](const Block<1>& block) {
    for (std::int64_t run = 0; run < block.rows; ++run) {
      const std::int64_t position = start + block.offset[0] + run * block.row_stride[0];
      const std::byte* values = worker.input({position, position + block.columns}, worker.index, to);
      if (values != to) copy_and_prefetch_next(values, to, block.columns * width_);
      to += block.columns * width_;
    }
  });
  return worker.spare;
}

void ReductionPass::reduce_short_rows(const Worker& worker, std::int64_t begin, std::int64_t end) const {
  const std::int64_t batch = std::min(kSumBlock / length_, kMostShortRows);
  for (std::int64_t first = begin; first < end; first += batch) {
    const std::int64_t rows = std::min(batch, end - first);
    const std::byte* values = worker.read(first * length_, rows * length_);
    if (functions_.find == nullptr) {
      functions_.rows(worker.out + first * width_, values, rows, length_);
      continue;
    }
    functions_.rows(worker.lanes, values, rows, length_);
    for (std::int64_t row = 0; row < rows; ++row) {
      worker.indices()[first + row] = functions_.find(values + row * length_ * width_, worker.lanes + row * width_);
    }
  }
}

void ReductionPass::reduce_row_block(const Worker& worker, std::int64_t item) const {
  // Successive items should be neighbours in memory, which the same blocks of interleaved rows are.
  const bool interleaved = reduced_shape_.size() > 1;
  const std::int64_t outer = interleaved ? item % outer_ : item / blocks_;
  const std::int64_t block = interleaved ? item / outer_ : item % blocks_;
  const std::int64_t first = block * kSumBlock;
  functions_.rows(worker.out + (outer * blocks_ + block) * width_, read_row(worker, outer, first), 1,
                  std::min(kSumBlock, length_ - first));
}

void ReductionPass::search_long_row(const Worker& worker, std::int64_t outer) const {
  std::int64_t leader = 0;
  for (std::int64_t first = 0; first < length_; first += kSumBlock) {
    const std::byte* values = read_row(worker, outer, first);
    std::byte* extreme = first == 0 ? worker.lanes : worker.lanes + width_;
    functions_.rows(extreme, values, 1, std::min(kSumBlock, length_ - first));
    if (first > 0) functions_.challenge(worker.lanes, &leader, extreme, 1, first);
    if (leader == first) worker.indices()[outer] = first + functions_.find(values, extreme);
  }
}

ReductionPass::Strip ReductionPass::strip_of(std::int64_t item) const {
  const std::int64_t column = item % strips_ * strip_columns_;
  const std::int64_t output_row = item / strips_;
  const std::int64_t first_row = output_row % blocks_ * kSumBlock;
  return {offset_of(output_row / blocks_, outer_shape_, outer_strides_) + column, output_row * columns_ + column,
          std::min(strip_columns_, columns_ - column), first_row,
          blocks_ == 1 ? length_ : std::min(kSumBlock, length_ - first_row)};
}

// Calls `visit(row, rows, values)` on the strip's rows [begin, end), a lane group at most, in runs that are
// consecutive in the input.
template <class Visit>
void ReductionPass::read_strip_rows(const Worker& worker, const Strip& strip, std::int64_t begin, std::int64_t end,
                                    const Visit& visit) const {
  const std::int64_t run = reduced_shape_.back();
  while (begin < end) {
    const std::int64_t row = strip.first_row + begin;
    const std::int64_t rows = run == length_ ? end - begin : std::min(end - begin, run - row % run);
    const std::int64_t position = strip.position + offset_of(row, reduced_shape_, reduced_strides_);
    visit(
        begin, rows,
        worker.input({position, position + rows * strip.columns, lane_group_ * columns_}, worker.index, worker.spare));
    begin += rows;
  }
}

// A lane is a row of accumulators, so neighbouring lanes take neighbouring rows in one elementwise call.
void ReductionPass::accumulate_lanes(const Worker& worker, const Strip& strip, std::int64_t first_lane,
                                     std::int64_t end_lane, std::byte* lanes) const {
  if (reads_in_place_) return accumulate_stored_lanes(worker, strip, first_lane, end_lane, lanes);
  const auto accumulate = [&](std::int64_t row, std::int64_t rows, const std::byte* values) {
    std::byte* totals = lanes + row % kSumLanes * strip.columns * width_;
    TileOperands operands{{totals, values, nullptr}, 0};
    if (row < kSumLanes) {
      operands.data[0] = functions_.identity ? static_cast<const void*>(&*functions_.identity) : values;
      operands.uniform = functions_.identity ? 1 : 0;
    }
    functions_.combine(totals, operands, rows * strip.columns);
  };
  for (std::int64_t round = 0; round < strip.rows; round += kSumLanes) {
    for (std::int64_t row = round + first_lane; row < std::min(round + end_lane, strip.rows); row += lane_group_) {
      read_strip_rows(worker, strip, row, std::min(row + lane_group_, strip.rows), accumulate);
    }
  }
}

void ReductionPass::accumulate_stored_lanes(const Worker& worker, const Strip& strip, std::int64_t first_lane,
                                            std::int64_t end_lane, std::byte* lanes) const {
  const std::byte* values = worker.read(strip.position + strip.first_row * columns_, 1);
  for (std::int64_t round = 0; round < strip.rows; round += kColumnReducerRows * kSumLanes) {
    const std::int64_t left = strip.rows - round;
    for (std::int64_t lane = first_lane, count = 0; lane < std::min(end_lane, left); lane += count) {
      const std::int64_t rows = std::min(kColumnReducerRows, ceil_div(left - lane, kSumLanes));
      // Where the strip is whole rows, the lanes that take equally many are one run.
      count = strips_ == 1 ? std::min(end_lane, left - (rows - 1) * kSumLanes) - lane : 1;
      functions_.columns(lanes + lane * strip.columns * width_, values + (round + lane) * columns_ * width_, rows,
                         kSumLanes * columns_, count * strip.columns, round == 0);
    }
  }
}

// Lanes that no row reached would hold the identity, and are left out.
void ReductionPass::fold_lanes(const Strip& strip, std::byte* lanes, std::byte* out) const {
  const std::int64_t lane_bytes = strip.columns * width_;
  for (std::int64_t half = kSumLanes / 2; half > 0; half /= 2) {
    const std::int64_t pairs = std::min(strip.rows - half, half);
    if (pairs > 0) functions_.combine(lanes, {{lanes, lanes + half * lane_bytes, nullptr}, 0}, pairs * strip.columns);
  }
  std::memcpy(out + strip.target * width_, lanes, lane_bytes);
}

void ReductionPass::search_strip(const Worker& worker, const Strip& strip) const {
  std::int64_t* where = worker.indices() + strip.target;
  std::fill_n(where, strip.columns, 0);
  const auto challenge = [&](std::int64_t row, std::int64_t rows, const std::byte* values) {
    if (row == 0) std::memcpy(worker.lanes, values, strip.columns * width_);
    for (std::int64_t i = 0; i < rows; ++i) {
      functions_.challenge(worker.lanes, where, values + i * strip.columns * width_, strip.columns, row + i);
    }
  };
  for (std::int64_t row = 0; row < strip.rows; row += lane_group_) {
    read_strip_rows(worker, strip, row, std::min(row + lane_group_, strip.rows), challenge);
  }
}

void ReductionPass::run_items(const Worker& worker, std::int64_t begin, std::int64_t end) const {
  if (has_short_rows()) return reduce_short_rows(worker, begin, end);
  const bool searches = functions_.find != nullptr;
  for (std::int64_t item = begin; item < end; ++item) {
    if (columns_ == 1) {
      searches ? search_long_row(worker, item) : reduce_row_block(worker, item);
    } else if (searches) {
      search_strip(worker, strip_of(item));
    } else {
      const Strip strip = strip_of(item);
      accumulate_lanes(worker, strip, 0, kSumLanes, worker.lanes);
      fold_lanes(strip, worker.lanes, worker.out);
    }
  }
}

void ReductionPass::run(Input input, std::byte* out, std::byte* workspace, int threads) const {
  const auto worker_at = [&](int index) {
    std::byte* memory = workspace + index * worker_bytes_;
    return Worker{input, out, index, memory, memory + lanes_offset_};
  };
  if (!splits_lanes(threads)) {
    for_each_range(items_, grain_for(item_cost_), threads,
                   [&](std::int64_t begin, std::int64_t end, int index) { run_items(worker_at(index), begin, end); });
    return;
  }
  std::byte* lanes = worker_at(0).lanes;
  const int shares = workers(threads);
  const auto first_lane = [&](std::int64_t share) { return kSumLanes / lane_group_ * share / shares * lane_group_; };
  for (std::int64_t item = 0; item < items_; ++item) {
    const Strip strip = strip_of(item);
    run_tasks(shares, shares, [&](std::int64_t share, int index) {
      accumulate_lanes(worker_at(index), strip, first_lane(share), first_lane(share + 1), lanes);
    });
    fold_lanes(strip, lanes, out);
  }
}

}  // namespace samebits::cpu
