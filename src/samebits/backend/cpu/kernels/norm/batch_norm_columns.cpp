#include "samebits/backend/cpu/kernels/norm/batch_norm_columns.h"

#include <algorithm>
#include <type_traits>

#include "samebits/backend/cpu/execution/parallel.h"
#include "samebits/backend/cpu/kernels/images/driver/images.h"
#include "samebits/backend/cpu/kernels/matmul/matmul_grid.h"
#include "samebits/backend/cpu/kernels/pool/pool_rows.h"
#include "samebits/backend/cpu/kernels/reduce/running_sums.h"
#include "samebits/backend/cpu/simd/widening.h"
#include "samebits/graph/composite.h"

SAMEBITS_BEGIN_KERNELS
namespace samebits::cpu::SAMEBITS_ISA {
#if SAMEBITS_HIGHWAY
namespace {

using graph::kSumBlock;
using graph::kSumLanes;

// kSums sums over the positions of each channel, in the contract's order. A task takes one block of a strip of
// channels.
template <class Sum, int kSums>
class ColumnSums {
 public:
  ColumnSums(ShapeView shape, int threads)
      : channels_(shape[1]),
        positions_(numel(shape) / channels_),
        blocks_(ceil_div(positions_, kSumBlock)),
        threads_(threads_for(numel(shape), grain_for(2 * kMemoryCost), threads)),
        strip_(round_up(ceil_div(channels_, std::max(ceil_div(channels_, kWidestStrip),
                                                     threads_ > 1 ? ceil_div(2 * std::int64_t{threads_}, blocks_) : 1)),
                        kNarrowestStrip)),
        strips_(ceil_div(channels_, strip_)) {}

  std::int64_t workspace_bytes() const { return (totals_size() + threads_ * kLanesSize) * std::int64_t{sizeof(Sum)}; }

  // `terms(at, row, out)` gives the terms for a vector of channels, of the position whose row starts at `row`.
  template <class Terms>
  void add_up(const Launch& launch, const Terms& terms) const {
    Sum* const totals = reinterpret_cast<Sum*>(launch.workspace);
    run_tasks(threads_, blocks_ * strips_, [&](std::int64_t task, int worker) {
      const std::int64_t block = task / strips_;
      const IndexRange channels = IndexRange{task % strips_ * strip_, strip_}.within(channels_);
      Sum* const lanes = totals + totals_size() + worker * kLanesSize;
      add_up_block(IndexRange{block * kSumBlock, kSumBlock}.within(positions_), channels, lanes, terms);
      for (std::int64_t sum = 0; sum < kSums; ++sum) {
        for (std::int64_t c = 0; c < channels.count; ++c) {
          totals[(sum * channels_ + channels.first + c) * blocks_ + block] = lanes[sum * strip_ + c];
        }
      }
    });
  }

  // Each may be asked for once after add_up.
  Sum total(const Launch& launch, int sum, std::int64_t channel) const {
    return sum_of_block_totals(reinterpret_cast<Sum*>(launch.workspace) + (sum * channels_ + channel) * blocks_,
                               blocks_);
  }

 private:
  static constexpr std::int64_t kStep = kLanes<Sum>;
  static constexpr std::int64_t kNarrowestStrip = 16;
  static constexpr std::int64_t kWidestStrip = 256;
  static constexpr std::int64_t kLanesSize = kSumLanes * kSums * kWidestStrip;
  // A lane's totals stay in registers for this many of its positions.
  static constexpr std::int64_t kRounds = 4;

  std::int64_t totals_size() const { return round_up(kSums * channels_ * blocks_, 16); }

  // `lanes` is [lane, sum, channel], and its first lane ends with the totals.
  template <class Terms>
  [[gnu::flatten]] void add_up_block(IndexRange positions, IndexRange channels, Sum* lanes, Terms terms) const {
    const std::int64_t strip = strip_;
    const std::int64_t lane_size = kSums * strip;
    const std::int64_t row_step = kSumLanes * channels_;
    std::fill_n(lanes, kSumLanes * lane_size, Sum{0});
    for (std::int64_t first = 0; first < positions.count; first += kRounds * kSumLanes) {
      for (std::int64_t lane = 0; lane < std::min(kSumLanes, positions.count - first); ++lane) {
        const std::int64_t rounds = std::min(kRounds, ceil_div(positions.count - first - lane, kSumLanes));
        const std::int64_t row = (positions.first + first + lane) * channels_;
        for_each_vector<Sum>(channels.count, [&](auto at) {
          Sum* const place = lanes + lane * lane_size + at.index;
          at.index += channels.first;
          Vec<Sum> sums[kSums];
          for (int sum = 0; sum < kSums; ++sum) sums[sum] = load(place + sum * strip);
          for (std::int64_t round = 0; round < rounds; ++round) {
            Vec<Sum> values[kSums];
            terms(at, row + round * row_step, values);
            for (int sum = 0; sum < kSums; ++sum) sums[sum] += values[sum];
          }
          for (int sum = 0; sum < kSums; ++sum) store(sums[sum], place + sum * strip);
        });
      }
    }
    for (std::int64_t half = kSumLanes / 2 * lane_size; half >= lane_size; half /= 2) {
      for (std::int64_t i = 0; i < half; i += kStep) store(load(lanes + i) + load(lanes + half + i), lanes + i);
    }
  }

  std::int64_t channels_;
  std::int64_t positions_;
  std::int64_t blocks_;
  int threads_;
  std::int64_t strip_;
  std::int64_t strips_;
};

template <class Stored>
class ColumnMomentsJob {
 public:
  ColumnMomentsJob(const KernelCall& call, int threads) : call_(call), sums_(call.inputs[0].shape, threads) {}

  std::int64_t workspace_bytes() const { return sums_.workspace_bytes(); }

  void run(const Launch& launch) const {
    const Stored* const x = call_.inputs[0].as<const Stored>();
    const ShapeView shape = call_.inputs[0].shape;
    const std::int64_t channels = shape[1];
    const auto count = static_cast<double>(shape[0] * shape[2] * shape[3]);
    double* const means = call_.output.as<double>();
    sums_.add_up(launch, [=](auto at, std::int64_t row, Vec<double>* terms) { terms[0] = read_widened(at, x + row); });
    for (std::int64_t c = 0; c < channels; ++c) means[c] = sums_.total(launch, 0, c) / count;
    if constexpr (std::is_same_v<Stored, double>) {
      sums_.add_up(
          launch, [=](auto at, std::int64_t row, Vec<double>* terms) { terms[0] = at.read(x + row) - at.read(means); });
      for (std::int64_t c = 0; c < channels; ++c) means[c] += sums_.total(launch, 0, c) / count;
    }
    sums_.add_up(launch, [=](auto at, std::int64_t row, Vec<double>* terms) {
      const Vec<double> deviation = read_widened(at, x + row) - at.read(means);
      terms[0] = deviation * deviation;
    });
    for (std::int64_t c = 0; c < channels; ++c) means[channels + c] = sums_.total(launch, 0, c);
  }

 private:
  const KernelCall& call_;
  ColumnSums<double, 1> sums_;
};

template <class Stored>
class ColumnGradientSumsJob {
 public:
  using T = ComputedAs<Stored>;

  ColumnGradientSumsJob(const KernelCall& call, int threads) : call_(call), sums_(call.inputs[1].shape, threads) {}

  std::int64_t workspace_bytes() const { return sums_.workspace_bytes(); }

  void run(const Launch& launch) const {
    const Stored* const gradient = call_.inputs[0].as<const Stored>();
    const Stored* const x = call_.inputs[1].as<const Stored>();
    const std::int64_t channels = call_.inputs[1].shape[1];
    // The result holds the means as one run, until the sums replace them.
    T* const out = call_.output.as<T>();
    for (std::int64_t c = 0; c < channels; ++c) out[c] = channel_value<T>(call_.inputs[2], c);
    sums_.add_up(launch, [=](auto at, std::int64_t row, Vec<T>* terms) {
      terms[0] = read_stored(at, gradient + row);
      terms[1] = terms[0] * (read_stored(at, x + row) - at.read(out));
    });
    for (std::int64_t c = 0; c < channels; ++c) {
      out[c] = sums_.total(launch, 0, c);
      out[channels + c] = sums_.total(launch, 1, c) * channel_value<T>(call_.inputs[4], c);
    }
  }

 private:
  const KernelCall& call_;
  ColumnSums<T, 2> sums_;
};

bool is_matrix_of_positions(const ArrayRef& images) {
  const ShapeView shape = images.shape;
  const ShapeView strides = images.strides;
  return shape[1] > 1 && is_contiguous(PerAxis{shape[0], shape[2], shape[3], shape[1]},
                                       PerAxis{strides[0], strides[2], strides[3], strides[1]});
}

template <template <class> class Job>
Kernel column_kernel(DType dtype) {
  return dtype == DType::BFloat16 ? kernel_of_job<Job<BFloat16>>(/*has_epilogue=*/false)
                                  : floating_kernel<Job>(dtype, /*has_epilogue=*/false);
}

}  // namespace

Kernel batch_norm_kernel_by_columns(const KernelCall& call) {
  const DType dtype = call.inputs[0].dtype;
  if (!is_matrix_of_positions(call.inputs[0])) return {};
  if (call.op == graph::Op::BatchMoments) return column_kernel<ColumnMomentsJob>(dtype);
  const bool suits = graph::is_only_sums(call.output.shape, call.attrs) && is_matrix_of_positions(call.inputs[1]);
  return suits ? column_kernel<ColumnGradientSumsJob>(dtype) : Kernel{};
}
#else
Kernel batch_norm_kernel_by_columns(const KernelCall& /*call*/) { return {}; }
#endif

}  // namespace samebits::cpu::SAMEBITS_ISA
SAMEBITS_END_KERNELS
